"""Finds, reads and checks the files of a project. The result is the desired graph."""
