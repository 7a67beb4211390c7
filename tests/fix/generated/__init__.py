"""Seeded programs that are hard to fix, and a judge that runs them before and after fixing."""

from .fixing import DSLINT
from .judging import HARMED, PROBLEMS, Judge, Verdict
from .recipes import FAMILIES, Recipe, draw
from .running import Runner

__all__ = ["DSLINT", "FAMILIES", "HARMED", "PROBLEMS", "Judge", "Recipe", "Runner", "Verdict", "draw"]
