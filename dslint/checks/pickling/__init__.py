"""DSL4xx: what cannot be pickled for workers."""
