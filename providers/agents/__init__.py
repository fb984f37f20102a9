"""Calls agents that are not deployed on Foundry: a URL, or a Python function."""
