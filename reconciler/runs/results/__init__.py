"""A run's items as typed rows, and their totals."""
