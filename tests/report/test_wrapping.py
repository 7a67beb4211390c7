"""Reports fit a narrow terminal and lose no word, while a pipe gets whole lines."""

import os
import re
import struct
import subprocess
import sys

import pytest

from dslint.report.wrapping import width_of, wrapped

NARROW = {"COLUMNS": "60"}
PROGRAM = """
from torch.utils.data import DataLoader, Dataset

class Lines(Dataset):
    def __init__(self):
        self.名前の長いファイルの一覧, self.file, self.unused = "{0}", open("train.py"), "{0}"
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return self.file.readline()

if __name__ == "__main__":
    list(DataLoader(Lines(), num_workers=1))
""".format("x" * 50)


def widest(text):
    return max(map(width_of, text.splitlines()))


@pytest.fixture
def faulty(project):
    project.write({"train.py": PROGRAM})
    return project


@pytest.mark.parametrize("colour", [{}, {"FORCE_COLOR": "1"}])
def test_finding_fits_and_keeps_its_words(faulty, colour):
    whole, narrow = faulty.run(env=colour).stdout, faulty.run(env=NARROW | colour).stdout
    assert widest(narrow) <= 60 < widest(whole)

    def prose(text):
        return " ".join(line for line in text.splitlines() if "|" not in line).split()

    assert prose(narrow) == prose(whole)


def test_underline_stays_below_its_code(faulty):
    lines = faulty.run(env=NARROW).stdout.splitlines()
    row = next(at for at, line in enumerate(lines) if "^^^" in line)
    code, call = lines[row - 1], 'open("train.py")'
    assert lines[row].index("^") == width_of(code.partition(call)[0])
    assert lines[row].count("^") == len(call)


def test_wide_table_is_stacked(faulty):
    shown = faulty.run("loaders", env=NARROW).stdout
    assert widest(shown) <= 60
    assert "\n  forkserver  unsafe DSL201\n" in shown


def test_concise_finding_stays_on_one_line(faulty):
    first = faulty.run("--output-format", "concise", env=NARROW).stdout.splitlines()[0]
    assert first.endswith("when workers start [forkserver, spawn]")


@pytest.mark.parametrize(
    "code",
    [
        "with torch.autograd.profiler.record_function(self._profile_name):",
        "held at dataset.datasets[0].dataset.transform.transforms[2].normalise.mean",
        "resize(first_of_the_images,second_of_the_images,third_of_the_images)",
    ],
)
def test_code_with_no_space_to_break_at_fits_and_loses_nothing(code):
    narrow = wrapped(f"       {code}", 60)
    assert widest(narrow) <= 60
    assert "".join(narrow.split()) == "".join(code.split())


@pytest.mark.parametrize("path", ["runs/lr(0.1),seed.a/scans.h5", r"C:\runs.old\scans.h5", "train.v2.py:12"])
def test_a_long_path_stays_whole(path):
    assert wrapped(f"see {path}", 12) == f"see\n  {path}"


@pytest.mark.parametrize(
    "text", ["a long enough start ::error::spoofed and more", "a_long_call(::error::one, ::error::two,::x)"]
)
def test_no_line_is_made_to_begin_with_a_log_command(text):
    assert not [width for width in range(5, 40) if re.search(r"(?m)^\s*::", wrapped(text, width))]


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal")
def test_verify_fits_a_real_terminal_and_shows_the_time(faulty):
    import fcntl
    import termios

    faulty.write({"train.py": "import time; time.sleep(1.5)" + PROGRAM})
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    command = [faulty.command, "verify", "--start-method", "spawn", "--python", sys.executable, "train.py"]
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, cwd=faulty.root, stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        with open(screen, "rb", buffering=0) as file:
            received = b""
            while not received.rstrip().endswith(b"failed."):
                chunk = file.read(4096)
                assert chunk, received
                received += chunk
    *progress, report = received.decode().split("\r\x1b[K")
    assert any(re.match(r"\[\d+ s\] .*spawn", line) for line in progress)
    assert "cannot pickle" in " ".join(report.split())
    assert widest(report) <= 60
