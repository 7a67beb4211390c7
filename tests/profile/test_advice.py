"""From given timings to advice, through the real rules. test_command.py has the real verifier."""

import pytest

from dslint.profile import machine
from dslint.profile.measuring import Measured
from dslint.profile.results import LoaderProfile, Spread, Timing
from dslint.profile.rules import Rules, checker_of
from dslint.profile.vetting import vetted
from dslint.settings.config import Overrides
from dslint.verify.results import Fault, Frame, Trial

PROGRAM = """\
import h5py, torch
from torch.utils.data import DataLoader, Dataset

class Data(Dataset):
    def __init__(self):
        self.scale = 1
        self.held = {held}
    def __len__(self):
        return 8
    def __getitem__(self, index):
        {sample}

if __name__ == "__main__":
    data = Data()
    loader = DataLoader(data, {arguments})
    for epoch in range(3):
        {between}
        for batch in loader:
            pass
"""
PLAIN = {"held": "[1]", "sample": "return self.scale", "arguments": "batch_size=2", "between": "pass"}
SHARED_FILE = {"held": "open('a.bin', 'rb')", "sample": "self.held.seek(index); return self.held.read(1)"}


def timing(setting, median, low=None, high=None, rounds=5):
    seconds = Spread(median, low or median, high or median)
    return Timing(
        int(setting.rstrip("p")), setting.endswith("p"), rounds, Spread(1, 1, 1), seconds, seconds, None
    )


@pytest.fixture
def advise(project):
    def run(epochs, workers=0, needs=(), is_program=True, trials=None, **parts):
        project.write({"train.py": PROGRAM.format(**PLAIN | parts)})
        path = str(project.root / "train.py")
        timings = tuple(timing(setting, *seconds) for setting, seconds in epochs.items())
        loader = LoaderProfile("Data", (Frame(path, None, 15),), workers, False, "fork", timings)
        rules = Rules(checker_of([path], Overrides(None, {"no-cache": True})), is_program=is_program)

        def verify(proposals, elsewhere):
            method = "spawn" if elsewhere else "fork"
            return {"it": [(trials or {}).get(method, Trial(method, "passed"))]}

        measured = Measured("it", loader, {"needs_workers": needs, "has_init": False})
        return vetted([measured], rules, verify)[0]

    return run


@pytest.mark.parametrize(
    ("epochs", "code"),
    [
        ({"0": [10], "2": [5], "4": [3]}, "num_workers=4"),
        ({"0": [10], "2": [5], "4": [4.9], "2p": [4.8]}, "num_workers=2"),
        ({"0": [10], "2": [5], "2p": [3]}, "num_workers=2, persistent_workers=True"),
        ({"0": [10], "2": [9.5]}, None),
        ({"0": [10, 7, 11], "2": [5, 4, 8]}, None),
        ({"0": [10, 10, 10, 1], "2": [7]}, None),
        ({"0": [10], "2": [6, 6, 6, 1]}, "num_workers=2"),
    ],
)
def test_only_a_gain_beyond_the_noise_is_proposed(advise, epochs, code):
    loader = advise(epochs)
    assert (loader.advice and loader.advice.code) == code
    assert any("noise may hide" in note for note in loader.notes) == (len(epochs["0"]) > 1)


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"between": "data.scale = epoch"}, "DSL504"),
        ({"is_program": False}, "could not be followed"),
    ],
)
def test_workers_do_not_persist_where_state_may_go_stale(advise, parts, reason):
    loader = advise({"0": [10], "2": [5], "2p": [3]}, **parts)
    assert loader.advice.code == "num_workers=2"
    assert reason in loader.refusals[0].reason


@pytest.mark.parametrize("is_program", [True, False])
def test_no_workers_share_a_handle(advise, is_program):
    loader = advise({"0": [10], "2": [5], "2p": [3]}, is_program=is_program, **SHARED_FILE)
    assert loader.advice is None
    assert all(refusal.reason.startswith("DSL201") for refusal in loader.refusals)
    assert not loader.is_faulty


def test_a_fault_as_built_is_not_called_the_best_setting(advise):
    loader = advise({"0": [10], "2": [5]}, workers=2, arguments="num_workers=2", **SHARED_FILE)
    assert loader.is_faulty
    assert "Keep" not in loader.conclusion


def test_dropping_workers_drops_the_arguments_that_need_them(advise):
    arguments = "num_workers=2, prefetch_factor=4"
    loader = advise({"0": [1], "2": [5]}, workers=2, needs=["prefetch_factor"], arguments=arguments)
    assert loader.advice.code == "num_workers=0, prefetch_factor=None"


def test_workers_stay_where_they_hide_a_fault(advise):
    mutating = {"held": "torch.ones(8, 3)", "sample": "x = self.held[index]; x += 1; return x"}
    loader = advise({"0": [1], "2": [5]}, workers=2, arguments="num_workers=2", **mutating)
    assert loader.advice is None
    assert loader.refusals[0].reason.startswith("DSL505")


@pytest.mark.parametrize(
    "parts",
    [
        {"arguments": "collate_fn=lambda batch: batch"},
        {"trials": {"spawn": Trial("spawn", "failed", (Fault("unpicklable", "it cannot be pickled"),))}},
    ],
)
def test_a_fault_under_another_start_method_is_ruled_out_by_name(advise, parts):
    loader = advise({"0": [10], "2": [5]}, **parts)
    assert loader.advice.code == 'num_workers=2, multiprocessing_context="fork"'
    assert "spawn" in loader.notes[0]


def test_a_fault_that_shows_only_in_a_later_run_under_the_same_method_counts(advise):
    trials = {"spawn": Trial("fork", "failed", (Fault("crash", "now and then"),))}
    loader = advise({"0": [10], "2": [5]}, trials=trials)
    assert (loader.advice, loader.refusals[0].reason) == (None, "verifying shows crash: now and then")


def test_an_inconclusive_run_is_no_pass(advise):
    loader = advise({"0": [10], "2": [5]}, trials={"fork": Trial("fork", "inconclusive", reason="why")})
    assert (loader.advice, loader.refusals[0].is_fault) == (None, False)


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, [3]),
        ("0::/hidden", {"cpu.max": "50000 100000"}, [1]),
        (
            "2:cpu,cpuacct:/",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"},
            [4],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, []),
    ],
)
def test_quotas_of_cgroups(project, membership, files, cores):
    project.write({"membership": membership, **files})
    assert list(machine.cgroup_quotas(project.root, project.root / "membership")) == cores


@pytest.mark.parametrize(("cores", "counts"), [(1, [1]), (4, [1, 2, 3, 4]), (64, [1, 3, 8, 23, 64])])
def test_counts_reach_the_cores(cores, counts):
    assert machine.worker_counts(cores) == counts
