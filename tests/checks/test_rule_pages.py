"""Every rule has a page, whose examples show what the page says and whose errors lead back to it."""

import re
from pathlib import Path

import pytest

from dslint import libraries, rulebook
from dslint.fix.proposing import FIXABLE

SECTIONS = ["What it finds", "Why it fails", "Error messages", "Bad", "Good", "What it spares"]
# A fenced block under a caption such as "`train.py`:" or "`train.ipynb`, cell 2:".
LISTING = re.compile(r"^`([^`\n]+)`(, cell \d+)?:\n\n```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A batch on the GPU also earns a note, and the patch is shown with the lambda that it fails to rescue.
COMPANIONS = {"DSL104": ["DSL102"], "DSL401": ["DSL402"]}

each_rule = pytest.mark.parametrize("rule", rulebook.RULES, ids=lambda rule: rule.name)


def example(rule, heading):
    section = rulebook.page(rule).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    listings = LISTING.findall(section)
    assert len(listings) == section.count("```python") > 0
    files = {}
    for name, cell, code in listings:
        files[name] = [*files.get(name, []), code] if cell else code
    return files


def selection(rule):
    return () if rule.default else ("--select", "ALL")


def test_pages_and_rules_pair_up():
    pages = {path.stem for path in Path(rulebook.folder()).glob("*.md")}
    assert pages == {rule.name for rule in rulebook.RULES}


@each_rule
def test_page_has_the_fixed_sections(rule):
    page = rulebook.page(rule)
    assert page.startswith(f"# {rule.name} ({rule.code})\n")
    assert re.findall(r"^## (.*)", page, re.MULTILINE) == SECTIONS + ["Fix"] * (rule.code in FIXABLE)


@each_rule
def test_bad_example_breaks_exactly_this_rule(rule, project):
    codes = project.write(example(rule, "Bad")).codes(*selection(rule))
    assert sorted(codes) == sorted([rule.code, *COMPANIONS.get(rule.code, [])])


@each_rule
def test_good_example_is_clean(rule, project):
    assert project.write(example(rule, "Good")).findings(*selection(rule)) == []


@each_rule
def test_rule_is_found_by_code_or_name_in_any_case(rule):
    assert rulebook.find(rule.code.lower()) == rulebook.find(rule.name.upper()) == rule


def test_part_of_a_name_is_no_rule():
    assert rulebook.find("cuda") is None


TRACEBACK = """\
Traceback (most recent call last):
  File "/usr/lib/python3.11/multiprocessing/spawn.py", line 132, in _main
    self = reduction.pickle.load(from_parent)
AttributeError: Can't get attribute 'Faces' on <module '__main__' (<class 'BuiltinImporter'>)>
"""
WRAPPED = """\
RuntimeError:
        An attempt has been made to start a new process before the
        current process has finished its bootstrapping phase.
"""
DIED = "RuntimeError: DataLoader worker (pid(s) 4711, 4712) exited unexpectedly"


@pytest.mark.parametrize(
    ("pasted", "codes"),
    [
        ("Cannot re-initialize CUDA in forked subprocess", ["DSL101", "DSL102", "DSL103"]),
        (
            "RuntimeError: Cannot re-initialize CUDA in forked subprocess.\nWhy?",
            ["DSL101", "DSL102", "DSL103"],
        ),
        ("CUDA driver initialization failed, you might not have a CUDA gpu.", ["DSL102"]),
        ("H5PY objects cannot be pickled", ["DSL201", "DSL202"]),
        ("zipfile.BadZipFile: Bad CRC-32 for file 'images.npy'", ["DSL201"]),
        ("BadZipFile", ["DSL201"]),
        ("Can't get attribute 'Faces'", ["DSL302", "DSL303"]),
        (TRACEBACK, ["DSL302", "DSL303"]),
        (WRAPPED, ["DSL301"]),
        (DIED, ["DSL201", "DSL301", "DSL302"]),
        (WRAPPED + DIED, ["DSL301", "DSL201", "DSL302"]),
        ("RuntimeError: context has already been set", ["DSL304"]),
        ("daemonic processes are not allowed to have children", ["DSL305"]),
        ("cannot pin 'torch.cuda.FloatTensor' only dense CPU tensors can be pinned", ["DSL104"]),
        ("TypeError: cannot pickle 'dict_keys' object", ["DSL403"]),
        ("NameError: name 'args' is not defined", ["DSL303"]),
        ("RuntimeError: CUDA out of memory", []),
        ("AttributeError: 'Faces' object has no attribute 'size'", []),
        ("file", []),
        ("", []),
    ],
)
def test_pasted_error_names_its_rules(pasted, codes):
    assert [rule.code for rule in rulebook.rules_for_error(pasted)] == codes


def test_every_pickling_error_of_a_handle_leads_to_its_page():
    errors = {kind.pickle for kind in libraries.load({}).handles.values() if kind.pickle and not kind.state}
    rule = rulebook.find("shared-handle")
    assert len(errors) > 20
    assert [error for error in errors if rule not in rulebook.rules_for_error(error)] == []


def test_every_pickling_error_of_other_state_leads_to_its_page():
    errors = {kind.pickle for kind in libraries.load({}).handles.values() if kind.pickle and kind.state}
    rule = rulebook.find("unpicklable-state")
    assert len(errors) > 10
    assert [error for error in errors if rule not in rulebook.rules_for_error(error)] == []
