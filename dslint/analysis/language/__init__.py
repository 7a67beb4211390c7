"""Python's own semantics, a file for each part of the language."""
