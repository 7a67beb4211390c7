"""A rule is declared in its own file, and commands learn of it without importing the checks."""

import pkgutil
import re
import subprocess
import sys
import time
from importlib import import_module
from importlib.util import find_spec

import pytest

from dslint import checks, rulebook
from dslint.checks.registry import CHECKS, PREDICTIONS
from dslint.source.stamps import stamp


def test_the_rulebook_reads_what_an_import_gives():
    modules = [
        import_module(found.name) for found in pkgutil.walk_packages(checks.__path__, "dslint.checks.")
    ]
    imported = sorted((module.RULE, module.__name__) for module in modules if hasattr(module, "RULE"))
    assert list(rulebook.MODULES.items()) == imported


def test_codes_and_names_are_unique():
    rules = rulebook.RULES
    assert len({rule.code for rule in rules}) == len({rule.name for rule in rules}) == len(rules)


def test_each_family_of_codes_has_one_folder():
    pairs = {(rule.code[:4], module.split(".")[2]) for rule, module in rulebook.MODULES.items()}
    assert len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs})


@pytest.mark.parametrize("rule", rulebook.RULES, ids=lambda rule: rule.name)
def test_a_rules_check_and_fix_are_named_after_it(rule):
    name = rule.name.replace("-", "_")
    assert rulebook.MODULES[rule].endswith(f".{name}")
    assert rule.has_fix == (find_spec(f"dslint.fix.rules.{name}") is not None)


@pytest.mark.parametrize("code", CHECKS)
def test_a_rule_says_what_a_run_would_show(code):
    prediction = PREDICTIONS[code]
    assert [re.compile(pattern) for pattern in prediction.faults.values()] or prediction.beyond_a_run


def imports_of_a_run(project):
    command = [sys.executable, "-X", "importtime", "-m", "dslint", "."]
    result = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return [line.rpartition("|")[2].strip() for line in result.stderr.splitlines()]


def test_a_project_with_no_loader_imports_no_check_of_loaders(project):
    names = imports_of_a_run(project.write({"plain.py": "print(1)\n"}))
    assert "dslint.rulebook" in names
    assert {"dslint.checks.registry", "dslint.checks.common", "libcst"}.isdisjoint(names)


def test_a_run_with_nothing_changed_imports_no_check(split_fault):
    # The cache does not trust the times of files that were just written.
    while not all(stamp(str(path)) for path in split_fault.root.iterdir()):
        time.sleep(0.05)
    split_fault.run(".")
    names = imports_of_a_run(split_fault)
    assert "dslint.rulebook" in names
    assert [name for name in names if name.startswith(("dslint.checks", "dslint.analysis", "libcst"))] == []
