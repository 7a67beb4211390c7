"""Inputs that have defaults: command-line options and environment variables."""

from __future__ import annotations

from dslint.analysis.core.values import (
    FALSE,
    FROM_UNSEEN,
    NONE,
    TRUE,
    Const,
    External,
    Hidden,
    Instance,
    Mapping,
    Sequence,
    Unknown,
    Value,
    number,
    option,
    text_of,
)
from dslint.analysis.models.roles import Call, Role

_OPTIONS = Hidden()


def _options_of(parser: Value) -> Mapping:
    if not isinstance(parser, Instance):
        return Mapping()
    known = parser.slots.get(_OPTIONS)
    if not isinstance(known, Mapping):
        known = parser.slots[_OPTIONS] = Mapping(exact=False, is_namespace=True)
        known.born = parser.born
    return known


def _parser(call: Call) -> Value:
    parser = Instance(call.vm.externals.named(call.name), call.span)
    if parents := call.arguments.named.get("parents"):
        for parent in call.vm.containers.iterate(parents, call.span).items:
            call.vm.mappings.update(_options_of(parser), _options_of(parent), call.span)
    return parser


def option_name(flags: list[Value]) -> str | None:
    names = [name for flag in flags if (name := text_of(flag))]
    chosen = next((name for name in names if name.startswith("--")), names[0] if names else None)
    return chosen and chosen.lstrip("-").replace("-", "_")


def _add_option(call: Call) -> Value:
    named = call.arguments.named
    name = text_of(named.get("dest")) or option_name(call.arguments.positional[1:])
    implied = {"store_true": FALSE, "store_false": TRUE}.get(text_of(named.get("action")) or "", NONE)
    default = named.get("default", implied)
    kind = named.get("type")
    is_integer = isinstance(kind, External) and kind.name == "builtins.int"
    if is_integer and (text := text_of(default)) and text.isdecimal() and len(text) < 10:
        default = Const(int(text))
    value = Unknown(FROM_UNSEEN) if isinstance(default, Sequence) else option(default)
    if is_integer and isinstance(value, Unknown) and default is not NONE:
        value.is_number = True
    if name:
        call.vm.mappings.put(_options_of(call.argument(0)), Const(name), value, call.span)
    return Unknown()


def _set_defaults(call: Call) -> Value:
    for name, value in call.arguments.named.items():
        call.vm.mappings.put(_options_of(call.argument(0)), Const(name), option(value), call.span)
    return NONE


def _parse_options(call: Call) -> Value:
    namespace = call.vm.mappings.copy(_options_of(call.argument(0)), call.span)
    return Sequence("tuple", [namespace, Unknown()]) if "known" in call.name else namespace


def _processor_count(call: Call) -> Value:
    result = number(FROM_UNSEEN)
    result.default = Const(8 if "cpu" in call.name else 1)
    result.is_guess = result.is_positive = True
    return result


ROLES: dict[str, Role] = {
    "option-parser": _parser,
    "add-option": _add_option,
    "set-option-defaults": _set_defaults,
    "parse-options": _parse_options,
    "environment-variable": lambda call: option(call.arguments.get(1, "default") or NONE),
    "processor-count": _processor_count,
    "unknown-number": lambda _: number(FROM_UNSEEN),
}
