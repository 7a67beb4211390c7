"""Check that fixing a project ends in one run, and leaves code that parses."""

from dslint.fix.apply.converge import mend
from dslint.fix.apply.files import replace_file
from dslint.project.workspace import plan
from dslint.settings.config import Overrides

from .programs import Program


def fix(root):
    """Do what `--fix --unsafe-fixes` does, and return the paths that changed."""
    ((project, settings, _),) = plan([str(root)], Overrides(options={"no-cache": True}), {})
    changes = mend(project, settings, True, {}).changes
    for change in changes:
        assert replace_file(*change) is None
    return [change.path for change in changes]


def faults_of_fixing(root):
    """Fix a project twice. Returns whether that changed it, and a line for each thing that went wrong."""

    def unparsed():
        program = Program.read(root)
        return [path for path in program.other_files if path.endswith(".py")], len(program.pieces)

    broken, pieces = unparsed()
    if not fix(root):
        return False, []
    now_broken, now_pieces = unparsed()
    faults = ["the fixed code does not parse"] if now_broken != broken or now_pieces < pieces else []
    return True, faults + [f"a second run changed {path}" for path in fix(root)]
