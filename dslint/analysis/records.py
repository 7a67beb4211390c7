"""What the analysis saw. Rules ask questions of these records and of nothing else."""

from __future__ import annotations

from typing import Literal, NamedTuple

from dslint.diagnostic import Location, Related, StartMethod
from dslint.libraries import ForkUnsafeKind, HandleKind, ThreadKind


class Workers(NamedTuple):
    """How many workers a loader has. `possible` covers an unknown count and an option that is 0."""

    presence: Literal["none", "possible", "some"]
    number: int | None = None


class Holder(NamedTuple):
    """Where something sits in what is sent to the workers."""

    path: str
    stored: tuple[Location, ...]
    """The assignments that put it there, innermost first."""
    pickled: bool
    """False where `__getstate__` or a reducer leaves it out."""


class GpuValue(NamedTuple):
    noun: str
    made: Location
    verb: str
    holder: Holder
    used: Location | None
    is_guess: bool = False
    """It rests on what an unknown call or caller is likely to do."""
    backend: str = "cuda"
    is_out_of_reach: bool = False
    """Worker code has no way to it, so it matters only where it is pickled."""


class GpuUse(NamedTuple):
    action: str
    trail: tuple[Location, ...]
    """The calls in worker code that lead to it, ending with the use."""
    source: Location | None = None
    is_guess: bool = False
    backend: str = "cuda"


class Unshareable(NamedTuple):
    """What workers hold and do on a GPU whose memory no other process can open, such as MPS."""

    values: tuple[GpuValue, ...] = ()
    uses: tuple[GpuUse, ...] = ()
    returned: tuple[GpuValue, ...] = ()
    """What a batch holds there."""


class Home(NamedTuple):
    """The attribute, of an object of the user's own class, that is nearest to a handle."""

    attribute: str
    stored: Location


ObstacleKind = Literal[
    "kind", "may-write", "argument", "in-memory", "replaced", "overwritten", "folder", "command", "temporary"
]


class Obstacle(NamedTuple):
    """Why a worker that made the opening call again might get other data."""

    kind: ObstacleKind
    span: Location


class Opening(NamedTuple):
    """One run, in the main process, of a call that opens a handle."""

    call: str
    kind: str
    trail: tuple[Location, ...]
    obstacle: Obstacle | None
    accesses: tuple[tuple[str, Location], ...]
    """Where each attribute of the objects that opened it was read or set."""
    changes_seen: tuple[Location, ...]
    """The calls that change files, and that were weighed in looking for an obstacle."""


class Handle(NamedTuple):
    """A handle that exists when the workers start. One without a holder is global."""

    kind: HandleKind
    under_fork: HandleKind
    """The kind that decides what fork does to it, which for a wrapper is what it wraps."""
    trail: tuple[Location, ...]
    """The calls that opened it."""
    holder: Holder | None
    used: Location | None
    """Where worker code uses the open handle that it inherited."""
    is_lazy: bool
    """Worker code would have opened it for itself."""
    at_import: bool
    home: Home | None = None
    was_read: bool = False
    """The main process has read from it."""


class LostThread(NamedTuple):
    """A worker waits on an object that a thread of the main process serves."""

    kind: ThreadKind
    made: Location
    started: Location
    trail: tuple[Location, ...]
    """The calls in worker code that lead to the wait."""


class LibraryUse(NamedTuple):
    """A worker needs a library's threads, which the main process has started."""

    kind: ForkUnsafeKind
    started: Location
    enabled: Location | None
    """The setting or decorator that turns them on, if they are off by default."""
    trail: tuple[Location, ...]


class Capture(NamedTuple):
    """A variable that a lambda reads from around it, and what pickling its value would mean."""

    name: str
    kind: Literal["constant", "tensor", "other"]
    obstacle: str | None
    """What it is or holds that must not be sent, as a noun phrase."""


class Definition(NamedTuple):
    """A class or function that pickle has to find by name in another process."""

    name: str
    noun: str
    span: Location
    home: Literal["notebook", "main-only", "lambda", "local", "mangled", "renamed"]
    holder: Holder | None
    """None if it is needed by a sample on its way back."""
    captures: tuple[Capture, ...] = ()


class Unpicklable(NamedTuple):
    kind: HandleKind
    span: Location
    holder: Holder


class MissingGlobal(NamedTuple):
    """A worker reads what only the main process set."""

    name: str
    read: Location
    written: Location
    has_default: bool


class Unsharded(NamedTuple):
    """An iterable dataset whose items do not depend on the worker, or are split after a private shuffle."""

    name: str
    span: Location
    shuffled: Location | None
    remedy: str = ""


Seed = Literal["entropy", "constant", "alike", "worker-id", "varies"]
"""`alike` is the same in all workers, but need not be in all epochs."""


class Draw(NamedTuple):
    """A worker draws from a generator whose state is not new in each worker and epoch."""

    origin: Literal["sent", "global", "imported", "worker", "bound"]
    """`imported` is a global that each import makes anew; `bound` a stored method of a global generator."""
    seed: Seed
    seeded: Location
    drawn: Location | None
    holder: Holder | None
    remedy: str = ""
    """For a generator inside a library's transform, how that library has it seeded."""


class LostWrite(NamedTuple):
    """A worker changes its own copy. `read` is where the main process looks for the change."""

    kind: str
    """total, pass-counter or cache."""
    name: str
    span: Location
    read: Location | None = None


class SampleChange(NamedTuple):
    """Worker code changes a stored sample in a way that adds up."""

    trail: tuple[Location, ...]
    """The calls in worker code that lead to it, ending with the change."""
    taken: Location
    is_tensor: bool
    is_shared: bool
    """The program put the tensor in shared memory."""


class LargeObject(NamedTuple):
    kind: str
    holder: Holder
    read: Location


class Contents(NamedTuple):
    """What a loader's workers hold and do."""

    gpu_values: tuple[GpuValue, ...] = ()
    gpu_uses: tuple[GpuUse, ...] = ()
    handles: tuple[Handle, ...] = ()
    definitions: tuple[Definition, ...] = ()
    unpicklables: tuple[Unpicklable, ...] = ()
    missing_globals: tuple[MissingGlobal, ...] = ()
    processes: tuple[tuple[Location, ...], ...] = ()
    """The calls in worker code that lead to each start of a process."""
    unsharded: Unsharded | None = None
    draws: tuple[Draw, ...] = ()
    writes: tuple[LostWrite, ...] = ()
    large_objects: tuple[LargeObject, ...] = ()
    gpu_in_batch: Location | None = None
    sample_changes: tuple[SampleChange, ...] = ()
    unshareable: Unshareable = Unshareable()
    lost_threads: tuple[LostThread, ...] = ()
    library_uses: tuple[LibraryUse, ...] = ()


class Options(NamedTuple):
    """A loader's options and surroundings when its workers start."""

    persistent: bool = False
    may_persist: bool = True
    pin_memory: Location | None = None
    shuffles_on_cpu: bool = False
    default_device: Location | None = None
    """Where the GPU was made the default device, if it is."""
    cuda_in_server: Location | None = None
    """Where the fork server loads CUDA's driver, as it imports the script."""
    pool: Location | None = None
    """The call that runs this loader in a pool's process."""
    runs_again: bool = True
    """It is iterated for more than one epoch, or by code that was not seen."""
    is_restart: bool = False
    """This loader has been iterated before."""
    may_index_by_list: bool = False
    """It does no batching, so its sampler may give lists, with which a subscript copies."""
    asked_workers: Literal["none", "possible", "some"] = "some"
    """The workers that the code asks for, even where a record supposes others."""
    has_own_context: bool = False
    """It has a `multiprocessing_context` or runs in a rank, so the main process's method does not decide."""
    cell: int | None = None
    """The notebook's cell that starts it, or that last handed it to code that was not seen."""


class LoaderRecord(NamedTuple):
    """One start of a loader's workers, or a dataset class that no loader was seen to receive."""

    site: Location
    is_loader: bool
    datasets: tuple[str, ...]
    workers: Workers
    chosen_methods: tuple[StartMethod, ...] | None
    """The start methods that the code selects; None leaves it to the platform."""
    at_import: tuple[Location, ...]
    """If importing the script starts the workers, the calls that do, ending with the iteration."""
    contents: Contents
    options: Options = Options()
    classes: tuple[str, ...] = ()
    """The classes that give the samples, inside any library wrappers."""
    is_guess: bool = False
    """It comes from one of the configurations that the user might choose."""
    doubt: Related | None = None
    """Where and why a fault could have gone unseen; None if all that its workers hold and do was followed."""


class StaleWrite(NamedTuple):
    """The main process changes what running workers have a copy of."""

    name: str
    span: Location
    read: Location
    loader: LoaderRecord
    during_epoch: bool


class SubsetTransform(NamedTuple):
    """A transform that is meant for one subset, and that the loader at `site` wrongly gets or misses."""

    name: str
    span: Location
    site: Location
    replaced: Location | None = None
    """Where that loader's own transform was set. None if this one was set on the subset itself."""
    is_guess: bool = False


class StartMethodCall(NamedTuple):
    """A `set_start_method` that raises: in each worker's import, or because of an `earlier` call."""

    span: Location
    earlier: Location | None


class StartMethodChoice(NamedTuple):
    """Any `set_start_method`, and the notebook's cell that was running."""

    cell: int | None
    is_forced: bool


class Patch(NamedTuple):
    """A change to pickling machinery."""

    target: str
    span: Location
    replaces_code: bool


class IdleOption(NamedTuple):
    """An option that needs workers, given to a loader that has none."""

    name: str
    span: Location
    site: Location
    workers: Location | None
    """Where the worker count is given, if it is."""
    is_certain: bool
    """False where the count is only a parameter's default, and the caller was not seen."""


NoSecondPass = Literal["iterator", "epoch", "order", "stream", "shared"]
"""Why iterating the argument of `cycle` again may not give a whole new pass."""


class Cycle(NamedTuple):
    """A call of `itertools.cycle` over all of a loader's batches."""

    span: Location
    loader: LoaderRecord
    order: Literal["fixed", "shuffled", "unknown"]
    is_in_memory: bool
    """The dataset is a list or tensors, so reading it again would give the same samples."""
    obstacle: NoSecondPass | None


class Restart(NamedTuple):
    """Each step makes a new iterator over one loader, and takes its first batch."""

    made: Location
    trail: tuple[Location, ...]
    """The calls in the loop that lead to the `next`, ending with it."""
    loop: Location
    loader: LoaderRecord
    is_stuck: bool
    """That batch always has the same samples, and is not only there to be evaluated."""
    trains: bool
    """Gradients were seen to be computed in the loop."""


class KeptBatches(NamedTuple):
    """A loop over a loader keeps tensors of every batch, or views of them."""

    trails: tuple[tuple[Location, ...], ...]
    """For each place that keeps one, the calls in the loop that lead to it, ending with it."""
    loader: LoaderRecord
    tensors: int
    """How many of each batch are kept."""
    batches: int | None
    """The most in an epoch, if the code shows it."""
    limit: int | None
    """The limit on open files, if the program sets it."""


class SameBatches(NamedTuple):
    """Ranks that train copies of one model are all given the same batches."""

    loader: Location
    cause: Literal["in-order", "one-seed", "stream", "unprepared", "no-splitter"]
    origin: Location | None
    """The seeding, the stream, or the call whose result is not used."""
    parallel: Location
    """Where the ranks are given the model."""
    driver: str
    is_certain: bool


class LocalShare(NamedTuple):
    """Data is divided among all the ranks, and each picks its part by its number on its own machine."""

    span: Location
    loader: Location


class EpochLoop(NamedTuple):
    """A loop that counts epochs, and how its body can name what needs to be told them."""

    source: Location
    counter: str
    receiver: str
    is_certain: bool
    """False where the receiver may also be something else, such as `None`."""


class FrozenOrder(NamedTuple):
    """A sampler or a stream is shuffled by its epoch, and is read again with the same one."""

    span: Location
    is_sampler: bool
    cause: Literal["never", "before-loop", "constant", "first-rank", "rebuilt"]
    setter: Location | None
    """The call of `set_epoch` that falls short, or that reaches another object."""
    read: Location
    is_certain: bool
    loop: EpochLoop | None = None


class SplitTwice(NamedTuple):
    """A rank's share is divided between the ranks again."""

    first: Location
    second: Location
    driver: str
    """The framework that makes the second split, if one does."""
    loader: Location


class Disagreement(NamedTuple):
    """Each rank shuffles in its own way, and then takes a part."""

    span: Location
    seeded: Location | None
    """Where the seed that depends on the rank is given. None if there is no seed."""
    is_split: bool
    """Parts of the order are set aside, as for validation."""
    divided: Location
    """Where the ranks take their shares, or are given the model."""
    loader: Location
    is_certain: bool
    is_repeated: bool


class RankFaults(NamedTuple):
    same_batches: tuple[SameBatches, ...] = ()
    local_shares: tuple[LocalShare, ...] = ()
    frozen_orders: tuple[FrozenOrder, ...] = ()
    split_twice: tuple[SplitTwice, ...] = ()
    disagreements: tuple[Disagreement, ...] = ()


class Observations(NamedTuple):
    """All that one run of the interpreter saw."""

    loaders: tuple[LoaderRecord, ...]
    patches: tuple[Patch, ...] = ()
    idle_options: tuple[IdleOption, ...] = ()
    start_method_calls: tuple[StartMethodCall, ...] = ()
    lost_totals: tuple[tuple[LoaderRecord, LostWrite], ...] = ()
    stale_writes: tuple[StaleWrite, ...] = ()
    openings: tuple[Opening, ...] = ()
    subset_transforms: tuple[SubsetTransform, ...] = ()
    ranks: RankFaults = RankFaults()
    cycles: tuple[Cycle, ...] = ()
    restarts: tuple[Restart, ...] = ()
    kept_batches: tuple[KeptBatches, ...] = ()
    start_method_choices: tuple[StartMethodChoice, ...] = ()
