"""Start a run on an object that lives in the caller's process."""

from __future__ import annotations

import json
import threading
from dataclasses import dataclass
from functools import partial

from dslint.runtime.keeper import Started, start_kept
from dslint.runtime.probe import device, live
from dslint.runtime.processes import Family
from dslint.runtime.programs import Launch

_END_PATIENCE = 10.0
"""torch takes five seconds to notice that a loader's workers were killed."""


@dataclass(frozen=True)
class Live:
    label: str
    subject: object
    path: None = None

    def start(self, launch: Launch) -> Started:
        arguments = (self.subject, str(launch.config), str(launch.site))
        if not device.forbids_fork(json.loads(launch.config.read_bytes())["device"]):
            return start_kept(partial(live.probe_as_child, *arguments), launch.abandon)
        family = Family(owns_new_children=True)
        thread = threading.Thread(target=live.probe_here, args=arguments, daemon=True)
        thread.start()

        def end() -> None:
            family.kill(spare_trackers=True)  # The caller shares them.
            thread.join(_END_PATIENCE)

        return Started(family, lambda: None if thread.is_alive() else 0, end)
