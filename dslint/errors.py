"""What dslint raises and warns of."""

from collections.abc import Iterable


class DslintError(Exception):
    """dslint could not run, as with a missing path or a bad setting. The message is one line."""


class IncompleteAnalysisWarning(UserWarning):
    """The analysis could not finish somewhere, so a lack of findings there proves nothing."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message that names the choice nearest to `word`, or nothing if none is near."""
    from difflib import get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    return f"; did you mean `{spellings[nearest[0]]}`?" if nearest else ""
