"""Putting tags back around the target's words, by their alignment with the source's."""

import re
from collections.abc import Sequence

import numpy as np

from transformer.localisation.protection.elements import Element
from transformer.localisation.protection.masks import NAME
from transformer.text.scripts import UNSPACED

# What is aligned: a number, a word, a character of a script without spaces, or a sign.
_SPACED = r"(?:[\uac00-\ud7af]|(?!" + UNSPACED.pattern + r")[\w\u0300-\u0dff])"
_WORD = re.compile(rf"\d+(?:[.,]\d+|\s\d{{3}}\b)+|{_SPACED}+|[^\s]")
THRESHOLD = 0.45  # the share of a word's attention that must fall on an element
RELATIVE_THRESHOLD = 0.6  # or this much of the highest share, if that is less
NEAR_THE_PEAK = 0.9  # of the highest share
SMALL_WORD = 3  # letters
Run = tuple[int, int]  # of target words: the first, and the one after the last


def words_of(text: str) -> list[tuple[int, int]]:
    return [word.span() for word in _WORD.finditer(text)]


def put_back(
    source: str, target: str, elements: Sequence[Element], attention: np.ndarray
) -> str | None:
    """Return the target with each element around at least one word; None if it has too few.

    `attention` is `[target words, source words]`, and each row adds up to 1.
    """
    projection = _Projection(source, target, attention)
    everything = 0, len(projection.target_words)
    if not projection.place([element for element in elements if element.closing], everything):
        return None
    projection.place_anchors([element for element in elements if not element.closing])
    before, after = projection.before, projection.after
    parts: list[str] = []
    done = 0
    for number, (start, end) in enumerate(projection.target_words):
        parts += target[done:start], *before[number], target[start:end], *after[number]
        done = end
    return "".join(parts) + target[done:]


class _Projection:
    def __init__(self, source: str, target: str, attention: np.ndarray) -> None:
        self._source, self.source_words, self.target_words = (
            source,
            words_of(source),
            words_of(target),
        )
        self._sources = [source[start:end] for start, end in self.source_words]
        self._targets = [target[start:end] for start, end in self.target_words]
        self._is_word = [word[0].isalnum() for word in self._targets]
        self._attention = attention.copy()
        # A mask, a number or a name that stands once on each side needs no attention to find it.
        for column, word in enumerate(self._sources):
            is_copied = NAME.fullmatch(word) or word[0].isdigit() or len(word) > 3
            if is_copied and self._sources.count(word) == self._targets.count(word) == 1:
                self._attention[self._targets.index(word)] = np.arange(len(self._sources)) == column
        self.before: list[list[str]] = [[] for _ in self._targets]
        self.after: list[list[str]] = [[] for _ in self._targets]

    def place(self, siblings: Sequence[Element], room: Run) -> bool:
        """Give each element a run of words within `room`, the best aligned first."""
        gains = {number: self._gains(element) for number, element in enumerate(siblings)}
        free, runs = [room[0] <= i < room[1] for i in range(len(self._targets))], {}
        for number in sorted(gains, key=lambda n: -gains[n][slice(*room)].max(initial=-1)):
            spare = sum(a and b for a, b in zip(free, self._is_word, strict=True))
            spare -= sum(_words_needed(siblings[n]) for n in gains if n not in runs and n != number)
            run = self._best_run(gains[number], free, _words_needed(siblings[number]), spare)
            if run is None:
                return False
            run = self._without_leading_words(siblings[number], run)
            runs[number] = run = self._with_signs(siblings[number], run, free)
            free[slice(*run)] = [False] * (run[1] - run[0])
        for number, (first, end) in runs.items():
            self.before[first].append(siblings[number].opening)
            self.after[end - 1].insert(0, siblings[number].closing)
            if not self.place(siblings[number].children, (first, end)):
                return False
        return True

    def place_anchors(self, anchors: Sequence[Element]) -> None:
        """Put each beside the word that translates its neighbour. They keep their order."""
        places = []
        for anchor in anchors:
            has_space_before = self._source[anchor.start - 1 : anchor.start] in ("", " ")
            earlier = sum(start < anchor.start for start, _ in self.source_words)
            leads = has_space_before and earlier < len(self.source_words)
            column = earlier if leads else max(earlier - 1, 0)
            places.append((int(self._attention[:, column].argmax()), not leads))
        for anchor, (number, follows) in zip(anchors, sorted(places), strict=True):
            (self.after if follows else self.before)[number].append(anchor.opening)

    def _columns(self, element: Element) -> list[int]:
        spans = enumerate(self.source_words)
        return [i for i, (start, end) in spans if start < element.end and end > element.start]

    def _gains(self, element: Element) -> np.ndarray:
        shares = self._attention[:, self._columns(element)].sum(1)
        return shares - min(THRESHOLD, RELATIVE_THRESHOLD * shares.max(initial=0))

    def _best_run(self, gains: np.ndarray, free: list[bool], fewest: int, most: int) -> Run | None:
        """Return the run of free words with the largest sum. It starts and ends with a word."""
        best, best_sum = None, -np.inf
        for first in range(len(gains)):
            total, words = 0.0, 0
            for last in range(first, len(gains)) if self._is_word[first] else ():
                words += self._is_word[last]
                if not free[last] or words > most:
                    break
                total += gains[last] if self._is_word[last] else 0
                if self._is_word[last] and words >= fewest and total > best_sum:
                    best, best_sum = (first, last + 1), total
        return best

    def _without_leading_words(self, element: Element, run: Run) -> Run:
        """Leave out what leads up to the element's translation: `auf <b>Speichern</b>`.

        A model looks at a noun while it chooses the preposition and the article, but most of all as
        it writes the noun. So a run with more words than its source begins where attention peaks.
        """
        columns, (first, end) = self._columns(element), run
        if element.children or UNSPACED.match(self._targets[first]):  # a character is no word
            return run
        shares = self._attention[:, columns].sum(1)
        fewest = max(sum(self._sources[i][0].isalnum() for i in columns), 1)
        words = [i for i in range(first, end) if self._is_word[i]]
        while len(words) > fewest and shares[words[0]] < NEAR_THE_PEAK * shares[words].max():
            del words[0]
        # A label within a sentence has a capital, and so has its translation: `sur <b>OK</b>`.
        if len(words) > 1 and columns and columns[0] and self._sources[columns[0]][0].isupper():
            leading, following = self._targets[words[0]], self._targets[words[1]]
            if leading.islower() and len(leading) <= SMALL_WORD and following[0].isupper():
                del words[0]
        return words[0], end

    def _with_signs(self, element: Element, run: Run, free: list[bool]) -> Run:
        """Take in the punctuation beside a run, as far as the source's element has some there."""
        words, (first, end) = [self._sources[i] for i in self._columns(element)], run
        for word in words:
            if word[0].isalnum() or not (first and free[first - 1]) or self._is_word[first - 1]:
                break
            first -= 1
        for word in reversed(words):
            if word[0].isalnum() or not (end < len(free) and free[end]) or self._is_word[end]:
                break
            end += 1
        return first, end


def _words_needed(element: Element) -> int:
    return max(sum(map(_words_needed, element.children)), 1)
