"""What runs leave behind: the program's files are listed, and nothing else stays."""

import glob
import json
import os
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and Linux's checks")

PROGRAM = """\
import os, subprocess, sys, tempfile, time, torch
from torch.utils.data import DataLoader

def read(rows):
    with open(os.environ["PIDS"], "a") as file:
        print(os.getpid(), os.getppid(), file=file)
    {in_worker}
    return torch.tensor(rows)

if __name__ == "__main__":
    scratch = tempfile.TemporaryDirectory()
    torch.multiprocessing.set_sharing_strategy("file_system")
    kept = torch.ones(4).share_memory_()
    {in_main}
    iter(DataLoader(range(8), 2, num_workers=1, collate_fn=read))
"""


@pytest.fixture
def environment(tmp_path_factory):
    # A short path, since sockets are made in it.
    temporary = tmp_path_factory.mktemp("t")
    return {"TMPDIR": str(temporary), "PIDS": str(tmp_path_factory.mktemp("p") / "pids")}


def pids(environment):
    with open(environment["PIDS"]) as file:
        return set(map(int, file.read().split()))


def remains(environment):
    shared = [path for pid in pids(environment) for path in glob.glob(f"/dev/shm/torch_{pid}_*")]
    return [*os.listdir(environment["TMPDIR"]), *shared, *filter(psutil.pid_exists, pids(environment))]


def test_written_files_are_listed_and_a_second_run_gets_past_them(project, environment):
    writes = 'assert not os.path.exists("out"); os.makedirs("out/1"); torch.save(kept, "model.pt")'
    project.write({"train.py": PROGRAM.format(in_worker="", in_main=writes), "model.pt": "old"})
    arguments = ("train.py", "--start-method=fork,spawn", "--output-format=json")
    report = json.loads(project.run("verify", *arguments, env=environment).stdout)
    assert [trial["result"] for trial in report["loaders"][0]["trials"]] == ["passed", "passed"]
    written = {file["filename"]: file["existed"] for file in report["written"]}
    assert written == {os.path.relpath(environment["PIDS"], project.root): False} | {
        "model.pt": True,
        "out": False,
        "out/1": False,
    }
    assert "tripped over what its first run made" in report["notes"][0]
    assert remains(environment) == []


def test_a_second_run_that_cannot_get_past_them_says_why(project, environment):
    writes = 'assert "out" not in os.listdir(); os.mkdir("out")'
    project.write({"train.py": PROGRAM.format(in_worker="", in_main=writes)})
    result = project.run("verify", "train.py", "--start-method=fork,spawn", env=environment)
    assert result.returncode == 2
    assert "may have tripped over what its first run made" in result.stdout
    assert "  made     out/\n" in result.stdout


def test_nothing_outlives_a_killed_command(project, environment):
    detach = """subprocess.run(["sh", "-c", 'sleep 100 & echo $! >> "$PIDS"'], start_new_session=True)"""
    project.write({"train.py": PROGRAM.format(in_worker="time.sleep(100)", in_main=detach)})
    command = [project.command, "verify", "train.py", "--start-method=fork"]
    with subprocess.Popen(command, cwd=project.root, env=os.environ | environment) as process:
        while process.poll() is None and not (
            os.path.exists(environment["PIDS"]) and len(pids(environment)) > 2
        ):
            time.sleep(0.1)
        process.kill()
    deadline = time.monotonic() + 60
    while remains(environment) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert remains(environment) == []
