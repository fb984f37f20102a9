"""Starting runs, reading their results, and gating on them."""
