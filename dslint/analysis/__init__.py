"""Choose entry points, interpret the IR, and return a record of each loader."""
