"""DSL0xx: faults in the text itself, which need no analysis."""
