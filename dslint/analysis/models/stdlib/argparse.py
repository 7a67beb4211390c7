"""argparse: what each option is by default, under each subcommand, and in an explicit list of arguments."""

from __future__ import annotations

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import choose, possibilities
from dslint.analysis.core.values import (
    ALWAYS,
    FALSE,
    FROM_UNSEEN,
    MISSING,
    NONE,
    TRUE,
    Const,
    External,
    Guard,
    Hidden,
    Instance,
    Mapping,
    Sequence,
    Unknown,
    Value,
    option,
    text_of,
)
from dslint.analysis.models.roles import Call, Role
from dslint.analysis.models.stdlib.options import option_name

_GRAMMAR = Hidden()
_SWITCHES = {"store_true": TRUE, "store_false": FALSE}


class _Grammar(Value):
    def __init__(self, born: int) -> None:
        self.options = Mapping(exact=False, is_namespace=True)
        self.options.born = born
        self.flags: dict[str, tuple[str, dict[str, Value]]] = {}
        """For each flag, its option's name and the keywords that declared it."""
        self.preset: set[str] = set()
        """The options that only `set_defaults` has named."""
        self.command_name: str | None = None
        self.commands: dict[str, _Grammar] = {}


def _grammar(parser: Value) -> _Grammar:
    if not isinstance(parser, Instance):
        return _Grammar(0)
    known = parser.slots.get(_GRAMMAR)
    if not isinstance(known, _Grammar):
        known = parser.slots[_GRAMMAR] = _Grammar(parser.born)
    return known


def _parser(call: Call) -> Value:
    parser = Instance(call.vm.externals.named("argparse.ArgumentParser"), call.span)
    own = _grammar(parser)
    if parents := call.arguments.named.get("parents"):
        for parent in map(_grammar, call.vm.containers.iterate(parents, call.span).items):
            call.vm.mappings.update(own.options, parent.options, call.span)
            own.flags |= parent.flags
    return parser


def _add_commands(call: Call) -> Value:
    _grammar(call.argument(0)).command_name = text_of(call.arguments.named.get("dest"))
    return call.argument(0)


def _add_command(call: Call) -> Value:
    parser, commands = _parser(call), _grammar(call.argument(0)).commands
    commands[text_of(call.argument(1, "name")) or f"<{len(commands)}>"] = _grammar(parser)
    return parser


def _converted(call: Call, text: Value, declared: dict[str, Value]) -> Value:
    """argparse passes a string through `type`, even a default one."""
    kind, word = declared.get("type"), text_of(text)
    if kind is None or word is None:
        return text
    if isinstance(kind, External) and kind.name == "builtins.eval":
        return {"True": TRUE, "False": FALSE, "None": NONE}.get(word) or Unknown(FROM_UNSEEN)
    result = call.vm.calls.call(kind, Arguments(text), call.span)
    return text if result.pieces[0] and not isinstance(result, Const) else result  # a path keeps its spelling


def _add_option(call: Call) -> Value:
    grammar, named, flags = _grammar(call.argument(0)), call.arguments.named, call.arguments.positional[1:]
    name = text_of(named.get("dest")) or option_name(flags)
    if name is None:
        return Unknown()
    grammar.flags |= {flag: (name, named) for flag in map(text_of, flags) if flag}
    # Of two flags with one `dest`, the first decides the default.
    earlier = grammar.options.slots.get(name)
    is_suppressed = isinstance(earlier, External)
    if earlier and not is_suppressed and not (name in grammar.preset and "default" in named):
        return Unknown()
    grammar.preset.discard(name)
    switch = _SWITCHES.get(text_of(named.get("action")) or "")
    default = _converted(call, named.get("default", Const(not switch.value) if switch else NONE), named)
    is_required = call.vm.conditions.presumed(named.get("required")) if "required" in named else None
    is_given = bool(is_required and is_required.value) or (
        not any((text_of(flag) or "-").startswith("-") for flag in flags) and "nargs" not in named
    )
    is_open = isinstance(default, Sequence) or (is_given and default is NONE)
    value = Unknown(FROM_UNSEEN) if is_open else option(default)
    kind = named.get("type")
    if isinstance(kind, External) and kind.name == "builtins.int" and type(value) is Unknown:
        value.is_number = is_given or default is not NONE
    call.vm.mappings.put(grammar.options, Const(name), value, call.span)
    return Unknown()


def _set_defaults(call: Call) -> Value:
    grammar = _grammar(call.argument(0))
    for name, value in call.arguments.named.items():
        if name not in grammar.options.slots:
            grammar.preset.add(name)
        call.vm.mappings.put(grammar.options, Const(name), option(value), call.span)
    return NONE


def _given(call: Call, grammar: _Grammar, words: list[Value]) -> dict[str, Value]:
    """The options that a list of arguments sets."""
    found: dict[str, Value] = {}
    for word, following in zip(words, [*words[1:], Unknown(FROM_UNSEEN)], strict=False):
        flag, equals, attached = (text_of(word) or word.pieces[0] or "").partition("=")
        if flag in grammar.flags:
            name, declared = grammar.flags[flag]
            text = (
                following
                if not equals
                else Const(attached)
                if isinstance(word, Const)
                else Unknown(FROM_UNSEEN)
            )
            is_plain = "action" not in declared and "nargs" not in declared
            found[name] = _SWITCHES.get(text_of(declared.get("action")) or "") or (
                _converted(call, text, declared) if is_plain else Unknown(FROM_UNSEEN)
            )
    return found


def _namespace(call: Call, grammar: _Grammar, words: list[Value]) -> Mapping:
    vm, span = call.vm, call.span
    namespace = vm.mappings.copy(grammar.options, span)
    namespace.slots.update(_given(call, grammar, words).items())
    if not grammar.commands:
        return namespace
    named = next((word for word in words if isinstance(word, Const) and word.value in grammar.commands), None)
    command = Unknown(FROM_UNSEEN)
    for name in grammar.commands:
        command.answer(("==", name))  # so that each command's conditions exclude all the others
    parts: list[tuple[Guard, Mapping]] = [
        (ALWAYS if named else vm.conditions.equals(command, Const(name)), _namespace(call, inner, words))
        for name, inner in grammar.commands.items()
        if named is None or named.value == name
    ]
    for key in {key: None for _, part in parts for key in part.slots}:
        shared = namespace.slots.get(key, MISSING)
        namespace.slots[key] = choose([(guard, part.slots.get(key, shared)) for guard, part in parts])
    if grammar.command_name:
        namespace.slots[grammar.command_name] = named or command
    return namespace


def _parse_options(call: Call) -> Value:
    lists = possibilities(call.arguments.get(1, "args"))
    words = (
        call.vm.containers.elements(lists[0]).items
        if len(lists) == 1 and isinstance(lists[0], Sequence)
        else []
    )
    namespace = _namespace(call, _grammar(call.argument(0)), words)
    return Sequence("tuple", [namespace, Unknown()]) if "known" in call.name else namespace


ROLES: dict[str, Role] = {
    "option-parser": _parser,
    "add-option": _add_option,
    "add-commands": _add_commands,
    "add-command": _add_command,
    "set-option-defaults": _set_defaults,
    "parse-options": _parse_options,
}
