"""Helpers on libcst trees. They know no rule."""
