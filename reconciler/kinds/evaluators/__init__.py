"""Evaluators: numbered versions of a rubric, a prompt or code."""
