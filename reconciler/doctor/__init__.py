"""Finds out why a project does not work, and how the service behaves."""
