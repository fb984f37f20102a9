"""GitHub-flavoured Markdown for a pull-request comment or a step summary."""
