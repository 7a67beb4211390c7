"""Stored samples, and what workers do to them."""
