"""Prove that a loader's option matters only through the error that it causes."""

from __future__ import annotations

import libcst as cst

from dslint.fix.context import Context
from dslint.fix.cst.shapes import dotted
from dslint.fix.proofs.flow import Flow, Use, is_called, member
from dslint.fix.proofs.variables import Spot, attribute_reads, is_target, text_value
from dslint.fix.refusal import require

_WRAPPERS = ("progress-bar", "copy", "deep-copy", "first-argument", "last-argument")
_ITERATORS = ("same-items", "some-items", "enumerate", "zip", "map", "chain")
_READERS = ("collection", "next", "drains", "ignored", "is-instance", "type", "has-attribute")


class LoaderUses(Flow):
    """Follows a loader, and the iterators that are made of it."""

    def __init__(self, context: Context, call: Spot) -> None:
        super().__init__(context)
        self._call = call
        self.iterators: list[Spot] = []
        self.uses = [use.spot for use in self.ends(Use(call))]

    def step(self, use: Use) -> list[Use] | None:
        receiver = self.receiver(use.spot)
        role = self.context.libraries.calls.get(receiver.name) if receiver else None
        if receiver and not use.keys and role in (*_WRAPPERS, *_ITERATORS):
            self.iterators.append(use.spot)
            return [Use(use.spot.at(receiver.call))]
        return super().step(use)

    def require_unread(self, option: str) -> None:
        for spot in self.uses:
            name, receiver = member(spot), self.receiver(spot)
            role = self.context.libraries.calls.get(receiver.name) if receiver else None
            if receiver and role in ("get-attribute", "set-attribute") and len(receiver.call.args) > 1:
                name = text_value(receiver.call.args[1].value) or option
            is_read = name in (option, "__dict__") or role == "variables"
            require(not is_read, f"{spot.line} may read `{option}` back from the loader")
            is_set = name == "num_workers" and (is_target(spot.up) or role == "set-attribute")
            require(not is_set, f"{spot.line} gives the loader workers later")
        if lost := self.lost() or self._exposed():
            for spot in attribute_reads(self.context, option):
                require(
                    is_called(spot) or self._is_setting(spot),
                    f"the loader is handed on at {lost.line}, and {spot.line} may read its `{option}` back",
                )

    def lost(self) -> Spot | None:
        """A place where the loader goes to code that is not followed."""
        for spot in self.uses:
            if receiver := self.receiver(spot):
                if self.context.libraries.calls.get(receiver.name) not in (*_READERS, "get-attribute"):
                    return spot
            elif not isinstance(spot.parent, cst.For | cst.CompFor | cst.Attribute | cst.From):
                return spot
        return None

    def _exposed(self) -> Spot | None:
        """A place where the loader is stored, if the project reaches things without naming them."""
        kept = (spot for spot, _ in self.stores if isinstance(spot.node, cst.Attribute))
        if self.context.search(r"\b(globals|locals)\("):
            return next((spot for spot, _ in self.stores), None)
        return next(kept, None) if self.context.search(r"\b(vars|getattr|getmembers)\(|__dict__") else None

    def _is_setting(self, read: Spot) -> bool:
        """Whether it is read from `self`, or from what this loader's own arguments are read from."""
        owners = {
            dotted(spot.node.value) for spot in self._call.inside() if isinstance(spot.node, cst.Attribute)
        }
        owner = dotted(read.node.value) if isinstance(read.node, cst.Attribute) else None
        return owner is not None and owner in {*owners, "self"}
