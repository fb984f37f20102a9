"""The commands that list, show, publish and delete single objects, with or without a config."""
