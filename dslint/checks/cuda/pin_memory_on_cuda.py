"""A loader pins batches that are already on the GPU."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Observations
from dslint.checks.common import Methods, in_play, story
from dslint.checks.prediction import Prediction
from dslint.diagnostic import Diagnostic, Location, Related
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule("DSL104", "pin-memory-on-cuda", "A loader pins batches that hold a CUDA tensor.", has_fix=True)
PREDICTION = Prediction({"crash": "cannot pin"})


class PinningLoader(NamedTuple):
    site: Location


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for loader in seen.loaders:
        pinned, on_gpu = loader.options.pin_memory, loader.contents.gpu_in_batch
        # Forked workers fail before there is a batch to pin, which other rules report.
        is_reached = loader.workers.presence == "none" or "fork" not in in_play(loader, configured)
        if pinned and on_gpu and is_reached:
            steps = [
                Related(on_gpu, "the batch is on the GPU from here"),
                Related(loader.site, "this loader pins it"),
            ]
            diagnostic = Diagnostic(
                RULE.code,
                RULE.name,
                "error",
                "`pin_memory` is on, and the batch holds a CUDA tensor",
                pinned,
                help="turn `pin_memory` off, or keep batches on the CPU until the training loop",
                label="only CPU tensors can be pinned",
                detail=(
                    "The loader raises \"cannot pin 'torch.cuda.FloatTensor' "
                    'only dense CPU tensors can be pinned".'
                ),
                start_methods=in_play(loader, configured),
                related=story(pinned, steps),
            )
            yield Finding(diagnostic, (PinningLoader(loader.site),))
