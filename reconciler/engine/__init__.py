"""Observes a project, decides what must change, and changes it."""
