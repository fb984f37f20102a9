"""Reads, summarises and compares the rows of datasets."""
