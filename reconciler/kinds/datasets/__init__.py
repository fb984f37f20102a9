"""Datasets: numbered versions of a file of rows."""
