"""Verdicts on the silent rules and on DSL304, from real runs of the pages' Bad examples."""

import json
import re
import sys

import pytest

from dslint import rulebook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these need fork")


def verdict(project, code, program=None):
    bad = rulebook.page(rulebook.find(code)).partition("\n## Bad\n")[2]
    project.write({"train.py": program or re.search(r"```python\n(.*?)```", bad, re.DOTALL)[1]})
    result = project.run("verify", "--output-format", "json", "--start-method", "fork", "train.py")
    findings = [finding for finding in json.loads(result.stdout)["findings"] if finding["code"] == code]
    return findings[0]["verdict"], findings[0]["reason"]


@pytest.mark.parametrize(("code", "kind"), [("DSL501", "duplicates"), ("DSL502", "same-random")])
def test_silent_fault_is_confirmed(project, code, kind):
    standing, reason = verdict(project, code)
    assert standing == "confirmed"
    assert kind in reason


def test_fault_of_later_epochs_is_not_disproved_by_a_passing_run(project):
    standing, reason = verdict(project, "DSL504")
    assert standing == "inconclusive"
    assert "later epochs" in reason


def test_failure_before_any_loader_confirms_nothing(project):
    program = """
        import multiprocessing
        from torch.utils.data import DataLoader

        if __name__ == "__main__":
            multiprocessing.set_start_method("fork")
            multiprocessing.set_start_method("spawn")
            list(DataLoader([1], num_workers=1))
        """
    assert verdict(project, "DSL304", program) == ("inconclusive", "nothing could be run")
