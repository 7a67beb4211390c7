"""The abstract interpreter: the language, with the domains, loaders and libraries joined to it."""

from __future__ import annotations

from dslint.analysis.core.observer import broadcast
from dslint.analysis.domains.devices import Devices
from dslint.analysis.domains.domain import Worker
from dslint.analysis.domains.exposure import Exposure
from dslint.analysis.domains.file_history import FileHistory
from dslint.analysis.domains.handles import Handles
from dslint.analysis.domains.indexing import Indexing
from dslint.analysis.domains.library_threads import LibraryThreads
from dslint.analysis.domains.pickling import Pickling
from dslint.analysis.domains.processes import Processes
from dslint.analysis.domains.randomness import Randomness
from dslint.analysis.domains.rank_seeds import RankSeeds
from dslint.analysis.domains.ranks import Ranks
from dslint.analysis.domains.samples.changes import Samples
from dslint.analysis.domains.sharding import Sharding
from dslint.analysis.domains.shares import Shares
from dslint.analysis.domains.threads import Threads
from dslint.analysis.domains.writes import Writes
from dslint.analysis.language.machine import Machine
from dslint.analysis.loading.batches import Batches
from dslint.analysis.loading.budget import DEFINITION, SCRIPT, Budget
from dslint.analysis.loading.cutoffs import CutOffs
from dslint.analysis.loading.datasets import Datasets
from dslint.analysis.loading.distributed.drivers import Drivers
from dslint.analysis.loading.distributed.epochs import Epochs
from dslint.analysis.loading.distributed.feeds import Feeds
from dslint.analysis.loading.distributed.samplers import Samplers
from dslint.analysis.loading.generators import Generators
from dslint.analysis.loading.gradients import Gradients
from dslint.analysis.loading.iterators import Iterators
from dslint.analysis.loading.kept import Kept
from dslint.analysis.loading.lengths import Lengths
from dslint.analysis.loading.loaders import Loaders
from dslint.analysis.loading.other_gpus import OtherGpus
from dslint.analysis.loading.passes import Passes
from dslint.analysis.loading.staleness import Staleness
from dslint.analysis.loading.subsets import Subsets
from dslint.analysis.loading.unpicklable import Unpicklable
from dslint.analysis.loading.workers import WorkerRuns
from dslint.analysis.models.chosen_configs import ChosenConfigs
from dslint.analysis.models.installed import Installed
from dslint.analysis.models.library import Library
from dslint.analysis.models.lookups import Lookups
from dslint.index.program import Program


class Interpreter(Machine):
    budget: Budget

    def __init__(self, program: Program, path: str, *, as_script: bool) -> None:
        super().__init__(program, path, as_script=as_script)
        self.budget = Budget(self, SCRIPT if as_script else DEFINITION)
        self.library: Library = Library(self)
        self.foreign = self.library
        self.installed: Installed = Installed(self)
        self.configs: ChosenConfigs = ChosenConfigs(self)
        self.lookups: Lookups = Lookups(self)

        self.batches: Batches = Batches(self)
        self.cut_offs: CutOffs = CutOffs(self)
        self.datasets: Datasets = Datasets(self)
        self.generators: Generators = Generators(self)
        self.gradients: Gradients = Gradients(self)
        self.iterators: Iterators = Iterators(self)
        self.kept: Kept = Kept(self)
        self.lengths: Lengths = Lengths(self)
        self.loaders: Loaders = Loaders(self)
        self.other_gpus: OtherGpus = OtherGpus(self)
        self.passes: Passes = Passes(self)
        self.staleness: Staleness = Staleness(self)
        self.subsets: Subsets = Subsets(self)
        self.unpicklable: Unpicklable = Unpicklable(self)
        self.workers: WorkerRuns = WorkerRuns(self)

        self.devices: Devices = Devices(self, lambda: self.loaders.is_feeding)
        self.exposure: Exposure = Exposure(self)
        self.file_history: FileHistory = FileHistory(self)
        self.pickling: Pickling = Pickling(self)
        self.processes: Processes = Processes(self)
        self.handles: Handles = Handles(self, self.processes, self.file_history)
        self.randomness: Randomness = Randomness(self, self.staleness.shuffle)
        self.samples: Samples = Samples(self)
        self.threads: Threads = Threads(self)
        self.writes: Writes = Writes(self)
        self.ranks: Ranks = Ranks(self)
        self.seeds: RankSeeds = RankSeeds(self, self.randomness)
        self.shares: Shares = Shares(self, self.ranks, self.seeds)

        self.drivers: Drivers = Drivers(self)
        self.epochs: Epochs = Epochs(self)
        self.feeds: Feeds = Feeds(self)
        self.samplers: Samplers = Samplers(self)

        of_ranks = [self.ranks, self.seeds, self.shares]
        self.events_of_ranks = broadcast(of_ranks)
        """For code that is run only to learn how it treats the ranks."""
        domains = [self.devices, self.file_history, self.handles, self.pickling, self.samples, self.writes]
        domains += [self.threads, LibraryThreads(self), self.exposure]
        loading = [self.cut_offs, self.datasets, self.loaders, self.passes, self.staleness, self.subsets]
        loading += [self.batches, self.iterators, self.kept, self.lengths, self.other_gpus, self.gradients]
        loading += [self.unpicklable]
        self.events = broadcast([*domains, Indexing(self), Sharding(self), *of_ranks, self.epochs, *loading])

    @property
    def worker(self) -> Worker | None:
        child = self.child
        return child if isinstance(child, Worker) else None
