"""A project's settings, and the rules that they select."""
