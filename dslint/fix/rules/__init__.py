"""One module for each rule's fix, imported on first use, beside the proofs and rewrites that they need."""
