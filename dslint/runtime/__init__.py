"""Start the user's program under the probe, watch it, and leave nothing of it behind."""
