"""Loaders and datasets: what is sent to the workers, and the workers' run."""
