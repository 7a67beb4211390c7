"""What is sent to the workers holds a CUDA tensor or module."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import PICKLING, Methods, handed_over, in_play, severity, step, stores, story
from dslint.checks.cuda.gpu_work import gpu_work
from dslint.checks.prediction import ANY, WHOLE_EPOCHS, Prediction
from dslint.diagnostic import Diagnostic
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule(
    "DSL101", "cuda-in-dataset", "What is sent to workers holds a CUDA tensor or module.", has_fix=True
)
PREDICTION = Prediction({"cuda-held": ANY, "zeros": ANY, "crash": "CUDA|cuda"}, needs=WHOLE_EPOCHS)
_UNDER_FORK = 'Under fork: "Cannot re-initialize CUDA in forked subprocess".'
_UNTOUCHED = 'Under fork, only if a worker touches it, which was not seen: "Cannot re-initialize CUDA".'
_UNDER_SPAWN = "Sent by CUDA IPC, tensors are reported to turn into zeros on Windows and WSL."


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for loader in seen.loaders:
        for value in loader.contents.gpu_values:
            if not value.holder.pickled and not value.used:
                continue
            forked: Methods = () if value.is_out_of_reach else ("fork",)
            methods = in_play(loader, configured, forked + (PICKLING if value.holder.pickled else ()))
            if not methods:
                continue
            details = [_UNDER_FORK if value.used else _UNTOUCHED] * ("fork" in methods)
            details += [_UNDER_SPAWN] * any(method in PICKLING for method in methods)
            steps = [*stores(value.holder), handed_over(loader), *step(value.used, "used in a worker here")]
            diagnostic = Diagnostic(
                RULE.code,
                RULE.name,
                severity(loader, is_guess=value.is_guess),
                f"`{value.holder.path}` holds a CUDA {value.noun} when workers start",
                value.made,
                help=(
                    "keep the data on the CPU and move each batch in the training loop"
                    if value.noun == "tensor"
                    else "give the dataset a CPU copy, or run the module on each batch in the training loop"
                ),
                label=f"{value.verb} the GPU here",
                detail=" ".join(details),
                start_methods=methods,
                related=story(value.made, steps),
            )
            yield Finding(diagnostic, (gpu_work(loader),))
