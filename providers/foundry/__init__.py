"""The client for a Foundry project: one transport, then a module per resource."""
