"""The extension in a real kernel. Tests are long, since a kernel with torch takes seconds to start."""

import re
import sys
from pathlib import Path

import psutil
import pytest

from dslint.source.decoding import read_document

CASES = Path(__file__).parent.parent / "cases"
# A busy machine must not use up the time that a cell waits.
LOAD = "%load_ext dslint\nfrom dslint.notebook import extension\nextension.PATIENCE = 100"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")


def cells_of(case):
    return [cell.text for cell in read_document(str(CASES / case / "train.ipynb")).cells]


def codes(text):
    return re.findall(r"\[(DSL\d+)\]", text)


def test_a_dataset_behind_a_main_guard(kernel):
    *setup, faulty = cells_of("report-notebook-dataset-behind-main-guard")
    kernel.run("import multiprocessing\nmultiprocessing.set_start_method('spawn')")
    for cell in setup:
        kernel.run(cell)
    assert kernel.run(LOAD) == []

    first, *later = kernel.run(faulty)
    assert codes(first.text) == codes(first.html) == ["DSL302"]
    assert "Cell In[3], line 5" in first.text
    assert "exited unexpectedly" in later[-1].text
    assert codes(kernel.shown("%dslint")) == ["DSL302"]

    kernel.run("multiprocessing.set_start_method('fork', force=True)")
    assert {output.kind for output in kernel.run(faulty)} == {"stream"}
    summary = kernel.shown("%dslint")
    assert "No findings in 3 loaders. This kernel starts workers by fork." in summary
    assert "spawn (Windows, macOS), these cells would also have: notebook-definition" in summary

    kernel.run("""

        class Broken(Dataset):
            def __len__(self):
                return 4
            def __getitem__(self, index):
                if torch.utils.data.get_worker_info():
                    raise ValueError("<img src=x onerror=alert(1)>")
                return index
        broken = {"train": Broken()}
        """)
    [report] = kernel.run("%dslint verify broken['train']")
    for text in (report.text, report.html):
        assert "Cell In[10], line 8 in __getitem__" in text
        assert "ipykernel_" not in text
    assert "&lt;img src=x" in report.html
    assert "<img" not in report.html

    kernel.run("""\
        import dslint, functools
        dslint.profile_dataset = functools.partial(dslint.profile_dataset, workers=[0], budget=1)
        class Slow(Broken):
            def __getitem__(self, index):
                time.sleep(0.01)
                return index
        """)
    report = kernel.run("%dslint profile Slow()")[-1]
    for text in (report.text, report.html):
        assert "Cell In[12], line 5 in __getitem__" in text

    # Only workers make this fast, whatever the load. The rules must read the cell to refuse them.
    kernel.run("""\
        dslint.profile_dataset = functools.partial(dslint.profile_dataset, workers=[2])
        class Stream(torch.utils.data.IterableDataset):
            def __iter__(self):
                for index in range(10**9):
                    time.sleep(0 if hasattr(started, "is_done") else 0.05)
                    yield index
        def started(_):
            started.is_done = True
        stream = torch.utils.data.DataLoader(Stream(), worker_init_fn=started)
        """)
    report = kernel.run("%dslint profile stream")[-1]
    assert "DSL501 unsharded-iterable" in report.text
    assert "num_workers=" not in report.text

    # torch puts a worker's whole traceback into the message of the error that it raises again.
    kernel.run("""\
        class ByWeight:
            def __iter__(self):
                return iter(list(torch.utils.data.DataLoader(Broken(), num_workers=1)))
        class Wordy(Broken):
            def __getitem__(self, index):
                raise OSError(f"{Wordy.__getitem__.__code__.co_filename} " * 99)
        """)
    [report] = kernel.run("%dslint verify torch.utils.data.DataLoader([1, 2], sampler=ByWeight())")
    [refusal] = kernel.run("%dslint verify list(ByWeight())")
    for text in (report.text, report.html, refusal.text):
        assert re.search(r"ValueError: \S+img src=x.*Cell In\[10\], line 8", text, re.DOTALL)
        assert "ipykernel_" not in text
    [report] = kernel.run("%dslint verify Wordy()")
    assert re.search(r"OSError:( Cell In\[16\])+\n", report.text)


def test_pairs_on_the_gpu_with_a_patched_pickler(kernel):
    *setup, faulty, _ = cells_of("report-paired-images-on-gpu-notebook")
    (kernel.folder / "dill.py").write_text("from pickle import dumps\ndef extend(use_dill): pass\n")
    kernel.run(LOAD)
    assert [kernel.run(cell) for cell in setup] == [[]] * len(setup)

    first, *later = kernel.run(faulty)
    assert set(codes(first.text)) == {"DSL101", "DSL302", "DSL401"}
    assert "Applies under spawn (Windows, macOS)." in first.text
    assert later[-1].kind == "error"


SHARED_FILE = """\
class Lines:
    def __init__(self):
        self.file = open("lines.py")
    def __len__(self):
        return 2
    def __getitem__(self, index):
        self.file.seek(index)
        return self.file.readline()
"""
MENDED = SHARED_FILE.replace('self.file = open("lines.py")', "pass").replace("self.file", 'open("lines.py")')


def test_edits_failures_and_a_freeze(kernel):
    (kernel.folder / "lines.py").write_text(SHARED_FILE)
    (kernel.folder / "yaml.py").write_text("raise SystemExit('the analysis ran a file of the user')")
    kernel.run(LOAD)
    assert "No loader was seen" in kernel.shown("%dslint")
    assert "did you mean `verify`" in kernel.run("%dslint verfy x")[0].text
    assert "name 'x' is not defined" in kernel.run("%dslint verify x")[0].text
    assert "gives KeyError: '#1'" in kernel.run("%dslint verify {}['#1']  # a comment")[0].text

    # Building a loader starts nothing, and neither does taking its length.
    kernel.run("from torch.utils.data import DataLoader")
    build = "import lines\nloader = DataLoader(lines.Lines(), num_workers=2)"
    assert kernel.run(build, "build") == []
    assert kernel.shown("print(len(loader))\ndef epoch():\n    return list(loader)") == ""
    kernel.run("1 / 0\nloader = None")
    kernel.run("loader = (")

    # The kernel still runs the old code, and its start method is fixed whatever a cell tries.
    (kernel.folder / "lines.py").write_text(MENDED)
    settles_on_fork = "get_start_method()" if sys.version_info < (3, 14) else "set_start_method('fork')"
    kernel.run(f"import multiprocessing\nmultiprocessing.{settles_on_fork}")
    attempt = "try:\n    multiprocessing.set_start_method('spawn')\nexcept RuntimeError:\n    pass\n"
    shown = kernel.shown(f"%%time\n{attempt}epoch()", "loop")
    assert codes(shown) == ["DSL201"]
    assert "Applies under fork (" in shown
    assert "`lines.py` has been edited since the kernel imported it" in shown
    assert kernel.shown("epoch()", "loop") == ""

    kernel.run("import importlib\nimportlib.reload(lines)")
    kernel.run(build, "build")
    assert "No findings in 1 loader." in kernel.shown("%dslint")

    kernel.run("%load_ext autoreload\n%autoreload 2")
    (kernel.folder / "lines.py").write_text(SHARED_FILE)
    kernel.run(build, "build")
    assert codes(kernel.shown("%dslint")) == ["DSL201"]

    # A cell that has nothing to do with a loader does not even need the analysis.
    [analyst] = [
        child
        for child in psutil.Process(kernel.manager.provisioner.pid).children()
        if "dslint.notebook" in "".join(child.cmdline())
    ]
    kernel.run("extension.PATIENCE = 0.1")
    analyst.suspend()
    assert [output.text for output in kernel.run("sum(range(4))")] == ["6"]
    late, result = kernel.run("len(epoch())")
    assert ("cells run unchecked" in late.text, result.text) == (True, "2")
    kernel.run("extension.PATIENCE = 60\n%dslint")

    # The freeze holds the interpreter's lock, so nothing is sent after it begins.
    freeze = "import ctypes\nctypes.PyDLL(None).pause()\nlist(DataLoader(Rows(), num_workers=2))"
    first = next(kernel.outputs(SHARED_FILE.replace("Lines", "Rows") + freeze))
    assert codes(first.text) == ["DSL201"]
