"""Where a run's answers come from."""
