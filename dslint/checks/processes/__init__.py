"""DSL3xx: how workers are started, and what they find when they import the program."""
