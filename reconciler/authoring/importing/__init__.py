"""`import`: writes files for what a project holds."""
