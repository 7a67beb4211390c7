"""One file for each rule: a function from the analysis's records to diagnostics."""
