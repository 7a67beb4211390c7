"""Time `dslint verify` on a small healthy script, against running it once under each start method."""

from __future__ import annotations

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_RATIO = 1.5
SCRIPT = """\
import multiprocessing
import sys

import torch
from torch.utils.data import DataLoader, Dataset


class Noisy(Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        return torch.full((3, 32, 32), float(index)) + torch.randn(3, 32, 32), index % 10


if __name__ == "__main__":
    for method in sys.argv[1:]:
        multiprocessing.set_start_method(method)
    for images, labels in DataLoader(Noisy(), batch_size=8, shuffle=True, num_workers=2):
        images.mean()
"""


def seconds(arguments: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="how many timings to take the median of")
    repeats = parser.parse_args().repeats
    methods = multiprocessing.get_all_start_methods()
    plain, verified = [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(SCRIPT)
        seconds(["-c", "import torch"], folder)  # Neither side should pay for a cold disk.
        for _ in range(repeats):
            plain.append(sum(seconds(["train.py", method], folder) for method in methods))
            verified.append(
                seconds(["-m", "dslint", "verify", "train.py", "--python", sys.executable], folder)
            )
    ratio = statistics.median(verified) / statistics.median(plain)
    print(f"the script under {', '.join(methods)}: {statistics.median(plain):.1f} s")
    print(f"dslint verify: {statistics.median(verified):.1f} s")
    print(f"ratio: {ratio:.2f} (target: at most {TARGET_RATIO})")
    return int(ratio > TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
