"""Finding the entries of a memory that share words with a new string.

A new string is seldom like an old one as a whole, but its terms have been translated before.
"""

import functools
import itertools
import math
import string
from collections.abc import Collection

import numpy as np

MOST_EXAMPLES = 5
PER_WORD = 40  # of the entries that have a word, only this many of the shortest are looked at
MOST_WORDS = 30  # of a string; the rarest count
_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation + "“”‘’…", " "))
_CHUNK = 50_000


def _words(text: str) -> list[str]:
    return text.lower().translate(_TO_SPACES).split()


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s") for word in _words(text)}


class NearMatches:
    """An index from words to sources, in two arrays, so that a million entries take seconds."""

    def __init__(self, sources: Collection[str]) -> None:
        self._given = sources

    @functools.cached_property
    def _index(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The sources, shortest first; the sorted hashes of their words; and whose each is."""
        sources = sorted(self._given, key=len)
        keys = []
        for first in range(0, len(sources), _CHUNK):
            # One long text is split much faster than many short ones. "\1" ends each source.
            text = " \1 ".join(s.replace("\1", "") for s in sources[first : first + _CHUNK])
            words = f"{text.lower().translate(_TO_SPACES)} \1".replace("s ", " ").split()
            hashes = np.fromiter(map(hash, words), np.int64, len(words))
            is_end = hashes == hash("\1")
            owners = first + np.cumsum(is_end)[~is_end]
            keys.append(hashes[~is_end] << 28 | owners)  # so one sort orders by word, then length
        every = np.sort(np.concatenate(keys))
        return sources, every >> 28, (every & (2**28 - 1)).astype(np.int32)

    def find(self, text: str) -> list[str]:
        """Return sources that cover the text's words: each time the one that adds the most."""
        sources, hashes, owners = self._index
        weights, places = {}, {}
        for word in sorted(_stems(text)):
            key = (np.array([hash(word)]) << 28 >> 28)[0]
            start, end = hashes.searchsorted(key), hashes.searchsorted(key, "right")
            if start < end:
                weights[word] = math.log(1 + len(sources) / (end - start))
                places[word] = owners[start : min(end, start + PER_WORD)].tolist()
        rarest = sorted(weights, key=lambda word: -weights[word])[:MOST_WORDS]
        numbers = dict.fromkeys(itertools.chain(*(places[word] for word in rarest)))
        candidates = {sources[number]: _stems(sources[number]) for number in numbers}

        def gain(source: str) -> float:
            words = candidates[source]
            return sum(weights[word] for word in words & weights.keys()) / (2 + len(words)) ** 0.5

        found: list[str] = []
        while candidates and len(found) < MOST_EXAMPLES:
            found.append(max(candidates, key=gain))
            weights = {w: weight for w, weight in weights.items() if w not in candidates[found[-1]]}
            candidates = {
                s: words for s, words in candidates.items() if not words.isdisjoint(weights)
            }
        return found
