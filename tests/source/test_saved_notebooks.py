"""Whichever program saved a notebook, the command gives the same findings, and fixes keep the rest of it."""

import codecs
import json

MAGICS = """\
#@title Set-up
%load_ext autoreload
%env DATA=/content/it's here
!pip install -q torch \\
    h5py
pip install numpy
here = %pwd
names, sizes['='] = !ls -s "(data"
torch.load??
?torch.save
,print a b
if names:
    !echo {names[0]}
"""
IMPORTS = (
    "%%capture\nimport torch\nfrom torch.utils.data import DataLoader\nSIZE = 4  #@param {type:'integer'}"
)
CLASS = """\
class Squares:
    def __len__(self):
        return SIZE

    def __getitem__(self, i):
        return i"""
IDLE = "await ready('é\u2028')\n%time idle = 'é', DataLoader([1], persistent_workers=True)"
RUN = "%%time\nlist(DataLoader(Squares(), num_workers=2))\n"
SOURCES = [MAGICS, "%%bash\nls | wc -l", IMPORTS, CLASS, IDLE, "%%html\n<b>", RUN]
# The first cell is prose.
FOUND = [("DSL302", 5, 1, 1), ("DSL306", 6, 2, 35)]
PYTHON = {"name": "python3", "display_name": "Python 3", "language": "python"}
PROSE = {"cell_type": "markdown", "metadata": {}, "source": ["# Größe ]}\n", "<<<<<<< not code"]}
PICTURE = {
    "output_type": "display_data",
    "data": {"image/png": "iVBOR" * 20, "text/plain": ["é"]},
    "metadata": {},
}


def lines(source):
    return [line + "\n" for line in source.split("\n")[:-1]] + [source.rpartition("\n")[2]] * (
        source[-1] != "\n"
    )


def cells(sources, split, metadata, **fields):
    """A cell that a fix adds, which is given as a tuple, has never run."""
    made = [PROSE]
    for source in sources:
        cell = {
            "cell_type": "code",
            "execution_count": 3,
            "metadata": metadata,
            "outputs": [PICTURE],
            **fields,
        }
        if isinstance(source, tuple):
            (source,) = source
            cell |= {"execution_count": None, "metadata": {}, "outputs": []}
        made.append(cell | {"source": split(source)})
    return made


def jupyter(sources, outputs=(PICTURE,), metadata=None):
    metadata = metadata or {"kernelspec": PYTHON}
    content = cells(sources, lines, {"scrolled": True}, outputs=list(outputs))
    content = {"cells": content, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return (json.dumps(content, indent=1, ensure_ascii=False) + "\n").encode()


def colab(sources):
    metadata = {"colab": {"provenance": []}, "kernelspec": {"name": "python3"}, "accelerator": "GPU"}
    content = cells(sources, lines, {"id": "x1", "cellView": "form"})
    content = {"nbformat": 4, "nbformat_minor": 0, "metadata": metadata, "cells": content}
    return json.dumps(content, indent=2, ensure_ascii=False).encode()


def kaggle(sources):
    metadata = {"kernelspec": PYTHON, "kaggle": {"accelerator": "gpu", "isGpuEnabled": True}}
    content = cells(sources, str, {"_uuid": "8f28", "trusted": True})
    content = {"metadata": metadata, "nbformat_minor": 4, "nbformat": 4, "cells": content}
    return json.dumps(content, separators=(",", ":")).encode()


def vs_code(sources):
    content = cells(
        sources, lambda source: lines(source.replace("\n", "\r\n")), {"vscode": {"languageId": "python"}}
    )
    content = {"cells": content, "metadata": {"language_info": {"name": "python"}}, "nbformat": 4}
    return (json.dumps(content, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()


def format_3(sources, split=lines):
    names = {"source": "input", "execution_count": "prompt_number"}
    prose, *code = cells(sources, split, {}, language="python")
    code = [{names.get(key, key): value for key, value in cell.items()} for cell in code]
    sheets = [{"cells": [prose, *code[:3]]}, {"cells": code[3:]}]
    return json.dumps({"metadata": {"name": ""}, "nbformat": 3, "worksheets": sheets}, indent=1).encode()


WRITERS = {
    "jupyter": jupyter,
    "colab": colab,
    "kaggle": kaggle,
    "code": vs_code,
    "old": format_3,
    "older": lambda sources: format_3(sources, lambda source: source.split("\n")),
    "marked": lambda sources: codecs.BOM_UTF8 + jupyter(sources),
    "powershell": lambda sources: jupyter(sources).decode().encode("utf-16"),
    "large": lambda sources: jupyter(sources, [{**PICTURE, "data": {"image/png": "iVBOR" * 500_000}}]),
}


def seen(findings):
    by_file = {}
    for finding in findings:
        place = finding["code"], finding["cell"], finding["location"]["row"], finding["location"]["column"]
        by_file.setdefault(finding["filename"].removesuffix(".ipynb"), []).append(place)
    return by_file


def test_findings_do_not_depend_on_the_writer(project):
    project.write({f"{name}.ipynb": write(SOURCES) for name, write in WRITERS.items()})
    assert seen(project.findings()) == dict.fromkeys(WRITERS, FOUND)


def test_fixes_change_only_the_code(project):
    project.write({f"{name}.ipynb": write(SOURCES) for name, write in WRITERS.items()})
    assert project.findings("--fix", "--unsafe-fixes") == []
    for name, write in WRITERS.items():
        module = f"%%writefile {name}_squares.py\nSIZE = 4  #@param {{type:'integer'}}\n\n\n{CLASS}"
        mended = [
            (module,),
            f"from {name}_squares import Squares",
            IDLE.replace(", persistent_workers=True", ""),
        ]
        expected = write([*SOURCES[:3], *mended, *SOURCES[5:]])
        is_same = (project.root / f"{name}.ipynb").read_bytes() == expected  # Too long for pytest to explain.
        assert is_same, name


def test_other_kernels_are_skipped(project):
    kernels = [
        {"kernelspec": {"name": "ir"}},
        {"kernelspec": {"language": "R"}},
        {"language_info": {"name": "julia"}},
    ]
    project.write(
        {
            f"{n}.ipynb": jupyter(["x <- c(1, 2) %in% y$z", *SOURCES], metadata=k)
            for n, k in enumerate(kernels)
        }
    )
    assert project.findings() == []


def test_a_broken_cell_costs_only_itself(project):
    broken = {
        "unclosed": ("x = 1\ny = (2", 2, 5),
        "python_2": ("x = 1\nprint 'x'", 2, 1),
        "merged": ("x = 1\n<<<<<<< HEAD\n=======\n>>>>>>> theirs", 2, 1),
        "string": ("x = '''", 1, 5),
        "nul": ("\0", 1, 1),
    }
    project.write({f"{name}.ipynb": jupyter([source, *SOURCES[1:]]) for name, (source, *_) in broken.items()})
    assert seen(project.findings()) == {
        name: [("DSL001", 2, row, column), *FOUND] for name, (_, row, column) in broken.items()
    }
