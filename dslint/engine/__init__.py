"""Wire the pipeline: sources, analysis, checks, and one finding for each fault."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dslint.engine.results import Analysis, LoaderSite
from dslint.engine.room import with_room

if TYPE_CHECKING:
    from dslint.config import Settings
    from dslint.engine.memory import Memory
    from dslint.source.project import Project

__all__ = ["Analysis", "LoaderSite", "analyse"]


def analyse(
    project: Project, settings: Settings, memory: Memory | None = None, *, list_calls: bool = False
) -> Analysis:
    """Analyse a whole project. With a `memory` of earlier calls, only what changed is worked out again."""
    from dslint.engine.memory import Memory
    from dslint.engine.waves import analyse_project

    return with_room(
        lambda: analyse_project(
            project, settings, memory or Memory(settings.cache_dir), list_calls=list_calls
        )
    )
