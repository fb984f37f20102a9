"""What a run graded, and with what. Nothing here talks to a project."""
