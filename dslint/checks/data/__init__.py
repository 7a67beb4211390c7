"""DSL5xx: samples and state that are silently wrong."""
