"""Whether a candidate run is worse than its baseline. docs/comparing.md gives the method."""
