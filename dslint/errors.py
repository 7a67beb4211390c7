"""What dslint raises and warns of."""


class DslintError(Exception):
    """dslint could not run, as with a missing path or a bad setting. The message is one line."""


class IncompleteAnalysisWarning(UserWarning):
    """The analysis could not finish somewhere, so a lack of findings there proves nothing."""
