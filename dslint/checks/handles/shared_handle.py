"""A handle that was opened before the workers start is sent to them, or shared with them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dslint.analysis.records import Handle, Home, LoaderRecord, Observations, Opening
from dslint.checks.common import PICKLING, Methods, handed_over, in_play, severity, step, stores, story
from dslint.checks.prediction import ANY, WHOLE_EPOCHS, Prediction
from dslint.diagnostic import Diagnostic
from dslint.evidence import Finding
from dslint.rulebook import Rule

RULE = Rule("DSL201", "shared-handle", "A file or connection is opened before workers start.", has_fix=True)
_BAD_READ = (
    r"(?i)pickl|bad ?(zip|crc|file)|crc|magic|decompress|truncated|header|EOF|thread|closed|lock|SIG"
    r"|in epoch 2|READERS_FULL|already open|(to|from) decoder|not previously added"
)
PREDICTION = Prediction(
    {
        "shared-offset": ANY,
        "unpicklable": ANY,
        "wrong-data": ANY,
        "zeros": ANY,
        "duplicates": ANY,
        "hang": r"^no batch|(?i:pickl)",
        "crash": _BAD_READ,
    },
    needs=WHOLE_EPOCHS,
)
# Kinds with a `race` that also break when the workers come one after another, as measured with one worker
# over three epochs. For these, it is enough that the main process opened them.
_GOES_STALE = frozenset(
    {
        "gzip-file",
        "compressed-file",
        "tar-archive",
        "wave-file",
        "zarr-zip-store",
        "tiff-file",
        "imageio-reader",
        "imageio-plugin",
        "av-container",
        "torchcodec-video",
        "torchcodec-audio",
        "pysam-fasta",
        "pysam-alignments",
        "pysam-tabix",
    }
)
# These break only if the main process has also read from them.
_GOES_STALE_ONCE_READ = frozenset(
    {
        "binary-file",
        "path-binary-file",
        "fsspec-file",
        "zip-archive",
        "npz-archive",
        "hdf5-stdio-file",
        "sound-file",
        "raster-file",
        "pyfaidx-fasta",
    }
)
_STALE = (
    "each epoch's worker inherits a position that the one before has moved on from, "
    "so reads can fail or give wrong data from epoch 2"
)


class HeldHandle(NamedTuple):
    """Where the handle is kept, and each run of the call that opens it."""

    home: Home | None
    openings: tuple[Opening, ...]


def _fork_failure(handle: Handle, loader: LoaderRecord) -> str | None:
    """How the handle fails in this loader's workers if they inherit it."""
    if not handle.used:
        return None
    if not handle.under_fork.race or loader.workers.number != 1:
        return handle.under_fork.fork
    if loader.options.persistent or not loader.options.runs_again:
        return None
    # A wrapper keeps a position of its own, whatever file it is given.
    kinds = {handle.kind.id, handle.under_fork.id}
    if kinds & _GOES_STALE:
        return _STALE
    # Only a lazy handle gives a sign that the main process has read from it: that is what opens one.
    if handle.is_lazy and kinds & _GOES_STALE_ONCE_READ:
        return f"once the main process has read from it, {_STALE}"
    return None


def failures(handle: Handle, loader: LoaderRecord, configured: Methods) -> tuple[Methods, str]:
    """The start methods in play under which the handle fails, and how."""
    shared: Methods = ()
    if how := _fork_failure(handle, loader):
        # The fork server imports the script once, so its workers share what the import opened.
        is_global = handle.holder is None and handle.at_import
        shared = in_play(loader, configured, ("fork", "forkserver") if is_global else ("fork",))
    is_pickled = handle.holder and handle.holder.pickled and handle.kind.pickle
    refused = in_play(loader, configured, PICKLING) if is_pickled else ()
    details = [f"Under {' and '.join(shared)}: {how}."] * bool(shared)
    details += [f'Under {" and ".join(refused)}: "{handle.kind.pickle}".'] * bool(refused)
    return shared + refused, " ".join(details)


def check(seen: Observations, configured: Methods) -> Iterator[Finding]:
    for loader in seen.loaders:
        for handle in loader.contents.handles:
            methods, detail = failures(handle, loader, configured)
            if not methods or handle.is_lazy or handle.kind.state:
                continue
            opened = handle.trail[-1]
            steps = [*stores(handle.holder), handed_over(loader), *step(handle.used, "used in a worker here")]
            found = Diagnostic(
                RULE.code,
                RULE.name,
                severity(loader),
                (
                    f"`{handle.holder.path}` holds {handle.kind.name} when workers start"
                    if handle.holder
                    else f"worker code uses {handle.kind.name} that the main process opened"
                ),
                opened,
                help="keep the path, and open it in each worker when it is first needed",
                label="opened in the main process here",
                detail=detail,
                start_methods=methods,
                related=story(opened, steps),
            )
            openings = tuple(opening for opening in seen.openings if opening.trail[-1] == opened)
            yield Finding(found, (HeldHandle(handle.home, openings),))
