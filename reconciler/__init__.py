"""Decides what must change, and everything a user sees of it."""

__version__ = "0.1.0"
