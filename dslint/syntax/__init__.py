"""Parse with libcst, and lower to a small immutable IR."""
