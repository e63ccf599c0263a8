"""XLA compiles each shape of batch anew, so batches are padded to a few, each side by itself."""

import numpy as np

Batch = tuple[np.ndarray, np.ndarray]  # source and target ids, each [batch, length], filled with 0
Shape = tuple[int, int, int]  # rows, source ids, labels
MOST_SHAPES = 7  # of training batches
_LEAST_GAIN = 0.01  # of all ids: a shape that saves less is not worth its compilation


class Shaped(tuple[np.ndarray, np.ndarray]):
    """A batch that has one of its corpus's own few shapes."""


def buckets(source: np.ndarray, target: np.ndarray, most: int) -> np.ndarray:
    """Return the lengths to which each pair of lengths is padded, as `source << 16 | target`.

    One bucket after another is cut in two, by either side, wherever that saves the most padding.
    """
    kinds, places, counts = np.unique(source << 16 | target, False, True, True)
    sizes = np.stack([kinds >> 16, kinds & 0xFFFF], 1)

    def best_cut(members: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
        best = 0, members, members[:0]
        for side in (0, 1) if len(members) > 1 else ():
            order = members[np.argsort(sizes[members, side], kind="stable")]
            below, above = (
                np.maximum.accumulate(sizes[way]).sum(1) * np.cumsum(counts[way])
                for way in (order, order[::-1])
            )
            saved = below[-1] - below[:-1] - above[::-1][1:]
            if saved[cut := int(saved.argmax())] > best[0]:
                best = int(saved[cut]), order[: cut + 1], order[cut + 1 :]
        return best

    groups, enough = [np.arange(len(kinds))], _LEAST_GAIN * (sizes.sum(1) * counts).sum()
    while len(groups) < most:
        cuts = list(map(best_cut, groups))
        chosen = max(range(len(cuts)), key=lambda i: cuts[i][0])
        if cuts[chosen][0] <= enough:
            break
        groups[chosen : chosen + 1] = cuts[chosen][1:]
    for members in groups:
        kinds[members] = sizes[members, 0].max() << 16 | sizes[members, 1].max()
    return kinds[places]


class Shapes:
    """Pads a caller's batches, which come unannounced, to rows that divide by `multiple`.

    If `fixed`, also to few shapes. Unless the model is `unbounded`, it may have a table of
    positions, so then no side gets longer than the longest that has come.
    """

    def __init__(self, fixed: bool, multiple: int = 1, unbounded: bool = True) -> None:
        self._fixed, self._multiple, self._unbounded = fixed, multiple, unbounded
        self._known: list[Shape] = []
        self._longest = 0, 0

    def __call__(self, batch: Batch) -> Batch:
        rows = len(batch[0]) + -len(batch[0]) % self._multiple
        if not self._fixed or isinstance(batch, Shaped):
            return fill(batch, rows)
        needed = rows, batch[0].shape[1], batch[1].shape[1] - 1
        self._longest = max(self._longest[0], needed[1]), max(self._longest[1], needed[2])
        fitting = [shape for shape in self._known if np.all(np.greater_equal(shape, needed))]
        best, own = min(fitting, key=_size, default=None), self._rounded(needed)
        full = len(self._known) >= MOST_SHAPES
        if best is None or (not full and sum(best[1:]) > 1.5 * sum(own[1:])):
            # Once there are enough, a new shape holds all that have no more rows.
            alike = [shape for shape in self._known if full and shape[0] <= own[0]]
            best = tuple(np.max([own, *alike], 0).tolist())
            self._known.append(best)
        return fill(batch, best[0], best[1:])

    def _rounded(self, shape: Shape) -> Shape:
        rows, *lengths = shape
        if self._known and rows > (most := max(known[0] for known in self._known)):
            rows = max(rows, most * 3 // 2)  # grow in leaps
        elif self._known and rows * 3 > most * 2:
            rows = most
        source, target = (
            ladder(length) if self._unbounded else min(ladder(length), longest)
            for length, longest in zip(lengths, self._longest, strict=True)
        )
        return rows + -rows % self._multiple, source, target


def _size(shape: Shape) -> int:
    return shape[0] * (shape[1] + shape[2])


def ladder(length: int) -> int:
    """Return the first of 16, 24, 32, 48, 64, 96, ... that holds `length`."""
    power = max(1 << (length - 1).bit_length(), 16)
    return power * 3 // 4 if 16 < power * 3 // 4 >= length else power


def fill(batch: Batch, rows: int, lengths: tuple[int, ...] = ()) -> Batch:
    """Pad `batch` to `rows`, and to `lengths` of sources and labels, without changing its loss.

    A new row repeats the first, less its labels: a row of mere padding could break a user's model.
    """
    source, target = batch
    if more := rows - len(source):
        source = np.concatenate([source, source[:1].repeat(more, 0)])
        target = np.concatenate([target, unlabelled(target).repeat(more, 0)])
    if lengths:
        source = np.pad(source, [(0, 0), (0, lengths[0] - source.shape[1])])
        target = np.pad(target, [(0, 0), (0, lengths[1] + 1 - target.shape[1])])
    return source, target


def unlabelled(target: np.ndarray) -> np.ndarray:
    """Return the first row, with its start id and nothing to predict."""
    return target[:1] * (np.arange(target.shape[1]) == 0)
