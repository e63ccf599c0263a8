"""Batches by token count, with little padding, as a pure function of (seed, epoch, index)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from transformer.console import Say
from transformer.storage.probe import Probe
from transformer.storage.run_folder import RunFolder
from transformer.text.ids import USUAL
from transformer.training.shapes import Batch, Shaped, buckets, fill, ladder

if TYPE_CHECKING:  # it loads TensorFlow, which preparing data does not need
    from transformer.text.metrics import Metric
    from transformer.training.adapter import ModelAdapter

RUN = 4  # with fixed shapes, this many batches of one shape follow each other, for one call to take


@dataclass(frozen=True)
class Sentences:
    """Many sentences' ids, end to end. The array may be a file, mapped into memory."""

    ids: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def used_ids(self) -> np.ndarray:
        """The ids without the filling that a file may have at its end."""
        return self.ids[: self.lengths.sum(dtype=np.int64)]


@dataclass(frozen=True)
class Frame:
    """The ids around each source and each target: tags, the target's start, and the ends."""

    before: tuple[tuple[int, ...], tuple[int, ...]] = (), (USUAL.start,)
    end: tuple[int, int] = USUAL.end, USUAL.end


class Description(Protocol):
    """What batches that were made from text bring along, so that their run can translate text."""

    @property
    def vocab_sizes(self) -> tuple[int, int]: ...

    @property
    def metrics(self) -> list["Metric"]: ...

    @property
    def settings(self) -> dict[str, Any]:
        """What was chosen for the run, for trackers to log."""

    def detokenize(self, ids: list[int]) -> str:
        """Return a target's text, for validation's scores."""

    def probe(self) -> Probe:
        """Return the ids on which the best weights' output is stored."""

    def write(self, folder: RunFolder, adapter: "ModelAdapter", overwrite: bool, say: Say) -> None:
        """Describe a new run in its locked folder, or refuse a folder that holds another run."""


@dataclass(frozen=True, eq=False)
class Batches:
    """Pairs of like length together, each side in its `frame`.

    With `fixed_shapes`, every batch has one of `most_shapes`, filled up with unlabelled rows.
    Without that number, both sides are padded to a rung of the ladder, as format 1 runs are.
    `skips_unused_ids` lets a sampled softmax pass over most of the ids that no target holds.
    """

    sources: Sentences = field(repr=False)
    targets: Sentences = field(repr=False)
    batch_tokens: int
    seed: int
    fixed_shapes: bool = False
    frame: Frame = Frame()
    skips_unused_ids: bool = True
    most_shapes: int | None = None
    description: Description | None = field(default=None, repr=False)
    unfit_targets: tuple[str, ...] = field(default=(), repr=False)  # of pairs that were left out

    def recut(self, fixed_shapes: bool, batch_tokens: int | None = None) -> "Batches":
        """Return the same pairs, cut into batches for another device."""
        batch_tokens = batch_tokens or self.batch_tokens
        if (fixed_shapes, batch_tokens) == (self.fixed_shapes, self.batch_tokens):
            return self
        return replace(self, fixed_shapes=fixed_shapes, batch_tokens=batch_tokens)

    @property
    def longest(self) -> tuple[int, int]:
        """The most ids that a model is fed on each side."""
        source, target = self._lengths()
        return int(source.max()), int(target.max())

    def __len__(self) -> int:
        return len(self._cuts)

    def __iter__(self) -> Iterator[Batch]:
        return self.epoch(0)

    def is_label(self, vocab_size: int) -> np.ndarray:
        if not self.skips_unused_ids:
            return np.ones(vocab_size, bool)
        found = np.isin(np.arange(vocab_size), [*self.frame.before[1][1:], self.frame.end[1]])
        ids = self.targets.ids
        for start in range(0, len(ids), 2**22):  # indexing widens the ids to 8 bytes each
            found[ids[start : start + 2**22]] = True
        return found

    def epoch(self, number: int, start: int = 0) -> Iterator[Batch]:
        """Yield the batches of an epoch from the `start`th on, without building those before it."""
        random = np.random.RandomState([self.seed, number])  # NumPy keeps this stream as it is
        shuffled = random.permutation(len(self._keys))
        order = shuffled[np.argsort(self._keys[shuffled], kind="stable")]
        run = RUN if self.fixed_shapes else 1
        turns = random.permutation(-(-len(self) // run))[np.arange(len(self)) // run]
        for index in np.argsort(turns, kind="stable")[start:]:
            first, last, rows = self._cuts[index]
            batch = self._rows(0, order[first:last]), self._rows(1, order[first:last])
            lengths = divmod(int(self._keys[order[first]]), 1 << 16)
            yield Shaped(fill(batch, rows, lengths)) if self.fixed_shapes else batch

    def _lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the length of each source in its frame, and the number of each target's labels."""
        source = self.sources.lengths.astype(np.int64) + len(self.frame.before[0]) + 1
        return source, self.targets.lengths.astype(np.int64) + len(self.frame.before[1])

    @cached_property
    def _keys(self) -> np.ndarray:
        """A number for each pair, by which those that belong together are sorted together."""
        source, target = self._lengths()
        if self.fixed_shapes and self.most_shapes:
            return buckets(source, target, self.most_shapes)
        if self.fixed_shapes:
            rungs = np.array([ladder(n) for n in range(max(source.max(), target.max()) + 1)])
            return rungs[np.maximum(source, target)] * (1 << 16 | 1)
        # Sources get longer within one target length and shorter within the next, so a batch
        # that spans two has like sources too.
        return (target << 16) + np.where(target % 2, source, -source)

    @cached_property
    def _cuts(self) -> list[tuple[int, int, int]]:
        source, target = self._lengths()
        order = np.argsort(self._keys, kind="stable")
        if self.fixed_shapes:
            return _equal_cuts(self._keys[order], target[order], self.batch_tokens)
        return _token_cuts(source[order], target[order], self.batch_tokens)

    @cached_property
    def _starts(self) -> list[np.ndarray]:
        sides = self.sources, self.targets
        return [np.cumsum(side.lengths, dtype=np.int64) - side.lengths for side in sides]

    def _rows(self, side: int, chosen: np.ndarray) -> np.ndarray:
        sentences, prefix = (self.sources, self.targets)[side], self.frame.before[side]
        skip = len(prefix)
        lengths = sentences.lengths[chosen].astype(np.int64)
        rows = np.zeros((len(chosen), skip + lengths.max() + 1), np.int32)
        row, column = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
        rows[:, :skip] = prefix
        rows[row, skip + column] = sentences.ids[self._starts[side][chosen][row] + column]
        rows[np.arange(len(chosen)), skip + lengths] = self.frame.end[side]
        return rows


def tagged(side: Sentences, tags: Sequence[int]) -> Sentences:
    """Return the sentences with those ids before each."""
    ends = np.cumsum(side.lengths, dtype=np.int64)
    starts = np.repeat(ends - side.lengths, len(tags))
    ids = np.insert(side.used_ids, starts, np.tile(np.array(tags, int), len(side)))
    return Sentences(ids, side.lengths + len(tags))


def together(*parts: Sentences) -> Sentences:
    ids = np.concatenate([part.used_ids for part in parts])
    return Sentences(ids, np.concatenate([part.lengths for part in parts]))


def both_ways(
    sources: Sentences,
    targets: Sentences,
    there: Sequence[int],
    back: Sequence[int],
    reverses: int = 1,
) -> tuple[Sentences, Sentences]:
    """Return each pair with that many `reverses`, and each way's tags before its sources."""
    all_sources = [tagged(sources, there)] + [tagged(targets, back)] * reverses
    all_targets = [targets] + [sources] * reverses
    return together(*all_sources), together(*all_targets)


def _token_cuts(source: np.ndarray, target: np.ndarray, tokens: int) -> list[tuple[int, int, int]]:
    """Cut sorted pairs into (first, last, rows) with about `tokens` padded target tokens each."""
    cuts, first = [], 0
    while first < len(target):
        window = slice(first, first + tokens // target[first])
        # Sources count an eighth, so that only very long ones shrink a batch.
        width = np.maximum.accumulate(np.maximum(target[window], source[window] / 8))
        rows = max(int(np.sum(width * np.arange(1, len(width) + 1) <= tokens)), 1)
        cuts.append((first, first + rows, rows))
        first += rows
    return cuts


def _equal_cuts(keys: np.ndarray, target: np.ndarray, tokens: int) -> list[tuple[int, int, int]]:
    """Cut the pairs into batches, with a fixed number of rows for each pair of lengths."""
    cuts = []
    for key, first, count in zip(*np.unique(keys, True, False, True), strict=True):
        end = first + count
        rows = int(max(min(tokens / max(target[first:end].mean(), (key >> 16) / 8), count), 1))
        cuts += [(start, min(start + rows, end), rows) for start in range(first, end, rows)]
    return cuts
