"""Evals. They cannot be edited, so each declared eval has a history of revisions."""
