"""Talks to projects: Foundry, and the local stand-in for it."""
