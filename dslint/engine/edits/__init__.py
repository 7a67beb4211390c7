"""Carry results over an edit that cannot have changed them."""
