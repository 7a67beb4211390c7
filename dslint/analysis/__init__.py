"""Interpret an entry point, and return a record of each loader."""
