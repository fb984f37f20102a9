"""What a user reads. Nothing here decides anything."""
