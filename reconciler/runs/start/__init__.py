"""Checks, starts and waits for runs."""
