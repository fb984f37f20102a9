"""Collects the answers of an agent that azeval calls itself, for Foundry to grade."""
