"""Get loaders from the objects of training frameworks, which build them later or wrap them."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

from torch.utils.data import DataLoader, Subset, default_collate, default_convert

from . import channel, frames, walk
from .epochs import TRIED_WORKERS

TRAINING, VALIDATION = "training", "validation"
_TIMED_BATCH_SIZE = 16
"""For a bare dataset. Sent one by one, samples would cost more on their way than in any real loader."""
_LIGHTNING = ("lightning", "pytorch_lightning")
_LIGHTNING_HOOKS = ("train_dataloader", "val_dataloader")
# From a trainer's method to the attribute that must be set for it to give a loader.
_TRANSFORMERS_HOOKS = {"get_train_dataloader": "train_dataset", "get_eval_dataloader": "eval_dataset"}
# From a package and a class to the attribute in which it keeps torch's loader.
_WRAPPERS = {
    ("webdataset", "WebLoader"): "pipeline",
    ("accelerate", "DataLoaderAdapter"): "base_dataloader",
}
_adapters: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
"""accelerate's wrappers, by the id of the loader that each holds."""


def _is(value: object, packages: tuple[str, ...], name: str) -> bool:
    return any(
        kind.__name__ == name and kind.__module__.partition(".")[0] in packages
        for kind in type(value).__mro__
    )


def _loaders_in(value: Any) -> list[Any]:
    """Hooks may return lists, dicts or a `CombinedLoader`."""
    if walk.is_a(value, DataLoader):
        return [value]
    return [item for _, item in walk.everything({"": value}, limit=100) if walk.is_a(item, DataLoader)]


def _own_hooks(owner: object) -> list[Any]:
    """Lightning's own versions only raise."""
    hooks = [getattr(owner, name) for name in _LIGHTNING_HOOKS]
    return [hook for hook in hooks if not getattr(hook, "__qualname__", "").startswith("DataHooks.")]


def loaders_of(target: Any) -> list[Any]:
    """The loaders to examine for a dataset, a loader, or something that holds or builds them."""
    if _is(target, _LIGHTNING, "LightningDataModule"):
        target.prepare_data()
        target.setup("fit")
        return [loader for hook in _own_hooks(target) for loader in _loaders_in(hook())]
    for (package, name), attribute in _WRAPPERS.items():
        if _is(target, (package,), name):
            return _loaders_in(getattr(target, attribute))[:1]
    if walk.is_a(target, DataLoader):
        return [target]
    if "profile" in channel.config:
        loader = DataLoader(target, batch_size=_TIMED_BATCH_SIZE, collate_fn=_stacked_if_possible)
        vars(loader)["_is_dslints"] = True
        return [loader]
    # Samples of different sizes are no fault of the workers, so they are not stacked.
    batch_size = 1 if _reads_batches(target) else None
    return [DataLoader(target, batch_size, collate_fn=default_convert, num_workers=TRIED_WORKERS)]


def _reads_batches(dataset: Any) -> bool:
    """torch calls `__getitems__` only in a loader that makes batches. A subset's own just passes it on."""
    while type(dataset) is Subset:
        dataset = dataset.dataset
    return hasattr(type(dataset), "__getitems__")


def _stacked_if_possible(samples: list[Any]) -> Any:
    try:
        return default_collate(samples)
    except (RuntimeError, TypeError):
        return samples


def callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def callers_names() -> set[str]:
    return {frame.f_code.co_name for frame in callers()}


def hooks_of_running_trainer(*, as_rank: bool) -> list[Any]:
    """The methods by which a trainer, which is iterating one loader now, would build its others."""
    for owner in (frame.f_locals.get("self") for frame in callers()):
        if _is(owner, _LIGHTNING, "Trainer"):
            trainer: Any = owner
            is_fitting = str(getattr(trainer.state.fn, "value", "")) == "fit"
            if is_fitting and as_rank:  # Only these add Lightning's own samplers.
                loops = [trainer.fit_loop, trainer.fit_loop.epoch_loop.val_loop]
                return [loop.setup_data for loop in loops if loop._combined_loader is None]
            return _own_hooks(trainer.datamodule or trainer.lightning_module) if is_fitting else []
        if _is(owner, ("transformers",), "Trainer"):
            needs = {name: getattr(owner, attribute, None) for name, attribute in _TRANSFORMERS_HOOKS.items()}
            usable = [name for name, data in needs.items() if data is not None and not isinstance(data, dict)]
            return [getattr(owner, name) for name in usable]
    return []


def role_in_trainer(loader: Any) -> str:
    """Empty unless a running trainer has the loader."""
    for owner in (frame.f_locals.get("self") for frame in callers()):
        trainer: Any = owner
        if _is(owner, _LIGHTNING, "Trainer"):
            combined = trainer.fit_loop._combined_loader
            trains = any(
                loader is each for held in getattr(combined, "flattened", ()) for each in _loaders_in(held)
            )
            is_known = combined is not None or trainer.state.fn != "fit"
            return TRAINING if trains else VALIDATION * is_known
        if _is(owner, ("transformers",), "Trainer"):
            trained = getattr(getattr(trainer, "callback_handler", None), "train_dataloader", None)
            return TRAINING if unwrapped(trained) is loader else VALIDATION
    return ""


def unwrapped(value: Any) -> Any:
    """torch's loader, if `value` is accelerate's or Fabric's wrapper of one."""
    if _is(value, ("accelerate",), "DataLoaderAdapter"):
        return vars(value).get("base_dataloader")
    is_fabrics = _is(value, ("lightning", "lightning_fabric"), "_FabricDataLoader")
    return vars(value).get("_dataloader") if is_fabrics else value


def note_adapter(loader: Any) -> None:
    """Call it as the loader is built."""
    for frame in callers():
        if _is(frame.f_locals.get("self"), ("accelerate",), "DataLoaderAdapter"):
            if frame.f_code.co_name == "__init__":
                _adapters[id(loader)] = frame.f_locals["self"]
            return


def is_dispatched(loader: Any) -> bool:
    """Whether only the first rank reads it, and accelerate hands the others their part."""
    return _is(_adapters.get(id(loader)), ("accelerate",), "DataLoaderDispatcher")


def synchronize(loader: Any) -> None:
    """Give the ranks one generator for shuffling, as accelerate does when a pass begins."""
    adapter = dict(walk.attributes(_adapters.get(id(loader))))
    if adapter.get("rng_types"):
        share = sys.modules["accelerate.utils"].synchronize_rng_states
        share(adapter["rng_types"], adapter["synchronized_generator"])


def rebuilt_from(loader: Any, earlier: list[Any]) -> Any:
    """The loader that a library has just made this one from, as accelerate and Lightning do."""
    datasets = [loader.dataset, dict(walk.attributes(loader.dataset)).get("dataset")]
    candidates = [other for other in earlier if any(other.dataset is dataset for dataset in datasets)]
    for frame in callers() if candidates else ():
        if frames.is_users(frame.f_code.co_filename) and frame.f_locals.get("self") is not loader:
            break
        if frame.f_globals.get("__package__") != __package__:
            for value in frame.f_locals.values():
                if any(value is other for other in candidates):
                    return value
    return None
