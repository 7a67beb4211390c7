"""An ignore comment that does nothing. Only `suppression.py` can tell, as it applies the comments."""

from dslint.rulebook import Rule

RULE = Rule("DSL002", "unused-suppression", "An ignore comment hides nothing or names no known rule.")
