"""pandas, whose columns may hold Python objects."""

from __future__ import annotations

from dslint.analysis.core.values import External, Objects, Value, text_of
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib import builtins


def _data_frame(call: Call) -> Value:
    result = builtins.ROLES["plain"](call)
    given = call.arguments.named.get("dtype")
    dtype = given.name.removeprefix("builtins.") if isinstance(given, External) else text_of(given)
    return Objects("DataFrame", result.taint) if dtype in ("object", "str") else result


ROLES: dict[str, Role] = {"data-frame": _data_frame}
