"""Which pairs to keep. Text waits on the disk, and each pair is a few numbers in memory."""

import contextlib
import hashlib
import itertools
import tempfile
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from transformer.config.options import TrainOptions
from transformer.reading.request import Pair
from transformer.text.normalizing import split_tag

MAX_LENGTH_RATIO = 4.0  # for translation, unless the user says
MAX_LENGTHS = {"translation": 256, "text": 1024}  # tokens, unless the user says
HELD_OUT_SHARE, MOST_HELD_OUT = 0.05, 2000
_LONGEST_PIECE = 15  # characters, so a longer text than `max_length` of these need not be tokenised
_SLACK = 12  # bytes added to both sides, so that short pairs are never "unequal"

# Each reason for dropping a pair, with the flag that governs it.
EMPTY = "with an empty side (--keep-empty)"
TOO_LONG = "too long (--max-length)"
UNEQUAL = "of wildly unequal length (--max-length-ratio)"
DUPLICATE = "repeated (--keep-duplicates)"
OVERLAP = "with a source that is in the validation or test data (--keep-overlap)"
SEEN = "that the starting model was trained on and that would be validated on (--keep-overlap)"


class Spool:
    """A split's pairs, read once into a nameless temporary file, and which of them are kept."""

    def __init__(self, pairs: Iterable[Pair], max_length: int, stack: contextlib.ExitStack) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        digests, untagged, sizes, too_long = bytearray(), bytearray(), array("I"), bytearray()
        longest = max_length * _LONGEST_PIECE
        for source, target in pairs:
            left, right = source.encode(), target.encode()
            digests += _hash(left) + _hash(right)
            tag, sentence = split_tag(source)
            untagged += _hash(sentence.encode()) if tag else digests[-16:-8]
            sizes.extend((len(left), len(right)))
            too_long.extend((len(source) > longest, len(target) > longest))
            # UTF-8 has neither of these bytes, so they can part the sides and stand for a break.
            self._file.write((left + b"\xfe" + right).replace(b"\n", b"\xff") + b"\n")
        self.hashes = np.frombuffer(digests, "<u8").reshape(-1, 2)
        self.untagged = np.frombuffer(untagged, "<u8")  # each source's hash without its <2de>
        self.sizes = np.array(sizes, np.uint32).reshape(-1, 2)  # in bytes of UTF-8
        self.too_long = np.frombuffer(too_long, bool).reshape(-1, 2)
        self.kept = np.ones(len(self.sizes), bool)
        self.dropped: dict[str, int] = {}
        self.reasons = np.zeros(len(self.sizes), np.uint8)  # places in `dropped`, from 1

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        self.note(reason, np.flatnonzero(unwanted & self.kept))
        self.kept &= ~unwanted

    def note(self, reason: str, rows: np.ndarray) -> None:
        """Record why those rows are not trained on."""
        if len(rows):
            self.dropped[reason] = self.dropped.get(reason, 0) + len(rows)
            self.reasons[rows] = list(self.dropped).index(reason) + 1

    def pairs(self, chosen: np.ndarray) -> Iterator[Pair]:
        self._file.seek(0)
        for line in itertools.compress(self._file, chosen.tobytes()):
            source, target = line[:-1].replace(b"\xff", b"\n").split(b"\xfe")
            yield source.decode(), target.decode()

    def spread(self, most: int) -> list[Pair]:
        """Return at most that many of the kept pairs, from all over the data."""
        places = np.flatnonzero(self.kept)
        chosen = np.zeros(len(self.kept), bool)
        chosen[places[:: max(-(-len(places) // most), 1)]] = True
        return list(self.pairs(chosen))


def clean(train: Spool, others: Iterable[Spool], options: TrainOptions, ratio: float) -> None:
    """Filter the training pairs. Validation and test data lose only what no model can take."""
    others = list(others)
    for spool in [train, *others]:
        empty = spool.sizes == 0
        spool.drop(EMPTY, empty.all(1) if options.keep_empty else empty.any(1))
        spool.drop(TOO_LONG, spool.too_long[:, 1] | (spool.too_long[:, 0] & (not options.truncate)))
    if ratio:
        train.drop(UNEQUAL, _unequal(train.sizes, ratio))
    if not options.keep_duplicates:
        repeated = np.ones(len(train.kept), bool)
        repeated[np.unique(train.hashes[:, 0] * np.uint64(3) + train.hashes[:, 1], True)[1]] = False
        train.drop(DUPLICATE, repeated)
    for spool in [] if options.keep_overlap else others:
        train.drop(OVERLAP, np.isin(train.hashes[:, 0], spool.hashes[spool.kept, 0]))


def hold_out(train: Spool, keys: np.ndarray, seed: int | None = None) -> np.ndarray:
    """Move pairs to validation, with all that share their `keys`. Returns which; none if too few.

    They are those with the lowest hashes, so that a corpus which grows keeps its split. Only runs
    that began with a split drawn from a `seed` go on with that.
    """
    sources, counts = np.unique(keys[train.kept], return_counts=True)
    wanted = min(round(counts.sum() * HELD_OUT_SHARE), MOST_HELD_OUT)
    if len(sources) < (2 if seed is None else 20):
        return np.zeros(len(train.kept), bool)
    order = np.arange(len(sources))
    if seed is None:
        wanted = max(wanted, counts.min())
    else:
        order = np.random.RandomState(seed).permutation(len(sources))
    order = order[counts[order] <= wanted]
    chosen = sources[order[np.cumsum(counts[order]) <= wanted]]
    held = train.kept & np.isin(keys, chosen)
    train.kept &= ~held
    return held


def keep_apart(train: Spool, held_out: np.ndarray) -> None:
    """Drop the pairs that share a side with a `held_out` pair.

    A model that learns both directions would otherwise be validated on what it has seen.
    """
    shared = np.isin(train.hashes, held_out)
    train.drop(OVERLAP, shared[:, 0] | shared[:, 1])


def hashes(texts: Iterable[str]) -> np.ndarray:
    """Return the hashes of the texts, computed as a `Spool` computes them."""
    return np.frombuffer(b"".join(_hash(text.encode()) for text in texts), "<u8")


def _hash(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=8).digest()


def _unequal(sizes: np.ndarray, limit: float) -> np.ndarray:
    """Return which pairs have one side far too long for the other.

    Lengths are in bytes, relative to the corpus's usual ratio, which suits any script.
    """
    both = (sizes > 0).all(1)
    usual = float(np.median(sizes[both, 1] / sizes[both, 0])) if both.any() else 1.0
    source, target = sizes[:, 0] * min(usual, 1) + _SLACK, sizes[:, 1] / max(usual, 1) + _SLACK
    return both & ((source > limit * target) | (target > limit * source))
