"""A worker's run is reused for a start like an earlier one, and never for one that differs."""

import pytest

import dslint
from dslint.analysis.loading.workers import WorkerRuns

PROGRAM = """
import argparse, torch
from torch.utils.data import DataLoader

MODE, OPTIONS = "plain", {{"mode": "plain"}}
args = argparse.ArgumentParser().parse_args()

class Rows:
    shared = "plain"

    def __init__(self, mode="plain", fast=False):
        self.mode, self.fast, self.step = mode, fast, 0

    def __getitem__(self, index):
        if self.fast or "fast" == self.mode or "fast" == self.shared or "fast" == MODE:
            return torch.zeros(1).cuda()
        return torch.zeros(1).cuda() if OPTIONS.get("mode") == "fast" else self.step

def make(*given):
    return Rows(*given)

def load(rows):
    return DataLoader(rows, num_workers=2, persistent_workers=True, multiprocessing_context="fork")

def read(rows):
    list(load(rows))

if __name__ == "__main__":
    {}
"""


def codes(project, *lines):
    project.write({"train.py": PROGRAM.format("\n    ".join(lines))})
    return [finding.code for finding in dslint.check([project.root], cache=False)]


def test_like_datasets_share_one_run(project, monkeypatch):
    runs, run = [], WorkerRuns._run
    monkeypatch.setattr(WorkerRuns, "_run", lambda *given: runs.append(1) or run(*given))
    assert codes(project, *["read(make())"] * 10) == []
    assert len(runs) == 1


@pytest.mark.parametrize(
    "second",
    [
        "read(make('fast'))",
        "MODE = 'fast'; read(make())",
        "OPTIONS['mode'] = 'fast'; read(make())",
        "Rows.shared = 'fast'; read(make())",
    ],
)
def test_a_start_that_differs_is_run(project, second):
    assert codes(project, "read(make())", second) == ["DSL102"]


def test_a_start_under_other_conditions_is_run(project):
    lines = "rows = make('plain', args.fast)", "if not args.fast: read(rows)"
    assert codes(project, *lines) == []
    assert codes(project, *lines, "else: read(rows)") == ["DSL102"]


def test_what_a_reused_run_read_is_watched_on_its_own_dataset(project):
    lines = "read(make())", "rows = make(); loader = load(rows)", "list(loader); rows.step = 1; list(loader)"
    assert codes(project, *lines) == ["DSL504"]
