"""One file for each thing that can go wrong between processes. Each observes the language."""
