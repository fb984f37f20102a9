"""`generate` and `job show`: submit generation jobs, wait for them, and collect their results."""
