"""Find a process's random generators, read their states, and seed them so that a reading can be repeated."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import random
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from . import hooks

_settled: list[Any] = []
_entropy: list[Any] = []
_plain_seed = random.Random.seed


def seed_of(value: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(value).encode()).digest()[:4], "big")


def control_entropy(seed: int) -> None:
    """Make generators that are given no seed, such as `default_rng()`, take theirs from this one."""
    source = random.Random(seed)
    draw = source.getrandbits
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].bit_generator.randbits = draw
    _entropy[:] = [draw]
    vars(random)["_urandom"] = source.randbytes  # for `SystemRandom`
    _set_seeding(_seed_from_entropy)


def _set_seeding(method: Any) -> None:
    type.__setattr__(random.Random, "seed", method)
    vars(random)["seed"] = vars(random)["_inst"].seed


def _seed_from_entropy(generator: random.Random, a: Any = None, version: int = 2) -> None:
    is_temporary_name = sys._getframe(1).f_back and sys._getframe(2).f_globals.get("__name__") == "tempfile"
    _plain_seed(generator, _entropy[0](128) if a is None and not is_temporary_name else a, version)


def generators(held: Iterable[Any] = ()) -> list[Any]:
    """Every generator on the CPU in this process: a dataset may keep one anywhere."""
    kinds: set[type] = {random.Random}
    found = [vars(random)["_inst"], torch.default_generator, *_settled]
    if "numpy.random" in sys.modules:
        kinds |= {sys.modules["numpy.random"].Generator, sys.modules["numpy.random"].RandomState}
        found.append(sys.modules["numpy.random"].mtrand._rand)
    objects = [*hooks.made_before_torch, *held, *gc.get_objects()]
    found += [item for item in objects if type(item) in kinds]
    # The collector does not track torch's generators, only what refers to them.
    found += [item for item in gc.get_referents(*objects) if type(item) is torch.Generator]
    objects.clear()  # It holds itself and `found`, which each later search would add to its own.
    names = getattr(sys.modules.get("tempfile"), "_name_sequence", None)
    own = (getattr(names, "_rng", None), *(draw.__self__ for draw in _entropy))
    return [
        generator
        for generator in {id(generator): generator for generator in found}.values()
        if (type(generator) is not torch.Generator or generator.device.type == "cpu")
        and not any(generator is other for other in own)
    ]


def settle() -> None:
    """Search the heap once, so that each forked process has only its new objects to search."""
    _settled[:] = generators()
    gc.freeze()


@contextlib.contextmanager
def settled() -> Iterator[None]:
    """`settle` for a while, in a process that lives on. Each reading would otherwise search all of torch."""
    settle()
    try:
        yield
    finally:
        gc.unfreeze()
        _settled.clear()


def name_of(generator: Any) -> str:
    numpy = sys.modules.get("numpy.random")
    if generator is torch.default_generator:
        return "torch's global generator"
    if generator is vars(random)["_inst"]:
        return "Python's global `random` generator"
    if numpy and generator is numpy.mtrand._rand:
        return "NumPy's global generator"
    return f"a `{type(generator).__module__.partition('.')[0]}` {type(generator).__name__}"


def _get_state(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return generator.get_state()
    if isinstance(generator, random.Random):
        return generator.getstate()
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    return generator.bit_generator.state


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


def state_of(generator: Any) -> int:
    state = _get_state(generator)
    if isinstance(state, dict):  # NumPy's, with arrays that `repr` would shorten
        state = [part.tolist() if hasattr(part, "tolist") else part for part in state["state"].values()]
    text = repr(state.tolist() if isinstance(state, torch.Tensor) else state)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")


def first_seed(generator: Any) -> str | None:
    """What it was made from, where it remembers that."""
    if isinstance(generator, torch.Generator):
        return str(generator.initial_seed())
    sequence = getattr(getattr(generator, "bit_generator", None), "_seed_seq", None)
    return repr(sequence) if sequence else None


@contextlib.contextmanager
def restored() -> Iterator[None]:
    states = [(generator, _get_state(generator)) for generator in generators()]
    numpy = sys.modules.get("numpy.random.bit_generator")
    sources = numpy and numpy.randbits, vars(random)["_urandom"]
    try:
        yield
    finally:
        for generator, state in states:
            _set_state(generator, state)
        if numpy:
            vars(numpy)["randbits"] = sources[0]
        vars(random)["_urandom"] = sources[1]
        _set_seeding(_plain_seed)


def seed_one(generator: Any, seed: int) -> None:
    if isinstance(generator, torch.Generator):
        generator.manual_seed(seed)
    elif hasattr(generator, "seed"):
        generator.seed(seed)
    else:
        generator.bit_generator.state = type(generator.bit_generator)(seed).state


def reseed(known: list[Any], seed: int) -> None:
    for generator in known:
        with contextlib.suppress(TypeError):  # a `RandomState` on another bit generator takes no seed
            seed_one(generator, seed)
    control_entropy(seed)
