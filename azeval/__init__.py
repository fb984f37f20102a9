"""Plan, apply and drift for Microsoft Foundry evaluations."""

__version__ = "0.1.0"
