"""What two epochs with real workers show. One run serves all the datasets of a program."""

import json
import runpy
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parents[1] / "data" / "verify"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and Linux's checks")


@pytest.mark.parametrize("name", ["indexed.py", "streams.py", "drifting.py"])
def test_each_dataset_gets_its_result(project, name):
    # With no rule on, nothing that the run only suspects becomes a fault.
    project.write({name: (PROGRAMS / name).read_bytes(), "dslint.toml": 'select = ["DSL001"]'})
    arguments = ["--start-method=fork", "--device=cpu", "--budget=2", "--output-format=json"]
    report = json.loads(project.run("verify", name, *arguments, timeout=600).stdout)
    trials = {loader["dataset"]: loader["trials"][0] for loader in report["loaders"]}
    wrong = {}
    for kind in runpy.run_path(str(PROGRAMS / name))["KINDS"]:
        trial = trials[kind.__name__]
        faults = [(fault["kind"], fault["message"]) for fault in trial["faults"]]
        if hasattr(kind, "finds"):
            is_right = [(found, kind.finds[1] in message) for found, message in faults] == [
                (kind.finds[0], True)
            ]
            is_right &= all(fault["help"] for fault in trial["faults"])
        elif hasattr(kind, "doubt"):
            is_right = trial["result"] == "inconclusive" and kind.doubt in trial["reason"]
        else:
            is_right = trial["result"] == "passed"
        if not is_right:
            wrong[kind.__name__] = trial["result"], trial["reason"], faults, trial["notes"]
    assert wrong == {}
