"""Data shapes and their JSON Schemas. Nothing here reads a file or a socket."""
