"""Loads, observes, plans and applies objects of any kind. It names none of them."""
