"""Monitors: evals that Foundry runs by itself, through its evaluation rules."""
