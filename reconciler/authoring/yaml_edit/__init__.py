"""Edits YAML and JSON files without changing their comments or layout."""
