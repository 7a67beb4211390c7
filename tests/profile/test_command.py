"""`dslint profile` with real workers.

A dataset that must gain from workers is slow only without them, so that no load can change the outcome.
"""

import json
import sys

import psutil
import pytest
from torch.utils.data import Dataset, get_worker_info

import dslint

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these time forked workers")
QUICK = ("--start-method", "fork", "--workers", "2", "--budget", "2")

THREE_LOADERS = """
    import os, time
    from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

    BANNED = list(range(600_000))

    class Sound(Dataset):
        def __len__(self):
            return 1_000_000

        def __getitem__(self, index):
            if os.getpid() != getattr(WORKER, "pid", None):
                time.sleep(0.03)
                is_banned = -1 in BANNED
                str(is_banned)
            return index

    class Unsharded(IterableDataset):
        def __iter__(self):
            for index in range(10**9):
                time.sleep(0 if hasattr(WORKER, "pid") else 0.04)
                yield index

    class FromEnvironment(Dataset):
        def __len__(self):
            return 1_000_000

        def __getitem__(self, index):
            time.sleep(0 if get_worker_info() else 0.04)
            return eval(os.environ["SAMPLE"])

    def WORKER(_):
        WORKER.pid = os.getpid()

    if __name__ == "__main__":
        loaders = [
            DataLoader(Sound(), worker_init_fn=WORKER),
            DataLoader(Unsharded(), worker_init_fn=WORKER),
            DataLoader(FromEnvironment()),
        ]
        for batch in loaders[0]:
            open("trained", "w")
"""


def test_lines_are_named_and_only_sound_workers_are_proposed(project):
    project.write({"train.py": THREE_LOADERS})
    # No rule can see this fault: all workers draw the same numbers.
    sample = "globals().setdefault('rng', __import__('random').Random(1)).random()"
    result = project.run("profile", "train.py", *QUICK, "--output-format", "json", env={"SAMPLE": sample})
    report = json.loads(result.stdout)
    sound, unsharded, repeating = report["loaders"]

    assert (result.returncode, report["status"]) == (0, 0)
    assert [timing["workers"] for timing in sound["timings"]] == [0, 2]
    assert {(line["frame"]["row"], line["activity"]) for line in sound["lines"] if line["is_own"]} >= {
        (12, "waits"),
        (13, "computes"),
    }
    alone, with_workers = sound["timings"]
    assert alone["samples_per_second"]["high"] <= 1 / 0.03
    assert with_workers["memory"]["total"] > alone["memory"]["total"] > 50 * 2**20
    assert sound["advice"]["code"] == "num_workers=2"

    assert unsharded["advice"] is None
    assert unsharded["refusals"][0]["reason"].startswith("DSL501 ")
    assert repeating["advice"] is None
    assert repeating["refusals"][0]["reason"].startswith("verifying shows same-random")
    assert not (project.root / "trained").exists()


def test_crashes_and_hangs_are_explained_in_60_columns_and_leave_no_process(project):
    script = """
        import os, time
        from torch.utils.data import DataLoader, Dataset, get_worker_info

        class Broken(Dataset):
            def __init__(self, hangs):
                self.hangs = hangs

            def __len__(self):
                return 8

            def __getitem__(self, index):
                if get_worker_info() and self.hangs:
                    open(f"{os.getpid()}.pid", "w")
                    time.sleep(999)
                if get_worker_info():
                    raise KeyError("no such scan")
                return index

        if __name__ == "__main__":
            crashing = DataLoader(Broken(False), num_workers=2)
            for batch in DataLoader(Broken(True)):
                pass
    """
    project.write({"train.py": script})
    result = project.run("profile", "train.py", *QUICK, "--timeout", "3", env={"COLUMNS": "60"})
    assert result.returncode == 1
    assert "crash with 2 workers: KeyError: 'no such scan'\n    train.py:16 in __getitem__" in result.stdout
    assert "hang with 2 workers: no batch arrived in 3 s\n    train.py:14 in __getitem__" in result.stdout
    assert "\n0*       #" in result.stdout
    assert "num_workers=" not in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 60
    hung = [int(path.stem) for path in project.root.glob("*.pid")]
    assert hung
    assert not any(map(psutil.pid_exists, hung))


def test_workers_that_are_slow_to_spawn_are_started_seldom_and_the_report_says_so(project):
    script = """
        import time
        from torch.utils.data import DataLoader, IterableDataset, get_worker_info

        class Stream(IterableDataset):
            def __iter__(self):
                worker = get_worker_info()
                for index in range(*((worker.id, 32, worker.num_workers) if worker else (32,))):
                    time.sleep(0 if worker else 0.01)
                    yield index

        if __name__ == "__main__":
            for batch in DataLoader(Stream(), 2):
                pass
        else:
            time.sleep(0.6)
    """
    options = ("--start-method", "spawn", "--workers", "1,2,3", "--budget", "2", "--output-format", "json")
    result = project.write({"train.py": script}).run("profile", "train.py", *options, timeout=300)
    report = json.loads(result.stdout)
    (loader,) = report["loaders"]
    assert report["notes"][0].startswith("This overran the budget of 2 s: timing took")
    assert (result.returncode, loader["start_method"], loader["failures"]) == (0, "spawn", [])
    rounds = {(each["workers"], each["persistent"]): each["rounds"] for each in loader["timings"]}
    assert [rounds.pop(setting) for setting in [(0, False), (1, False), (3, False)]] == [3, 1, 1]
    assert rounds in ({(1, True): 3}, {(3, True): 3})
    cut = "cut short. Timed in fewer than 3 rounds: 1 worker, 3 workers. Not timed: 2 workers."
    assert any(cut in note for note in loader["notes"])
    assert loader["advice"]["arguments"]["persistent_workers"]


def test_workers_that_would_leave_the_ranks_uneven_are_not_proposed(project):
    script = """
        import time, torch, torch.distributed as dist
        from torch.utils.data import DataLoader, IterableDataset, get_worker_info

        class Stream(IterableDataset):
            def __iter__(self):
                worker = get_worker_info()
                share = range(rank * 4, 4 + rank * 4)
                if worker and worker.num_workers > 1:  # Each of rank 0's ends in a short batch.
                    share = [share[: 1 + rank], share[1 + rank :]][worker.id]
                for index in share:
                    time.sleep(0 if hasattr(started, "is_done") else 0.1)
                    yield float(index)

        def started(_):
            started.is_done = True

        dist.init_process_group("gloo")
        rank = dist.get_rank()
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
        loader = DataLoader(Stream(), 2, worker_init_fn=started)
        for batch in loader:
            model(batch.float()[:, None]).mean().backward()
    """
    options = ("--start-method", "fork", "--workers", "2", "--budget", "8", "--output-format", "json")
    result = project.write({"train.py": script}).run(
        "profile", "train.py", "--ranks", 2, *options, timeout=300
    )
    (loader,) = json.loads(result.stdout)["loaders"]
    assert loader["advice"] is None
    assert loader["refusals"][0]["reason"].startswith("verifying shows uneven-batches")


class Leaking(Dataset):
    def __init__(self):
        self.kept = []

    def __len__(self):
        return 64

    def __getitem__(self, index):
        if get_worker_info():
            raise RuntimeError("not in a worker")
        if len(self.kept) < 64:
            self.kept.append(b"x" * 2**20)
        return index


def test_a_live_dataset_shows_its_growth_and_is_left_as_it_was():
    dataset, steps = Leaking(), []
    report = dslint.profile_dataset(
        dataset, workers=[1], start_methods="fork", budget=1, progress=steps.append
    )
    (loader,) = report.loaders
    assert loader.as_built.memory.growth > 12 * 2**20
    assert [failure.message for failure in loader.failures] == ["RuntimeError: not in a worker"]
    assert (loader.advice, report.status, dataset.kept) == (None, 0, [])
    assert "samples a second" in str(report)
    assert any(step.endswith(" s] Leaking: round 1, no workers") for step in steps)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a script, a notebook, FILE:FACTORY or `-m MODULE` to profile"),
        (("a.py", "--workers", "two"), "expected numbers of workers, such as 4,8, not two"),
        (("a.py", "--budget", "nan"), "nan is not a number"),
        (("a.py", "--epochs", "3"), "dslint profile a.py -- --epochs 3"),
    ],
)
def test_bad_arguments(project, arguments, message):
    result = project.run("profile", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("workers", [[], [-1], ["2"]])
def test_bad_counts_from_python(workers):
    with pytest.raises(dslint.DslintError, match="workers must be numbers"):
        dslint.profile_dataset([1, 2], workers=workers)
