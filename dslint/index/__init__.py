"""What to read: the text search, import resolution, entry points and data files."""
