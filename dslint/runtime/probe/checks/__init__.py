"""Questions about a real run, each answered by comparing it with readings in a single process."""
