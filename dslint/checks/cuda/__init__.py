"""DSL1xx: CUDA in or around workers."""
