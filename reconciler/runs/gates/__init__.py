"""Parses gates, and judges evidence by them. Nothing here talks to a project."""
