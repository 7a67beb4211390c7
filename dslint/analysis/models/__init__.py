"""What libraries do. The names are data in `rules/libraries/`; each role is implemented here."""
