"""Seed every generator from a batch's indices, so that random augmentation is no mismatch."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import torch

from . import hooks


def seed_of(value: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(value).encode()).digest()[:4], "big")


def seed_globals(seed: int) -> None:
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if "numpy" in sys.modules:
        numpy = sys.modules["numpy"]
        numpy.random.seed(seed)
        numpy.random.bit_generator.randbits = random.Random(seed).getrandbits  # for `default_rng()`


def generators() -> list[Any]:
    """Every generator in this process: a dataset may keep one anywhere."""
    kinds: set[type] = {random.Random}
    found = [vars(random)["_inst"], torch.default_generator]
    if "numpy.random" in sys.modules:
        kinds |= {sys.modules["numpy.random"].Generator, sys.modules["numpy.random"].RandomState}
        found.append(sys.modules["numpy.random"].mtrand._rand)
    objects = [*hooks.made_before_torch, *gc.get_objects()]
    found += [item for item in objects if type(item) in kinds]
    # The collector does not track torch's generators, only what refers to them.
    found += [item for item in gc.get_referents(*objects) if type(item) is torch.Generator]
    return list({id(generator): generator for generator in found}.values())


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
    return (
        generator.get_state(legacy=False)
        if hasattr(generator, "get_state")
        else generator.bit_generator.state
    )


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, random.Random):
        generator.setstate(state)
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


def state_of(generator: Any) -> str:
    state = _get_state(generator)
    if isinstance(state, dict):  # NumPy's, with arrays that `repr` would shorten
        state = [str(getattr(part, "tolist", part.__repr__)()) for part in state["state"].values()]
    return hashlib.sha256(
        repr(state.tolist() if isinstance(state, torch.Tensor) else state).encode()
    ).hexdigest()[:16]


@contextlib.contextmanager
def restored() -> Iterator[None]:
    states = [(generator, _get_state(generator)) for generator in generators()]
    entropy = sys.modules.get("numpy.random.bit_generator")
    source = entropy and entropy.randbits
    try:
        yield
    finally:
        for generator, state in states:
            _set_state(generator, state)
        if entropy:
            vars(entropy)["randbits"] = source


def reseed(known: list[Any], seed: int) -> None:
    for generator in known:
        if isinstance(generator, torch.Generator):
            generator.manual_seed(seed)
        elif isinstance(generator, random.Random):
            generator.seed(seed)
        else:
            bits = getattr(generator, "bit_generator", None) or generator._bit_generator
            _set_state(generator, type(bits)(seed).state)
    seed_globals(seed)
