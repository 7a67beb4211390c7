"""The simulated GPU, in real processes with real workers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "data" / "cuda"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks after importing torch")


def simulate(*args):
    env = {**os.environ, "PYTHONPATH": str(DATA / "site")}
    result = subprocess.run([sys.executable, *args], env=env, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_simulator_behaves_as_cuda_is_expected_to():
    outcomes = json.loads(simulate(DATA / "behaviours.py"))
    assert outcomes
    assert {name: text for name, text in outcomes.items() if text != "ok"} == {}


def test_what_the_probe_asks_of_the_simulator():
    program = """
import os, sys, torch
from dslint.runtime.probe import simulator

print("compiler", "torch._dynamo" in sys.modules)
torch.cuda.is_available()
print("asked", simulator.uses() > 0)
rows = torch.ones(2).cuda()
print("used", simulator.uses() > 0, simulator.is_on_gpu(rows[1:]), simulator.is_on_gpu(rows.cpu()))
sys.stdout.flush()
if not os.fork():
    simulator.forgive_fork()
    print("forgiven", rows.sum().item(), flush=True)
    os._exit(0)
os.wait()
"""
    assert simulate("-c", program).splitlines() == [
        "compiler False",
        "asked False",
        "used True True False",
        "forgiven 2.0",
    ]
