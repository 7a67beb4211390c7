"""Verdicts on the silent rules and on DSL304, from real runs of the pages' Bad examples."""

import json
import re
import sys

import pytest

from dslint import rulebook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these need fork")


def verdict(project, code, program=None, *options, method="fork"):
    bad = rulebook.page(rulebook.find(code)).partition("\n## Bad\n")[2]
    project.write({"train.py": program or re.search(r"```python\n(.*?)```", bad, re.DOTALL)[1]})
    result = project.run("verify", "--output-format", "json", "--start-method", method, "train.py", *options)
    findings = [finding for finding in json.loads(result.stdout)["findings"] if finding["code"] == code]
    return findings[0]["verdict"], findings[0]["reason"]


@pytest.mark.parametrize(("code", "kind"), [("DSL501", "duplicates"), ("DSL502", "same-random")])
def test_silent_fault_is_confirmed(project, code, kind):
    standing, reason = verdict(project, code)
    assert standing == "confirmed"
    assert kind in reason


def test_lost_state_is_confirmed(project):
    assert verdict(project, "DSL503") == ("confirmed", "lost-state under fork")


def test_change_to_a_shared_sample_is_confirmed(project):
    program = """
        import torch
        from torch.utils.data import DataLoader

        class Signals:
            def __init__(self):
                self.rows = torch.ones(4, 3)

            def __len__(self):
                return 4

            def __getitem__(self, index):
                return self.rows[index].sub_(1)

        if __name__ == "__main__":
            loader = DataLoader(Signals(), batch_size=4, num_workers=1)
            for epoch in range(2):
                list(loader)
        """
    assert verdict(project, "DSL505", program, method="spawn") == ("confirmed", "wrong-data under spawn")


HALVING = """
    import torch
    from torch.utils.data import DataLoader

    class Signals:
        def __init__(self):
            self.rows = torch.ones(4, 2)

        def __len__(self):
            return 4

        def __getitem__(self, index):
            return self.rows[index].{}.clone()

    if __name__ == "__main__":
        loader = DataLoader(Signals(), batch_size=2)
        {}list(loader)
    """


@pytest.mark.parametrize("change", ["mul_(0.5)", "add_(torch.randn(2))"])
def test_change_that_lasts_without_workers_is_confirmed(project, change):
    program = HALVING.format(change, "for epoch in range(2): ")
    assert verdict(project, "DSL505", program) == ("confirmed", "sample-drift under fork")


def test_change_in_a_loader_that_is_read_once_is_no_fault(project):
    project.write({"train.py": HALVING.format("mul_(0.5)", "")})
    result = project.run("verify", "--start-method", "fork", "train.py")
    assert result.returncode == 2
    assert "harmless if the loader is read only once" in " ".join(result.stdout.split())


def test_wait_on_a_thread_that_was_left_behind_is_confirmed(project):
    bad = rulebook.page(rulebook.find("DSL203")).partition("\n## Bad\n")[2]
    program = re.search(r"```python\n(.*?)```", bad, re.DOTALL)[1]
    waits_briefly = program.replace("range(index + 1))", "range(index + 1), timeout=1)")
    assert verdict(project, "DSL203", waits_briefly) == ("confirmed", "crash under fork")


def test_change_that_the_loop_makes_is_judged_only_when_the_loop_runs(project):
    standing, reason = verdict(project, "DSL504")
    assert (standing, "--later-loaders" in reason) == ("inconclusive", True)
    assert project.run("verify", "--start-method", "fork", "train.py").returncode == 2
    assert verdict(project, "DSL504", None, "--later-loaders") == ("confirmed", "stale-state under fork")


def test_draws_that_a_run_cannot_see_are_not_disproved(project):
    program = """
        import numpy
        from torch.utils.data import DataLoader

        class Noise:
            def __len__(self):
                return 8

            def __getitem__(self, index):
                return numpy.random.default_rng(0).random()

        if __name__ == "__main__":
            for epoch in range(2):
                list(DataLoader(Noise(), num_workers=2))
        """
    assert verdict(project, "DSL502", program)[0] == "inconclusive"


def test_start_method_that_is_set_twice_is_confirmed(project):
    program = """
        import multiprocessing
        from torch.utils.data import DataLoader

        if __name__ == "__main__":
            multiprocessing.set_start_method("fork")
            multiprocessing.set_start_method("spawn")
            list(DataLoader([1], num_workers=1))
        """
    assert verdict(project, "DSL304", program) == ("confirmed", "crash under fork")


def test_fault_that_no_run_can_show_is_not_passed(project):
    program = """
        import itertools
        from torch.utils.data import DataLoader

        if __name__ == "__main__":
            next(itertools.cycle(DataLoader(range(64), shuffle=True, num_workers=1)))
    """
    project.write({"train.py": program})
    result = project.run("verify", "--start-method", "fork", "train.py")
    assert result.returncode == 2
    assert "DSL602 predicts a fault" in result.stdout
    assert "this is not a pass" in result.stdout


def test_none_among_tensors_is_not_blamed_on_workers(project):
    program = """
        import torch
        from torch.utils.data import DataLoader

        if __name__ == "__main__":
            list(DataLoader([torch.ones(2), None], batch_size=2, num_workers=1))
    """
    project.write({"train.py": program})
    shown = project.run("verify", "--start-method", "fork", "train.py").stdout
    assert "uncollatable: train.py" in shown
    assert "without workers too" in shown
