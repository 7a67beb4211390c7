"""The GPU is the default device while a loader runs."""

from __future__ import annotations

from collections.abc import Iterator

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, handed_over, in_play, severity
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic, Related
from dslint.rulebook import Rule

RULE = Rule("DSL103", "cuda-default-device", "CUDA is the default device while a loader runs.")
PREDICTION = Prediction({"crash": "CUDA|cuda", "hang": "CUDA|cuda"})
_SHUFFLING = "Shuffling raises \"Expected a 'cuda' device type for generator but found 'cpu'\"."
_FORKING = (
    'Forked workers make their tensors on the GPU too: "Cannot re-initialize CUDA in forked subprocess".'
)


def check(seen: Observations, configured: Methods) -> Iterator[Diagnostic]:
    for loader in seen.loaders:
        chosen, shuffles = loader.options.default_device, loader.options.shuffles_on_cpu
        forks = in_play(loader, configured, ("fork",)) if loader.workers.presence != "none" else ()
        if chosen and (shuffles or forks):
            yield Diagnostic(
                RULE.code,
                RULE.name,
                "error" if shuffles else severity(loader),
                "the default device is the GPU while a loader runs",
                chosen,
                help=(
                    "leave the default on the CPU; build the model under `with torch.device(...)`, or move it"
                ),
                label="made the default here",
                detail=_SHUFFLING if shuffles else _FORKING,
                start_methods=in_play(loader, configured) if shuffles else forks,
                related=(Related(loader.site, "this loader shuffles") if shuffles else handed_over(loader),),
            )
