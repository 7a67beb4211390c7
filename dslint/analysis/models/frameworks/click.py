"""Options that decorators give to a command, as click's do."""

from __future__ import annotations

from dslint.analysis.core.arguments import Arguments, Native
from dslint.analysis.core.values import (
    FALSE,
    FROM_UNSEEN,
    NONE,
    Const,
    Function,
    Mapping,
    Unknown,
    Value,
    option,
    text_of,
)
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib.options import option_name
from dslint.diagnostic import Location

_HIDE_THE_DEFAULT = ("callback", "count", "flag_value", "multiple", "nargs", "prompt")


def _default(call: Call, *, is_switch: bool) -> Value:
    named = call.arguments.named
    if is_switch or "is_flag" in named:
        default = named.get("default", FALSE)
    else:
        is_required = "required" in named or call.name.endswith("argument")
        default = named.get("default", Unknown() if is_required else NONE)
    is_known = isinstance(default, Const) and not any(key in named for key in _HIDE_THE_DEFAULT)
    return option(default) if is_known else Unknown(FROM_UNSEEN)


def _command_option(call: Call) -> Value:
    flags = [flag for value in call.arguments.positional if (flag := text_of(value))]
    name = next((flag for flag in flags if flag.isidentifier()), None) or (
        option_name([Const(flag.partition("/")[0].strip().lower()) for flag in flags])
    )

    def decorate(arguments: Arguments, _: Location) -> Value:
        function = arguments.get(0) or Unknown()
        if name and isinstance(function, Function):
            # A `default_map` may come from a group, a callback or the call of the command.
            is_mapped = call.vm.program.mentions(function.module.path, "default_map")
            default = _default(call, is_switch=any("/" in flag for flag in flags))
            function.options[name] = Unknown(FROM_UNSEEN) if is_mapped else default
        return function

    return Native(decorate)


def _command(call: Call) -> Value:
    settings = call.arguments.named.get("context_settings")
    defaults = settings.slots.get("default_map") if isinstance(settings, Mapping) else None

    def decorate(arguments: Arguments, _: Location) -> Value:
        function = arguments.get(0) or Unknown()
        if isinstance(function, Function) and isinstance(defaults, Mapping):
            for name in function.options.keys() & defaults.slots.keys():
                function.options[name] = option(defaults.slots[name])
        return function

    is_bare = isinstance(call.arguments.get(0), Function)
    return call.argument(0) if is_bare else Native(decorate)


ROLES: dict[str, Role] = {"command": _command, "command-option": _command_option}
