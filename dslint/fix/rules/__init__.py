"""One module for each rule's fix, imported on first use."""
