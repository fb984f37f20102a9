"""`init`: adds an eval to the config, and a deploy hook to azure.yaml."""
