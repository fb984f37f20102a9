"""Decides what must change, and everything a user sees of it."""
