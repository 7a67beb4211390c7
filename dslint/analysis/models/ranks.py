"""What library calls have to do with ranks. `[ranks]` and `[divisions]` say it, beside a call's role."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from dslint.analysis.core.arguments import Arguments
from dslint.analysis.core.choices import is_simple, possibilities
from dslint.analysis.core.values import (
    FROM_ANY_RANK,
    FROM_LOCAL_RANK,
    FROM_RANK,
    FROM_RANK_GROUP,
    FROM_RANKS_DRAW,
    FROM_WORLD_SIZE,
    LABELS,
    NONE,
    OF_RANKS,
    TRUE,
    External,
    Instance,
    Member,
    Sequence,
    Unknown,
    Value,
    blurred,
    taint_of,
)
from dslint.analysis.domains.rank_seeds import UNKNOWN, Agreement
from dslint.analysis.domains.shares import labels_of, mark
from dslint.analysis.loading import chains
from dslint.analysis.loading.distributed.feeds import SHUFFLED_BY_EPOCH, Mark
from dslint.analysis.models.roles import Call
from dslint.diagnostic import Location
from dslint.libraries import DivisionKind

if TYPE_CHECKING:
    from dslint.analysis.interpreter import Interpreter


def of_function(call: Call, result: Value) -> Value:
    """The result of a call, with what is known of it for the ranks."""
    vm, tables = call.vm, call.vm.program.libraries
    if isinstance(result, Instance) and result.span is call.span and vm.datasets.is_dataset(result):
        result.taint |= blurred(call.taint) & OF_RANKS
    group = tables.ranks.get(call.name) or ""
    if vm.worker and group in ("collective", "barrier") and not call.name.startswith("?"):
        vm.worker.lose_track(call.span, "worker code waits for the other ranks, whose group it is no part of")
    if effect := _EFFECTS.get(group):
        effect(call, result)
    kind = tables.divisions.get(call.name)
    return result if kind is None else _divide(call, kind, result)


def of_method(vm: Interpreter, method: Member, arguments: Arguments, span: Location, result: Value) -> Value:
    tables, receiver = vm.program.libraries, method.receiver
    owners = ["?"]
    if isinstance(receiver, Instance):
        owners = [base.name for base in receiver.lineage if isinstance(base, External)]
        if isinstance(result, Instance) and result is not receiver and vm.datasets.is_dataset(result):
            result.taint |= blurred(taint_of(arguments.values())) & OF_RANKS
    for name in (f"{owner}.{method.name}" for owner in owners):
        if tables.ranks.get(name) or tables.divisions.get(name) is not None:
            return of_function(Call(vm, name, arguments.shifted([receiver]), span), result)
    return result


def _divide(call: Call, kind: DivisionKind, result: Value) -> Value:
    vm = call.vm
    given = dict(zip(kind.parameters, call.arguments.positional, strict=False)) | call.arguments.named
    data = given.get(kind.data)
    if result is data:  # the whole must not be taken for the part
        result = vm.state.each(
            result, lambda item: chains.copy(item) if isinstance(item, Instance) else Unknown(item.taint)
        )
    if kind.rank:
        rank, count = given.get(kind.rank, NONE), given.get(kind.world_size, NONE)
        is_rank = rank.taint & FROM_ANY_RANK
        vm.shares.take(
            result, vm.shares.share(call.span, data, rank, count.taint) if is_rank else FROM_RANKS_DRAW
        )
        return result
    if (kind.needs and kind.needs not in given) or vm.conditions.test(
        given.get(kind.unless_off, TRUE)
    ).yes is None:
        return result
    is_open = call.arguments.more_named and kind.seed not in given
    seed = given.get(kind.seed) or given.get("generator")
    agreement = UNKNOWN if is_open else vm.seeds.of_call(kind.generator, seed, call.span)
    label = vm.shares.shuffle(agreement, data, call.span)
    vm.shares.divided |= label & LABELS if kind.splits else 0
    for part in (result, *(result.slots.values() if isinstance(result, Sequence) else ())):
        mark(part, label)
    if kind.by_epoch and isinstance(result, Instance):
        result.slots[SHUFFLED_BY_EPOCH] = Mark(call.span)
    return result


def _gives(taint: int) -> Callable[[Call, Value], None]:
    def effect(call: Call, result: Value) -> None:
        call.vm.ranks.set_up()
        is_of_group = any(value is not NONE for value in call.arguments.values())
        mark(result, taint | (FROM_RANK_GROUP if is_of_group else 0))

    return effect


def _join_group(call: Call, _: Value) -> None:
    call.vm.ranks.joined_group(call.arguments.get(4, "rank"), call.arguments.get(3, "world_size"))


def _share_model(call: Call, _: Value) -> None:
    named = call.arguments.named
    call.vm.ranks.are_grouped |= any(named.get(name, NONE) is not NONE for name in ("process_group", "mpu"))
    call.vm.ranks.share_model(call.span)


def _set_up_model(call: Call, _: Value) -> None:
    if call.vm.drivers.has_ranks(call.argument(0)):
        call.vm.ranks.share_model(call.span)


def _group_ranks(call: Call, _: Value) -> None:
    call.vm.ranks.are_grouped = True


def _exchange(call: Call, result: Value) -> None:
    vm = call.vm
    vm.shares.agreed(call.taint)
    vm.seeds.exchange()
    # One rank may read the batches for all.
    vm.shares.are_taken_by_hand |= vm.loaders.is_feeding and (
        "scatter" in call.name or "broadcast" in call.name
    )
    for value in (call.argument(0), result):
        for item in (value, *(value.slots.values() if isinstance(value, Sequence) else ())):
            if not isinstance(item, Unknown) or not item.is_number:
                item.taint = blurred(item.taint)


def _seed_all(call: Call, _: Value) -> None:
    vm, given = call.vm, call.arguments
    offset = 1 if isinstance(given.get(0), Instance) else 0
    seed = given.get(offset, "seed")
    kind = vm.seeds.kind_of(seed)
    if vm.conditions.test(given.named.get("device_specific", NONE)).yes is not None:
        kind = "by-rank"
    # Without a seed, such a function finds one that the ranks may share.
    agreement = UNKNOWN if kind == "unseeded" and not vm.seeds.is_drawn(seed) else Agreement(kind, call.span)
    vm.seeds.set_all(agreement)
    vm.seeds.by_function[call.name] = agreement


def _count(call: Call, result: Value) -> None:
    bounds = call.arguments.positional
    if len(bounds) > 1 and (label := call.vm.shares.share_of_slice(Unknown(call.taint), bounds, call.span)):
        call.vm.shares.take(result, label)


def _slice(call: Call, result: Value) -> None:
    shares, (source, *bounds) = call.vm.shares, call.arguments.positional or [NONE]
    if len(bounds) > 1 and (label := shares.share_of_slice(source, bounds, call.span)):
        shares.take(result, label)


def _measure(call: Call, result: Value) -> None:
    """How long something is does not depend on its order."""
    orders = sum(call.vm.shares.shuffles(result.taint))
    for item in (result, *possibilities(result)) if orders else ():
        item.taint &= ~orders


def _may_divide(call: Call, result: Value) -> None:
    if call.vm.ranks.may_be_several and not all(map(is_simple, call.arguments.values()[1:])):
        mark(result, FROM_RANKS_DRAW)


def _sort(call: Call, result: Value) -> None:
    call.vm.shares.sorted(call.argument(0))
    mark(result, labels_of(call.argument(0)))


_EFFECTS: dict[str, Callable[[Call, Value], None]] = {
    "rank": _gives(FROM_RANK),
    "local-rank": _gives(FROM_LOCAL_RANK),
    "world-size": _gives(FROM_WORLD_SIZE),
    "joins-group": _join_group,
    "data-parallel": _share_model,
    "sets-up-model": _set_up_model,
    "groups-ranks": _group_ranks,
    "collective": _exchange,
    "seeds-all": _seed_all,
    "seeds-unseen": lambda call, _: call.vm.seeds.set_all(UNKNOWN),
    "restores-seeds": lambda call, result: call.vm.seeds.restoring.add(result),
    "counts": _count,
    "slices": _slice,
    "measures": _measure,
    "copies-items": lambda call, result: mark(result, call.taint & (LABELS | FROM_RANKS_DRAW)),
    "may-divide": _may_divide,
    "sorts": _sort,
}
