"""Wire the pipeline: sources, analysis, checks, and one finding for each fault."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from dslint.engine.deep_stack import run_with_deep_stack
from dslint.engine.results import Analysis, LoaderSite

if TYPE_CHECKING:
    from dslint.engine.memory import Memory
    from dslint.settings.config import Settings
    from dslint.source.project import Project

__all__ = ["Analysis", "LoaderSite", "analyse"]


def analyse(project: Project, settings: Settings, memory: Memory | None = None) -> Analysis:
    """Analyse a whole project. With a `memory` of earlier calls, only what changed is worked out again."""
    from dslint.engine import snapshot

    began = time.time_ns()
    is_all_on_disk = memory is None and not project.buffers
    if is_all_on_disk and (known := snapshot.recall(project, settings, began)):
        return known

    from dslint.engine.memory import Memory
    from dslint.engine.waves import analyse_project

    kept = memory or Memory(settings.cache_dir)
    # A caller that keeps its memory wants the parsed files in this process, not in copies of it.
    analysis = run_with_deep_stack(lambda: analyse_project(project, settings, kept, may_fork=memory is None))
    if is_all_on_disk and settings.cache_dir:
        snapshot.keep(project, settings, analysis, began, kept.inputs(project), kept.listings)
    return analysis
