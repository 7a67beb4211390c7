"""Apply fixes: in memory until none is left, and then to the files."""
