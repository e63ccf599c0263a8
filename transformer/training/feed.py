"""A caller's data, checked, and read from any position of an epoch."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from transformer.data.batching import Batches
from transformer.data.shapes import Batch, unlabelled
from transformer.errors import InputError
from transformer.layers.keras_model import sides

Limits = tuple[int | None, int | None]  # the vocabulary size of each side, where it is known
_SHAPE = (
    "Each element must be a pair (inp, tar), or ((source, target_in), target_out), of integer ids, "
    "each shaped [batch, length]."
)


@dataclass(frozen=True)
class HeldOut:
    batches: Sequence[Batch]  # each with something to predict
    given: int = 1  # ids at the start of a target that decoding is fed: the start, and any tags


class Feed:
    def __init__(self, data: Any, name: str, limits_for: Callable[..., Limits]) -> None:
        """`limits_for` gives the vocabulary sizes, from a model's two inputs and their batch."""
        self._data, self._name, self._ours = data, name, isinstance(data, Batches)
        try:
            iterator = iter(data)
        except TypeError:
            raise InputError(f"{name} must be a tf.data.Dataset or an iterable. {_SHAPE}") from None
        self.probe = data.probe if self._ours else None
        self.fixed_shapes = data.fixed_shapes if self._ours else None
        self._once = iterator is data
        first = next(iterator, None)
        if first is None:
            spent = " A generator can be read only once." if self._once else ""
            raise InputError(f"{name} is empty.{spent}")
        self.first = as_batch(first, (None, None))
        self.limits = limits_for(self.first[0], self.first[1][:, :-1], first)
        self._begun: Iterator[Any] | None = itertools.chain([first], iterator)
        if isinstance(data, tf.data.Dataset):
            size = int(data.cardinality())
        else:
            size = len(data) if isinstance(data, Sized) else 0
        self.endless = size == tf.data.INFINITE_CARDINALITY
        self.length = size if size > 0 else None  # batches in an epoch, if known

    def is_label(self) -> np.ndarray | None:
        """For each id, whether the softmax must look at it. Only our own batches can tell."""
        size = self.limits[1]
        return self._data.is_label(size) if size and self._ours else None

    def measure(self) -> None:
        """Count the batches, where that takes a pass and a pass can be had."""
        if self.length is None and not self._once and not self.endless:
            self.length = sum(1 for _ in self._data)

    def epoch(
        self, number: int, start: int = 0, fixed_shapes: bool | None = None
    ) -> Iterator[Batch]:
        """Yield an epoch's batches from the `start`th on.

        `start` counts batches as they were cut when the epoch began, perhaps on another device.
        """
        if self._ours:
            batches = self._data
            if fixed_shapes is not None:
                batches = batches.with_fixed_shapes(fixed_shapes)
            self.length = len(batches)
            yield from batches.epoch(number, start)
            return
        elements, self._begun = self._begun or self._data, None
        count = 0
        for count, element in enumerate(elements, 1):
            if count > start and len((batch := as_batch(element, self.limits))[0]):
                yield batch
            elif count > start:  # it holds no row, but must keep its place in the count
                yield self.first[0][:1], unlabelled(self.first[1])
        if not count:
            raise InputError(
                f"{self._name} was used up after one epoch, as a generator is. Give a list, a "
                "tf.data.Dataset, or anything else that can be read again."
            )
        self.length = count

    def whole(self) -> HeldOut:
        if self.endless:
            raise InputError(f"{self._name} repeats for ever. Leave out its .repeat().")
        batches = [batch for batch in self.epoch(0) if batch[1][:, 1:].any()]
        if not batches:
            raise InputError(f"{self._name} holds only padding.")
        return HeldOut(batches, len(self._data.frame.before[1]) if self._ours else 1)


def as_batch(element: Any, limits: Limits) -> Batch:
    if not isinstance(element, tuple | list) or len(element) != 2:
        raise InputError(f"The data holds a {type(element).__name__} that is not a pair. {_SHAPE}")
    if (
        isinstance(element[0], tuple | list | Mapping)
        and len(element[0]) == 2
        and _is_2d(element[0])
    ):
        element = _joined(*sides(element[0]), element[1])
    source, target = as_ids(element[0], "inp", limits[0]), as_ids(element[1], "tar", limits[1])
    if len(source) != len(target):
        raise InputError(f"A batch has {len(source)} rows of inp but {len(target)} of tar.")
    if len(target) and target.shape[1] < 2:
        raise InputError("tar needs at least two ids in a row: its start, and one to predict.")
    return source, target


def _is_2d(inputs: Any) -> bool:
    """Whether these are two batches, and not two rows of one."""
    first = sides(inputs)[0]
    return isinstance(inputs, Mapping) or len(getattr(first, "shape", ())) > 1 or np.ndim(first) > 1


def _joined(source: Any, given: Any, wanted: Any) -> tuple[Any, np.ndarray]:
    """Keras's `((source, target_in), target_out)` as `(inp, tar)`."""
    wanted = (
        wanted[..., 0]
        if len(getattr(wanted, "shape", ())) == 3 and wanted.shape[2] == 1
        else wanted
    )
    given, wanted = as_ids(given, "target_in", None), as_ids(wanted, "target_out", None)
    if (
        given.shape != wanted.shape
        or ((given[:, 1:] != wanted[:, :-1]) & (wanted[:, 1:] != 0)).any()
    ):
        raise InputError("target_out must be target_in, moved left by one: the ids that come next.")
    return source, np.concatenate([given[:, :1], wanted], 1)


def as_ids(value: Any, name: str, limit: int | None) -> np.ndarray:
    try:
        ids = np.asarray(value.to_tensor() if isinstance(value, tf.RaggedTensor) else value)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Fill them up with 0.") from None
    if ids.dtype.kind in "OSU":
        raise InputError(
            f"{name} holds strings, and Trainer takes ids. Tokenise them first, or give the text "
            "to transformer.train(data=...)."
        )
    if ids.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integer ids, not {ids.dtype}.")
    if ids.ndim != 2 or (len(ids) and not ids.shape[1]):
        hint = " It is not batched: use dataset.padded_batch(64)." if ids.ndim < 2 else ""
        raise InputError(f"{name} must be shaped [batch, length], not {list(ids.shape)}.{hint}")
    check_range(ids, name, limit)
    return ids if ids.dtype in (np.int32, np.int64) else ids.astype(np.int64)


def check_range(ids: np.ndarray, name: str, limit: int | None) -> None:
    if ids.size and (ids.min() < 0 or (limit and ids.max() >= limit)):
        wrong = ids.min() if ids.min() < 0 else ids.max()
        size = f" of {limit}" if limit else ""
        raise InputError(f"{name} holds the id {wrong}, outside the model's vocabulary{size}.")
