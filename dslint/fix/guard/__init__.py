"""What a spawned worker may run again, and what it needs. The proofs read Python's own `ast`."""
