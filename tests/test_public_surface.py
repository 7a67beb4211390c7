"""What users' scripts and settings rely on, as literal values. Add to these; never rename or remove one."""

import inspect
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import dslint
from dslint import libraries
from dslint.verify import data, results

ROOT = Path(__file__).parent.parent
BASELINE = ROOT / "tests" / "data" / "baseline-v1.json"

FLAGS = {
    "": "-V --version -h --help",
    "check": """
        --select --ignore --exclude --force-exclude --start-method --fix --no-fix --unsafe-fixes --diff
        --output-format --baseline --update-baseline --statistics --exit-zero --no-cache --config
        --stdin-filename --verify --python --device --timeout --budget --ranks --later-loaders -h --help
    """,
    "explain": "--help",
    "loaders": "--output-format --python --exclude --no-cache --config -h --help",
    "profile": """
        -m --python --start-method --device --timeout --budget --full --later-loaders --output-format --config
        --ranks --workers -h --help
    """,
    "server": "-h --help",
    "verify": """
        -m --python --start-method --device --timeout --budget --full --later-loaders --output-format --config
        --ranks -h --help
    """,
}
FLAG_PAGES = {
    "": "settings",
    "check": "settings",
    "loaders": "loaders",
    "profile": "profiling",
    "verify": "verifying",
}
SETTINGS = """
    select ignore per-file-ignores exclude force-exclude start-methods libraries output-format statistics
    exit-zero fix unsafe-fixes no-cache baseline python read-packages
"""
FORMATS = "full concise json sarif github gitlab lsp"
# From a place in the library tables to its keys.
LIBRARY_KEYS = {
    "": "aliases calls members loaders datasets wrappers handles reopening spellings stages traits"
    " generators devices threads fork-unsafe samplers drivers divisions ranks",
    "loaders.x": "like parameters defaults ignores builds iterates options"
    " configured also also-if tolerates renames threads worker-init overwrites sends chains"
    " applies typical",
    "datasets.x": "like parameters iterable shards subsets hooks idle copies adds replaces sets"
    " makes composes caches whole yields splits split-hooks stages stage-hooks"
    " appends extends repeats remedy rank-splitter whole-on-ranks samples test-samples",
    "samplers.x": "like parameters order",
    "drivers.x": "like name splits keeps-samplers switches sets-epoch agrees-on seeded-by ranks epochs"
    " sampler-hook",
    "divisions.x": "like parameters data seed generator splits needs unless-off by-epoch rank world-size",
    "wrappers.x": "parameters hooks",
    "handles.x": """
        name calls fork race stale stale-once-read pickle wraps when parts plain loads exclusive fragile state
        takes-contents
    """,
    "stages.x": "loaders datamodule before-epoch after-epoch",
    "generators.x": "classes attributes shared reseeds composers chance always by-default since replaced-by"
    " remedy seeded-by applies ranges",
    "devices.x": "like parameters arguments gpu-names cpu-if",
    "handles.x.when": "argument position equals suffix contains-any is-set",
}
ROLES = """
    add-import-folder add-option asks-for-cuda bare-base boolean chain change-reducers collection
    command-option configured-main converts-to-tensor copy counter cpu-tensor current-process data-frame
    dataclass deep-copy default-dict descriptor device dict drains draw-global enumerate environment-variable
    evaluate exits extreme false field first-argument fork-ranks fresh-seed get-attribute get-context
    get-start-method gpu-device gpu-tensor has-attribute holds-function ignored import-module instantiate
    integer is-callable is-instance is-subclass keeps-options last-argument launches length load load-config
    loads-dataset locate map memoize merge-configs mock module named-tuple namespace new-tensor next
    numpy-state object option-parser override-config-node parent-folder parent-process parse-config
    parse-options partial passes-through path pickling-code pickling-data plain pool-call process process-id
    process-lock process-pool processor-count progress-bar random-generator range read-text record-base
    register-reducer runs-main runs-stage same-items save saves-arguments seed-global seeds-itself
    set-attribute set-default-device set-option-defaults set-preload set-start-method shared-object some-items
    spawn-ranks splits-dataset standard-stream starts-cuda starts-process string super tensor-operation true
    type unknown-number variables worker-info working-folder wraps wraps-module zip
"""
GROUPS = """
    closes fork-strategies loader-hooks module-calls module-casts module-modes path-only reads-random-state
    reseeds same-text setup-hooks shuffles spawn-strategies tensor-operations tensor-to-host tensor-views
"""
RULES = {
    "DSL001": "unreadable-source",
    "DSL002": "unused-suppression",
    "DSL101": "cuda-in-dataset",
    "DSL102": "cuda-in-worker",
    "DSL103": "cuda-default-device",
    "DSL104": "pin-memory-on-cuda",
    "DSL105": "unshareable-device",
    "DSL201": "shared-handle",
    "DSL202": "handle-opened-early",
    "DSL203": "thread-before-fork",
    "DSL204": "fork-unsafe-library",
    "DSL301": "missing-main-guard",
    "DSL302": "notebook-definition",
    "DSL303": "main-only-global",
    "DSL304": "start-method-misuse",
    "DSL305": "process-in-worker",
    "DSL306": "option-needs-workers",
    "DSL401": "patched-pickler",
    "DSL402": "unpicklable-callable",
    "DSL403": "unpicklable-state",
    "DSL501": "unsharded-iterable",
    "DSL502": "duplicated-rng",
    "DSL503": "lost-worker-state",
    "DSL504": "stale-worker-state",
    "DSL505": "sample-mutated-in-place",
    "DSL506": "shared-subset-transform",
    "DSL601": "copy-on-read",
    "DSL602": "cycled-loader",
    "DSL603": "loader-restarted",
    "DSL604": "kept-batches",
    "DSL701": "unsharded-ranks",
    "DSL702": "missing-set-epoch",
    "DSL703": "double-sharding",
    "DSL704": "rank-dependent-split",
}
PLACE = "filename cell location end_location"
FINDING = f"code name severity message detail help start_methods related fix {PLACE}"
FRAME = "filename cell row function code"
UNGUARDED = "from torch.utils.data import DataLoader\n{}\nlist(DataLoader([1], num_workers=2))  {}\n"


def assert_names(found, expected):
    assert sorted(found) == sorted(expected.split())


def missing_from(page, names, pattern):
    text = (ROOT / page).read_text(encoding="utf-8")
    return [name for name in names if not re.search(pattern.format(re.escape(name)), text)]


def test_commands(project):
    listed = project.run("--help").stdout.partition("Commands:")[2]
    assert_names(re.findall(r"^  (\w+)", listed, re.MULTILINE), "check explain loaders profile server verify")


@pytest.mark.parametrize("command", FLAGS)
def test_flags(project, command):
    options = project.run(*command.split(), "--help").stdout.partition("Options:")[2]
    declared = re.findall(r"^  (-[\w-]+)(?:(?:, | / )(-[\w-]+))?", options, re.MULTILINE)
    assert_names([flag for pair in declared for flag in pair if flag], FLAGS[command])


def test_server_accepts_the_flag_that_editors_pass(project):
    assert project.run("server", "--stdio", "--help").returncode == 0


@pytest.mark.parametrize("command", FLAG_PAGES)
def test_docs_name_each_flag(command):
    flags = [flag for flag in FLAGS[command].split() if flag not in ("-h", "--help", "-V")]
    assert missing_from(f"docs/{FLAG_PAGES[command]}.md", flags, r"[` ]{}[` ]") == []


def test_settings(project):
    error = project.write({"dslint.toml": "zzz = 1"}).run().stderr
    assert_names(error.partition("the settings are ")[2].strip().split(", "), SETTINGS)
    assert missing_from("docs/settings.md", SETTINGS.split(), r"\| `{}` \|") == []


@pytest.mark.parametrize(
    ("arguments", "choices"),
    [
        ("check --output-format", FORMATS),
        ("check --start-method", "fork forkserver spawn"),
        ("loaders --output-format", "table json"),
        ("verify --output-format", "full json"),
        ("verify --device", "auto cuda simulated cpu"),
    ],
)
def test_choices(project, arguments, choices):
    error = project.run(*arguments.split(), "zzz").stderr
    assert_names(re.findall(r"\w+", re.split("choose from|is not one of", error)[1]), choices)


@pytest.mark.parametrize("place", LIBRARY_KEYS)
def test_library_keys(place):
    table = {"zzz": 1}
    for key in reversed(place.split(".") if place else []):
        table = {key: table, "name": "a thing"} if key == "when" else {key: table}
    with pytest.raises(ValueError, match="expected one of") as refusal:
        libraries.validate(table)
    assert_names(str(refusal.value).partition("expected one of ")[2].split(", "), LIBRARY_KEYS[place])
    assert missing_from("docs/libraries.md", LIBRARY_KEYS[place].split(), r"`{}[` ]") == []


@pytest.mark.parametrize(
    ("section", "names"), [("calls", ROLES), ("members", GROUPS)], ids=["calls", "members"]
)
def test_library_roles_and_groups(section, names):
    shipped = {key for table in libraries.shipped_tables().values() for key in table.get(section, {})}
    assert set(names.split()) - shipped == set()


def test_rules(project):
    lines = project.run("explain").stdout.splitlines()
    listed = dict(line.split()[:2] for line in lines)
    # A new rule need not be pinned until it is released.
    assert {code: listed.get(code) for code in RULES} == RULES
    assert {line.split()[0] for line in lines if "off by default" in line} & RULES.keys() == {"DSL601"}
    assert missing_from("README.md", [f"[{name}](rules/{name}.md)" for name in listed.values()], "{}") == []


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("other.py", 0),
        ("", 1),
        ("--exit-zero", 0),
        ("--diff --unsafe-fixes", 1),
        ("missing.py", 2),
        ("--zzz", 2),
        ("loaders", 0),
        ("explain zzz", 2),
        ("verify missing.py", 2),
    ],
)
def test_exit_status(split_fault, arguments, status):
    assert split_fault.run(*arguments.split()).returncode == status


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and pipes")
@pytest.mark.parametrize("status", [130, 141])
def test_exit_status_after_ctrl_c_or_a_closed_pipe(project, status):
    pipe = subprocess.PIPE
    with subprocess.Popen([project.command, "explain", "-"], stdin=pipe, stdout=pipe, bufsize=0) as process:
        process.stdin.write(b"DSL201".ljust(2**20))  # More than a pipe holds, so dslint is reading by now.
        if status == 130:
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
        process.stdin.close()
        assert process.wait(timeout=60) == status


def test_json_of_findings(split_fault):
    [finding] = split_fault.findings()
    assert_names(finding, FINDING)
    assert_names(finding["related"][0], f"message {PLACE}")
    assert_names(finding["fix"], "message applicability edits")
    assert_names(finding["fix"]["edits"][0], f"content new_cell {PLACE}")
    assert finding["location"] == {"row": 5, "column": 21}
    assert finding["end_location"] == {"row": 5, "column": 41}
    assert (finding["severity"], finding["start_methods"]) == ("error", ["forkserver", "spawn"])


def test_json_of_statistics(split_fault):
    assert split_fault.findings("--statistics") == [{"code": "DSL201", "name": "shared-handle", "count": 1}]


def test_json_of_loaders(split_fault):
    assert json.loads(split_fault.run("loaders", "--output-format", "json").stdout) == [
        {
            "filename": "train.py",
            "cell": None,
            "location": {"row": 5, "column": 18},
            "reached": True,
            "datasets": ["Scans"],
            "workers": [2],
            "selected_start_methods": [],
            "not_seen": None,
            "start_methods": {
                "fork": {"verdict": "safe", "codes": []},
                "forkserver": {"verdict": "unsafe", "codes": ["DSL201"]},
                "spawn": {"verdict": "unsafe", "codes": ["DSL201"]},
            },
        }
    ]


def test_json_of_verify(project):
    script = """
        from torch.utils.data import DataLoader
        if __name__ == "__main__":
            list(DataLoader([1, 2], num_workers=2, collate_fn=lambda batch: batch))
        """
    arguments = [
        "verify",
        "train.py",
        "--start-method",
        "spawn",
        "--device",
        "cpu",
        "--output-format",
        "json",
    ]
    result = project.write({"train.py": script}).run(*arguments)
    report = json.loads(result.stdout)
    assert_names(
        report, "target status torch device gpu ranks loaders unreached findings problems written notes"
    )
    [loader], [finding] = report["loaders"], report["findings"]
    assert_names(loader, "dataset workers frames trials")
    assert_names(loader["frames"][0], FRAME)
    assert_names(finding, f"{FINDING} verdict reason")
    [trial] = loader["trials"]
    assert_names(trial, "start_method result reason simulated notes faults coverage shares unchecked frames")
    assert_names(trial["faults"][0], "kind message path advisory predicted_by frames stacks help")
    assert (result.returncode, trial["result"], finding["verdict"]) == (1, "failed", "confirmed")


def test_json_of_a_hang_and_of_a_run_that_proved_nothing():
    """Built by hand, since a real hang takes a timeout to show."""
    hang = results.Fault("hang", "", stacks=(results.Stack("worker 0", ()),))
    loader = results.Loader("Scans", 2, (), (results.Trial("fork", "failed", (hang,)),))
    report = data.report_data(results.VerificationReport("train.py", (loader,), (results.Problem(""),)))
    assert_names(report["loaders"][0]["trials"][0]["faults"][0]["stacks"][0], "process frames")
    assert_names(report["problems"][0], "message frames output")


def test_json_of_ranks():
    trial = results.Trial("fork", "passed", shares=results.Shares((4, 4), (1, 1), 8, whole=True))
    ranks = results.Ranks(2, "torchrun", "gloo", replaced_nccl=True)
    loaders = (results.Loader("Scans", 2, (), (trial,)),)
    report = data.report_data(results.VerificationReport("train.py", loaders, ranks=ranks))
    assert_names(report["ranks"], "count launcher backend replaced_nccl")
    assert_names(report["loaders"][0]["trials"][0]["shares"], "samples batches distinct whole")


def test_python_names():
    names = """
        check verify_dataset Diagnostic Location Related Fix Edit VerificationReport DslintError
        IncompleteAnalysisWarning profile_dataset ProfileReport
    """
    assert_names(dslint.__all__, names)
    assert [getattr(dslint, name).__name__ for name in names.split()] == names.split()
    assert missing_from("docs/output.md", names.split(), r"`{}[`(]") == []
    assert issubclass(dslint.DslintError, Exception)
    assert issubclass(dslint.IncompleteAnalysisWarning, UserWarning)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("check", "(paths='.', *, select=None, ignore=None, start_methods=None, config=None, cache=True)"),
        (
            "verify_dataset",
            (
                "(dataset_or_loader, *, start_methods=None, device='auto', timeout=60.0, "
                "budget=10.0, full=False)"
            ),
        ),
        (
            "profile_dataset",
            (
                "(dataset_or_loader, *, workers=None, start_methods=None, device='auto', timeout=60.0, "
                "budget=60.0, full=False, progress=None)"
            ),
        ),
        ("Location", "(path, cell, row, column, end_row, end_column)"),
        ("Related", "(location, message)"),
        ("Fix", "(message, is_safe, edits)"),
        ("Edit", "(location, text, new_cell=False)"),
        (
            "Diagnostic",
            (
                "(code, name, severity, message, location, help, label='', detail='', "
                "start_methods=('fork', 'forkserver', 'spawn'), related=(), fix=None)"
            ),
        ),
    ],
)
def test_python_signatures(name, expected):
    value = getattr(dslint, name)
    parameters = inspect.signature(value).parameters
    assert str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters.values()])) == expected
    if name[0].isupper():
        assert value._fields == tuple(parameters)


def test_ipython_extension():
    assert callable(dslint.load_ipython_extension)
    assert missing_from("docs/notebooks.md", ["", " verify NAME", " profile NAME"], "`%dslint{}`") == []


def test_python_verification_report():
    assert_names(
        [name for name in dir(dslint.VerificationReport("x")) if not name.startswith("_")],
        "target loaders problems torch device gpu interrupted verdicts unreached faults status ok"
        " written notes ranks raise_for_faults",
    )


@pytest.mark.parametrize(
    ("above", "beside", "codes"),
    [
        ("", "", ["DSL301"]),
        ("", "# dslint: ignore[missing-main-guard]", []),
        ("", "# dslint: ignore[DSL301] a reason", []),
        ("# dslint: ignore[DSL301]", "", []),
        ("# dslint: ignore-file[missing-main-guard]\nx = 1", "", []),
        ("", "# noqa: E501, DSL301", []),
        ("", "# noqa", ["DSL301"]),
        ("", "# dslint: ignore[DSL201, DSL301]", ["DSL002"]),
    ],
)
def test_suppression_comments(project, above, beside, codes):
    project.write({"train.py": UNGUARDED.format(above, beside)})
    assert [finding.code for finding in dslint.check([project.root], cache=False)] == codes


def test_stored_baseline_still_hides_its_finding(split_fault):
    split_fault.write({"old.json": BASELINE.read_bytes()})
    assert split_fault.codes() == ["DSL201"]
    assert split_fault.codes("--baseline", "old.json") == []


def test_new_baseline_has_the_stored_format(split_fault):
    split_fault.run("--baseline", "new.json", "--update-baseline")
    new, stored = (json.loads(path.read_bytes()) for path in (split_fault.root / "new.json", BASELINE))
    stored["findings"][0]["message"] = new["findings"][0]["message"]  # Messages may be reworded.
    assert new == {**stored, "analysis": 2}


def test_json_of_profile():
    from dslint.profile import data as profile_data
    from dslint.profile import results as found

    spread, frame = found.Spread(2, 1, 3), results.Frame("a.py", None, 1)
    timing = found.Timing(0, False, 3, spread, spread, spread, found.Memory(1, 0, 1))
    parts = (
        (timing,),
        (found.Failure(1, False, "crash", "why", (frame,)),),
        (found.SlowLine(frame, 1, 1, True),),
        found.Advice({"num_workers": 2}, 2),
        (found.Refusal(4, False, "why"),),
    )
    profile = found.LoaderProfile("Data", (frame,), 0, False, "fork", *parts)
    report = json.loads(json.dumps(profile_data.report_data(found.ProfileReport("a.py", 2, (profile,)))))
    (loader,) = report["loaders"]
    pinned = [
        (report, "target status cores torch seconds loaders problems written notes"),
        (
            loader,
            (
                "dataset frames workers persistent start_method timings failures lines advice refusals notes "
                "conclusion"
            ),
        ),
        (
            loader["timings"][0],
            "workers persistent rounds samples_per_second start_up_seconds epoch_seconds memory",
        ),
        (loader["timings"][0]["samples_per_second"], "median low high"),
        (loader["timings"][0]["memory"], "total growth samples"),
        (loader["failures"][0], "workers persistent kind message frames"),
        (loader["lines"][0], "frame share computing activity is_own"),
        (loader["advice"], "arguments code speedup"),
        (loader["refusals"][0], "workers persistent reason help is_fault"),
    ]
    for fields, names in pinned:
        assert_names(fields, names)
        assert missing_from("docs/profiling.md", names.split(), "`{}`") == []
