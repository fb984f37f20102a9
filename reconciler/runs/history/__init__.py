"""Finds runs and builds, and chooses the baseline."""
