"""Run the user's loaders with real workers, and say what happened."""

DEFAULT_TIMEOUT = 60.0
DEFAULT_BUDGET = 10.0
DEVICES = ("auto", "cuda", "simulated", "cpu")
