"""DSL2xx: files and connections that are opened before workers start."""
