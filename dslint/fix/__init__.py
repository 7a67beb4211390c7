"""Propose edits that cure a finding, and apply them. A fix is offered only where it keeps the data."""
