"""A run reads like a plan: gather the evidence once, judge it in a pure function, and show the verdict."""
