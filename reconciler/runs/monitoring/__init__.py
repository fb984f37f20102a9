"""What the runs that monitors start show."""
