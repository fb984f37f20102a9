"""`azeval run` and its subcommands."""
