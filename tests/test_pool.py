"""Work that is shared between processes, and the progress shown meanwhile."""

import os
import subprocess
import sys
import time

import pytest

from dslint.engine import pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="work is shared only on Linux")


@pytest.fixture(autouse=True)
def _share_at_once(monkeypatch):
    monkeypatch.setattr(pool, "SERIAL_SECONDS", 0)


def test_results_keep_their_order_and_come_from_several_processes(tmp_path):
    def work(number):
        (tmp_path / str(os.getpid())).touch()
        for _ in range(3000):  # until both have a job
            if len(list(tmp_path.iterdir())) > 1:
                break
            time.sleep(0.01)
        return number * number, os.getpid()

    results = pool.run_all(range(20), work, 2, finish=lambda: None)
    assert [square for square, _ in results] == [number * number for number in range(20)]
    assert len({pid for _, pid in results}) == 2


def test_the_jobs_of_a_copy_that_dies_are_done_again():
    parent = os.getpid()

    def work(number):
        if os.getpid() != parent:
            os._exit(1)
        time.sleep(0.01)
        return -number

    assert pool.run_all(range(30), work, 3, finish=lambda: None) == [-number for number in range(30)]


def test_findings_do_not_depend_on_the_number_of_processes(split_fault):
    train = (split_fault.root / "train.py").read_text()
    split_fault.write(
        {f"train{n}.py": train.replace("=2)", "=2, collate_fn=lambda rows: rows)") for n in range(6)}
    )
    shared = split_fault.run("--no-cache").stdout
    alone = subprocess.run(
        [split_fault.command, "--no-cache"],
        cwd=split_fault.root,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
    )
    assert shared.count("error[DSL402]") == 6
    assert alone.stdout == shared


def test_progress_shows_on_a_terminal_and_is_cleared():
    import pty

    program = "import time\nfrom dslint.report import progress\nwith progress.shown(): input()"
    terminal, end = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stderr=end) as process:
        shown = os.read(terminal, 1000)
        process.communicate(b"\n")
    shown += os.read(terminal, 1000)
    os.close(end)
    os.close(terminal)
    assert b"Tracing loaders" in shown
    assert shown.endswith(b"\r\x1b[K")
