"""The HTTP surface: a module for each group of routes."""
