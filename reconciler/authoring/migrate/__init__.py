"""`migrate`: converts the older eval.yaml, or rewrites a config in another dialect."""
