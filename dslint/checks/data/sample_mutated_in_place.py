"""Worker code changes a stored sample, and the change grows with each epoch."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import LoaderRecord, Observations, SampleChange
from dslint.checks.common import PICKLING, Methods, calls, in_play, story
from dslint.checks.prediction import ANY, Prediction
from dslint.diagnostic import Diagnostic, Related, Severity
from dslint.rulebook import Rule

RULE = Rule("DSL505", "sample-mutated-in-place", "A stored sample is changed again in every epoch.")
PREDICTION = Prediction(
    {"sample-drift": ANY, "wrong-data": "in epoch 2", "lost-state": "what the first epoch changed"},
    beyond_a_run="no change showed in the samples that were read again, which may be only some of them",
    withholds_pass=True,
    needs_workers=False,
    spared_by_note="sample-drift",
)


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in seen.loaders:
        for change in () if loader.options.may_index_by_list else loader.contents.sample_changes:
            severity, methods, reason = _outcome(loader, change, configured)
            span = change.trail[-1]
            steps = [
                *calls(change.trail),
                Related(change.taken, "taken from the stored data here, without a copy"),
                Related(loader.site, reason),
            ]
            yield Diagnostic(
                RULE.code,
                RULE.name,
                "warning" if severity == "error" and loader.is_guess else severity,
                "a stored sample is changed in place, on top of the last epoch's change",
                span,
                help="work on a copy: `.copy()` an array, `.clone()` a tensor, `copy.deepcopy` a record",
                label="changes the dataset's own data",
                detail="Nothing fails: the first epoch is right, and each later one is further off.",
                start_methods=methods,
                related=story(span, steps),
            )


def _outcome(
    loader: LoaderRecord, change: SampleChange, configured: Methods
) -> tuple[Severity, Methods, str]:
    """How sure it is that the change lasts, under which start methods, and why."""
    options, every = loader.options, in_play(loader, configured)
    if not loader.is_loader:
        return "warning", every, "no loader was seen to receive this dataset; one without workers keeps it"
    if not options.runs_again:
        return "note", every, "this loader was seen to be read only once"
    if options.asked_workers == "none":
        return "error", every, "this loader has no workers, so the change lasts"
    if options.persistent:
        return "error", every, "this loader's workers persist, so the change lasts"
    if change.is_shared:
        return "error", every, "this loader's workers share the tensor's memory, so the change lasts"
    if options.asked_workers == "possible":
        return "warning", every, "the change lasts whenever this loader has no workers"
    if change.is_tensor and (methods := in_play(loader, configured, PICKLING)):
        return "error", methods, "unless they are forked, this loader's workers share the tensor's memory"
    return "note", every, "this loader's workers hide the change, as each epoch's get a new copy"
