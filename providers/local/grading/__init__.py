"""Executing a run: reading rows, calling the target and grading. Nothing here imports Flask or pydantic."""
