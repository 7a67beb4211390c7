"""Print findings: one module for each format."""
