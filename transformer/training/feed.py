"""A caller's data: checked, and read from any position of an epoch."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.errors import InputError
from transformer.layers.keras_model import in_order
from transformer.training.adapter import ModelAdapter
from transformer.training.batching import Batches
from transformer.training.checks import as_batch, check_vocab_sizes, fitted_batch
from transformer.training.placement import Placement
from transformer.training.shapes import Batch, unlabelled

if TYPE_CHECKING:
    from transformer.text.metrics import Metric

CPU_HELD_OUT_TOKENS = 512  # small batches have less padding, and share out evenly to the cores
Detokenize = Callable[[list[int]], str]


@dataclass(frozen=True)
class HeldOut:
    batches: Sequence[Batch]  # each with something to predict
    given: int  # ids at the start of a target that decoding is fed: the start, and any tags
    end_token: int | None
    detokenize: Detokenize | None
    metrics: Sequence["Metric"] = ()  # of its text, of which the first picks the best weights
    unfit_targets: Sequence[str] = ()  # of the pairs that no batch holds, which count as wrong


class Feed:
    """Any iterable of batches. Those of `prepare` need no checks, and can begin anywhere."""

    def __init__(self, data: Any, name: str, adapter: ModelAdapter, placement: Placement) -> None:
        if isinstance(data, Batches):
            data = data.recut(placement.fixed_shapes)
        self._data, self._name, self._adapter = data, name, adapter
        self.is_prepared = isinstance(data, Batches)
        self.description = data.description if isinstance(data, Batches) else None
        self.fixed_shapes = placement.fixed_shapes if isinstance(data, Batches) else None

        iterator = self._iterate()
        self._is_generator = iterator is data
        first = next(iterator, None)
        if first is None:
            spent = " A generator can be read only once." if self._is_generator else ""
            raise InputError(f"{name} is empty.{spent}")
        self._begun: Iterator[Any] | None = itertools.chain([first], iterator)
        source, target = as_batch(first)
        if isinstance(first[0], Mapping):
            adapter.input_keys = in_order(first[0])
        adapter.build(source.shape[1], max(target.shape[1] - 1, 1))
        if self.description:
            check_vocab_sizes(adapter, self.description.vocab_sizes)
        self.first = fitted_batch((source, target), adapter)

        if isinstance(data, tf.data.Dataset):
            size = int(data.cardinality())
        elif isinstance(data, keras.utils.PyDataset):
            size = data.num_batches or tf.data.INFINITE_CARDINALITY
        else:
            size = len(data) if isinstance(data, Sized) else 0
        self.is_endless = size == tf.data.INFINITE_CARDINALITY
        self.length = size if size > 0 else None  # batches in an epoch, if known
        if isinstance(data, Batches):
            for side, length in enumerate(data.longest):
                adapter.check_length(side, length)

    def labels(self) -> np.ndarray:
        """Return for each id whether a sampled softmax must always look at it."""
        if not isinstance(self._data, Batches):
            raise InputError('softmax="sampled" needs the batches of transformer.prepare.')
        return self._data.is_label(self._adapter.vocab_sizes[1] or 0)

    def measure(self) -> None:
        """Count the batches, where that takes a pass and a pass can be had."""
        if self.length is None and not self._is_generator and not self.is_endless:
            self.length = sum(1 for _ in self._data)

    def epoch(
        self, number: int, start: int = 0, fixed_shapes: bool | None = None
    ) -> Iterator[Batch]:
        """Yield an epoch's batches from the `start`th on.

        `start` counts batches as they were cut when the epoch began, perhaps on another device.
        """
        if isinstance(self._data, Batches):
            batches = self._data if fixed_shapes is None else self._data.recut(fixed_shapes)
            self.length = len(batches)
            yield from batches.epoch(number, start)
            return
        elements, self._begun = self._begun or self._iterate(), None
        count = 0
        for count, element in enumerate(elements, 1):
            if count <= start:
                continue
            batch = fitted_batch(as_batch(element), self._adapter)
            # A batch without rows must still keep its place in the count.
            yield batch if len(batch[0]) else (self.first[0][:1], unlabelled(self.first[1]))
        if not count:
            raise InputError(
                f"{self._name} was used up after one epoch, as a generator is. Give a list, a "
                "tf.data.Dataset, or anything else that can be read again."
            )
        self.length = count

    def _iterate(self) -> Iterator[Any]:
        if isinstance(self._data, keras.utils.PyDataset):
            return _epoch_of(self._data)
        try:
            return iter(self._data)
        except TypeError:
            raise InputError(
                f"{self._name} must be a tf.data.Dataset or an iterable of batches."
            ) from None


def read_held_out(
    data: Any,
    name: str,
    adapter: ModelAdapter,
    placement: Placement,
    options: TrainerOptions,
    end_token: int | None,
    detokenize: Detokenize | None,
) -> HeldOut:
    """Read all of the data. That of `prepare` knows its own end token and tokenizer."""
    given = 1
    if isinstance(data, Batches):
        # A held-out batch is computed on one device, and all at once.
        tokens = max(data.batch_tokens // (placement.replicas * options.micro_batches), 1)
        tokens = min(tokens, CPU_HELD_OUT_TOKENS) if placement.is_plain_cpu else tokens
        data, given = data.recut(placement.fixed_shapes, tokens), len(data.frame.before[1])
    feed = Feed(data, name, adapter, placement)
    if feed.is_endless:
        raise InputError(f"{name} repeats for ever. Leave out its .repeat().")
    batches = [batch for batch in feed.epoch(0) if batch[1][:, 1:].any()]
    if not batches:
        raise InputError(f"{name} holds only padding.")
    if feed.description:
        end_token, detokenize = data.frame.end[1], detokenize or feed.description.detokenize
    if not detokenize:
        if options.text_metrics:
            raise InputError("text_metrics needs end_token and detokenize, to get the text.")
        return HeldOut(batches, given, end_token, None)
    from transformer.text.metrics import usual_metrics, with_asked

    usual = feed.description.metrics if feed.description else usual_metrics("translation", "")
    metrics = with_asked(usual, options.text_metrics, options.monitor)
    unfit = data.unfit_targets if isinstance(data, Batches) else ()
    return HeldOut(batches, given, end_token, detokenize, metrics, unfit)


def _epoch_of(dataset: keras.utils.PyDataset) -> Iterator[Any]:
    """Read a PyDataset as `Model.fit` does. It often shuffles itself in one of these calls."""
    dataset.on_epoch_begin()
    count = dataset.num_batches
    for index in itertools.count() if count is None else range(count):
        yield dataset[index]
    dataset.on_epoch_end()
