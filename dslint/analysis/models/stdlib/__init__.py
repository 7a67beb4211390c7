"""The roles of Python's built-ins and standard library."""
