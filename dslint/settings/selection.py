"""Turn the names, codes and prefixes that users write into sets of rule codes."""

from __future__ import annotations

from collections.abc import Iterable

from dslint import rulebook
from dslint.errors import did_you_mean

# For each rule that a list of selectors covers, how precisely the list names it.
Selection = dict[str, int]


def parse_selectors(selectors: Iterable[str]) -> Selection:
    """Raises ValueError for a selector that covers no rule."""
    selection: Selection = {}
    for selector in selectors:
        rule = rulebook.find(selector.replace("_", "-"))
        prefix = rule.code if rule else "" if selector.upper() == "ALL" else selector.upper()
        codes = [rule.code for rule in rulebook.RULES if rule.code.startswith(prefix)]
        if not codes or not selector:
            raise ValueError(unknown_rule(selector))
        for code in codes:
            selection[code] = max(selection.get(code, 0), len(prefix))
    return selection


def selected_codes(select: Selection | None, ignore: Selection) -> frozenset[str]:
    """The more precise selector wins, and `ignore` wins a tie."""
    if select is None:
        select = {rule.code: 0 for rule in rulebook.RULES if rule.default}
    return frozenset(code for code, precision in select.items() if precision > ignore.get(code, -1))


def unknown_rule(word: str) -> str:
    spellings = [spelling for rule in rulebook.RULES for spelling in (rule.code, rule.name)]
    return f"unknown rule `{word}`" + (did_you_mean(word, spellings) or "; `dslint explain` lists the rules")
