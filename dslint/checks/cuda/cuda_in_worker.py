"""Worker code starts or uses CUDA."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, calls, handed_over, in_play, severity, step, story
from dslint.checks.cuda.gpu_work import gpu_work
from dslint.checks.prediction import WHOLE_EPOCHS, Prediction
from dslint.diagnostic import Diagnostic
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule("DSL102", "cuda-in-worker", "Code that runs in a worker starts or uses CUDA.", has_fix=True)
_NOT_FROM_PINNING = r"^(?!.*cannot pin).*(CUDA|cuda)"
PREDICTION = Prediction({"crash": _NOT_FROM_PINNING, "hang": _NOT_FROM_PINNING}, needs=WHOLE_EPOCHS)
_ERROR = '"Cannot re-initialize CUDA in forked subprocess"'
_SERVER = "forkserver from Python 3.13.8 and 3.14.1"
# By the start methods whose workers are forked from a process that has touched CUDA.
_DETAILS: dict[Methods, str] = {
    ("fork",): f"Under fork: {_ERROR}.",
    ("forkserver",): f"Under {_SERVER}: {_ERROR}.",
    ("fork", "forkserver"): f"Under fork, and {_SERVER}: {_ERROR}.",
    (): "Each spawned worker takes GPU memory of its own, and CUDA tensors are fragile between processes.",
}


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for loader in seen.loaders:
        # A script without a guard fails sooner under forkserver, as DSL301 says.
        in_server = None if loader.at_import else loader.options.cuda_in_server
        forks = in_play(loader, configured, ("fork", "forkserver") if in_server else ("fork",))
        methods = forks or loader.chosen_methods
        if not methods:
            continue
        level = severity(loader)
        for use in loader.contents.gpu_uses:
            steps = [*step(use.source, "it was put on the GPU here"), *calls(use.trail), handed_over(loader)]
            if "forkserver" in forks:
                steps += step(in_server, "the fork server touches CUDA here, as it imports the script")
            diagnostic = Diagnostic(
                RULE.code,
                RULE.name,
                "warning" if level == "error" and (use.is_guess or not forks) else level,
                "worker code uses CUDA",
                use.trail[-1],
                help="work on the CPU here, and move each batch to the GPU in the training loop",
                label=f"{use.action}, in a worker",
                detail=_DETAILS[tuple(sorted(forks))],
                start_methods=methods,
                related=story(use.trail[-1], steps),
            )
            yield Finding(diagnostic, (gpu_work(loader),))
