"""Writing the files: init, generate, pull, import and migrate."""
