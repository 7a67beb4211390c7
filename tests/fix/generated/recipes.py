"""Draw the hazards that a program combines.

A family is a module with `hazards(seed)`, which gives groups of names, and `program(seed, hazards)`. Hazards
of one group exclude each other.
"""

import random
from typing import NamedTuple

from . import guard, handles, lambdas, options, pickler, start_method

FAMILIES = {
    "handles": handles,
    "guard": guard,
    "options": options,
    "lambdas": lambdas,
    "start-method": start_method,
    "pickler": pickler,
}


class Recipe(NamedTuple):
    """Without hazards it gives an ordinary program, which a fix must cure."""

    family: str
    seed: int
    hazards: tuple[str, ...] = ()

    def __str__(self):
        return f"{self.family}-{self.seed}-{'+'.join(self.hazards) or 'ordinary'}"

    def program(self):
        return FAMILIES[self.family].program(self.seed, self.hazards)


def draw(family, seed):
    """Every third seed is ordinary. Many have one hazard, since a refusal for one hides the others."""
    rng = random.Random(f"{family} {seed}")
    groups = [list(group) for group in FAMILIES[family].hazards(seed) if group]
    hazards = []
    for _ in range(min(len(groups), rng.choice((1, 1, 2, 2, 3))) if seed % 3 else 0):
        (group,) = rng.choices(groups, map(len, groups))
        groups.remove(group)
        hazards.append(rng.choice(group))
    return Recipe(family, seed, tuple(hazards))
