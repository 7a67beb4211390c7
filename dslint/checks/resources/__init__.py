"""DSL6xx: what workers cost."""
