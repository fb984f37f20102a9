"""What datasets and evaluators share: numbered versions, of which the newest holds the declared content."""
