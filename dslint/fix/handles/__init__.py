"""The proofs and the rewrite behind the fix of DSL201."""
