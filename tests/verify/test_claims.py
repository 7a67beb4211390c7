"""What a report claims: how much was read, when a loader has passed, and what a hang is."""

import json
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and Linux's checks")

PROGRAM = """\
import os, time, torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

class Rows:
    def __init__(self, size=16, read=float):
        self.size, self.read = size, read

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.read(index)

{}

if __name__ == "__main__":
    loaders = [{}]
    iter(loaders[0])
"""
SLOW = "def slow(index):\n    time.sleep(0.01)\n    return 1 / (index - {})"


def verify(project, loaders, definitions="", *arguments, method="fork"):
    project.write({"train.py": PROGRAM.format(definitions, loaders)})
    return project.run("verify", "train.py", f"--start-method={method}", *arguments)


def trials(result):
    return [trial for loader in json.loads(result.stdout)["loaders"] for trial in loader["trials"]]


def test_report_says_what_was_covered_and_with_how_many_workers(project):
    result = verify(project, "DataLoader(Rows(4000), 100, num_workers=3), DataLoader(Rows())")
    assert result.returncode == 0
    assert "Rows  3            passed\n  2 epochs, 4,000 of 4,000 samples\n" in result.stdout
    assert "Rows  0 (tried 2)  passed\n  2 epochs, 16 of 16 samples\n" in result.stdout


def test_a_long_dataset_is_read_at_both_ends_and_into_a_second_epoch(project):
    definitions = SLOW.format(99_999)
    loaders = "DataLoader(Rows(10**5, slow), num_workers=2, shuffle=True), "
    loaders += "DataLoader(Rows(9999, slow), num_workers=2)"
    broken, sound = trials(verify(project, loaders, definitions, "--budget=2", "--output-format=json"))
    assert "(at index 99999, without workers too)" in broken["faults"][0]["message"]
    coverage = sound["coverage"]
    assert (sound["result"], coverage["epochs"], coverage["whole_epochs"]) == ("passed", 2, 0)
    assert (coverage["spread"], coverage["total"]) == (True, 9999)


def test_full_reads_past_the_budget_unless_there_is_no_end(project):
    definitions = SLOW.format(301)
    definitions += "\nclass Draws(IterableDataset):\n    def __iter__(self):\n        while True:\n"
    definitions += "            yield torch.rand(2)"
    loaders = "DataLoader(Rows(400, slow), num_workers=2), DataLoader(Draws(), num_workers=2)"
    broken, endless = trials(
        verify(project, loaders, definitions, "--budget=.2", "--full", "--output-format=json")
    )
    assert "at index 301" in broken["faults"][0]["message"]
    assert (endless["result"], endless["coverage"]["whole_epochs"]) == ("passed", 0)


def test_one_sound_loader_does_not_make_a_pass(project):
    result = verify(
        project, "DataLoader(Rows(), num_workers=2), DataLoader(Rows(read={}.pop), num_workers=2)"
    )
    assert result.returncode == 2
    assert "fails without workers too: KeyError" in result.stdout
    assert "train.py:12 in __getitem__" in result.stdout
    assert result.stdout.endswith("No verdict on 1 of 2 loaders: this is not a pass.\n")


def test_a_hang_leaves_other_loaders_their_turn_and_one_cause_is_told_once(project):
    definitions = "def spin(index):\n    while index == 9:\n        pass\n    return index\n"
    definitions += "def fail(index):\n    return 1 / (get_worker_info() is None)"
    loaders = ", ".join(f"DataLoader(Rows(read={read}), num_workers=2)" for read in ("spin", "fail", "fail"))
    result = verify(project, loaders, definitions, "--timeout=5")
    assert "no batch arrived in 5 s, at index 9" in result.stdout
    assert "`--timeout`" in result.stdout
    assert (result.stdout.count("ZeroDivisionError"), result.stdout.count("help: ")) == (1, 2)
    assert result.stdout.endswith("3 of 3 loaders failed.\n")


def test_a_worker_that_is_still_importing_is_not_hung(project):
    slow = {
        f"slow_{n}.py": "import sys, time\ntime.sleep('--multiprocessing-fork' in sys.orig_argv)"
        for n in range(4)
    }
    program = (
        "import slow_0, slow_1, slow_2, slow_3, torch\nlist(torch.utils.data.DataLoader([1], num_workers=1))"
    )
    project.write({**slow, "train.py": program})
    result = project.run("verify", "train.py", "--start-method=spawn", "--timeout=3", "--output-format=json")
    (fault,) = trials(result)[0]["faults"]
    assert (fault["kind"], fault["predicted_by"]) == ("crash", ["DSL301"])


def test_only_the_loader_that_touched_cuda_is_marked_simulated(project):
    definitions = "model = torch.nn.Linear(1, 1).cuda()\ndef upload(index):\n    return torch.ones(1).cuda()"
    loaders = "DataLoader(Rows(), num_workers=2), DataLoader(Rows(read=upload), num_workers=2)"
    found = trials(verify(project, loaders, definitions, "--device=simulated", "--output-format=json"))
    assert [(trial["result"], trial["simulated"]) for trial in found] == [("passed", False), ("failed", True)]


def test_batches_that_outgrow_shared_memory(project):
    small = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=20m tmpfs /dev/shm && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*small, "true"], capture_output=True).returncode:
        pytest.skip("needs to mount a /dev/shm of its own")
    definitions = "def image(index):\n    time.sleep(0.05)\n    return torch.ones(1 << 20)"
    loaders = ", ".join(
        f"DataLoader(Rows(8, image), {options}, num_workers=1)"
        for options in ("1", "1, prefetch_factor=8", "8")
    )
    project.write({"train.py": PROGRAM.format(definitions, loaders)})
    command = [*small, project.command, "verify", "train.py", "--start-method=fork", "--output-format=json"]
    found = trials(subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=120))
    assert [[fault["kind"] for fault in trial["faults"]] for trial in found] == [[], *[["shared-memory"]] * 2]


def test_a_failure_of_dslint_is_not_blamed_on_the_program(project):
    definitions = "import _dslint_probe.state\n_dslint_probe.state.snapshot = None"
    result = verify(project, "DataLoader(Rows(), num_workers=2)", definitions)
    assert result.returncode == 2
    assert "dslint itself failed" in result.stdout


def test_the_programs_own_option_points_to_the_separator(project):
    result = project.write({"train.py": ""}).run("verify", "train.py", "--epochs", "3")
    assert result.returncode == 2
    assert "dslint verify train.py -- --epochs 3" in result.stderr
