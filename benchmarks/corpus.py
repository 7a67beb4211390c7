"""Download the packages in corpus.txt and unpack their Python files into FOLDER/<wheel name>/.

Choose a folder outside any repository, so that each package is linted as a project of its own.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def packages() -> dict[str, str]:
    """From each wheel's name to its pinned requirement."""
    lines = Path(__file__).with_name("corpus.txt").read_text(encoding="utf-8").splitlines()
    pins = [line for line in lines if line and not line.startswith("#")]
    return {pin.partition("==")[0].replace("-", "_"): pin for pin in pins}


def unpack(requirement: str, target: Path) -> None:
    # The rename comes last, so that an interrupted run leaves nothing that looks complete.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        if subprocess.run([*pip, "--ignore-requires-python", "--dest", scratch, requirement]).returncode:
            sys.exit(f"could not download {requirement}")
        unpacked = Path(scratch, "unpacked")
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(unpacked, [name for name in wheel.namelist() if name.endswith(".py")])
        unpacked.rename(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, requirement in packages().items():
        if (folder / name).is_dir():
            print(f"{name}: already there")
        else:
            unpack(requirement, folder / name)
            print(f"{name}: unpacked")


if __name__ == "__main__":
    main()
