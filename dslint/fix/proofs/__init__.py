"""Questions that several fixes ask of the project's syntax. Each refuses what it cannot show."""
