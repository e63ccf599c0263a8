"""Training pairs, masked as translating will mask its sources."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from transformer.localisation.protection.codes import arguments, find_codes, without_codes
from transformer.localisation.protection.elements import take_out
from transformer.localisation.protection.masks import NAME, Spans, count_masks, mask
from transformer.localisation.protection.typography import INVISIBLE
from transformer.reading.request import Pair
from transformer.text.normalizing import normalize, split_tag
from transformer.text.scripts import LETTER

SAMPLE = 8000  # pairs, from which the task and its words are judged
PRACTICE = 0.05  # of the pairs have masks at least
SHOWN = 5  # the first pairs get no practice, for the user sees them
_WORD = re.compile(r"(?<![\w'’-])\w{3,}(?![\w'’-])")


def keeps_codes(pairs: Sequence[Pair]) -> bool:
    """Return whether the task is like translating.

    One that spells numbers out, or writes code, is not.
    """
    kept: dict[str, list[bool]] = {"codes": [], "digits": [], "signs": []}
    for source, target in pairs:
        source = split_tag(source)[1]
        source_codes, target_codes = _codes(source), _codes(target)
        if source_codes or target_codes:
            kept["codes"].append(source_codes == target_codes)
        if digits := Counter(re.findall(r"\d", without_codes(source))):
            kept["digits"].append(not digits - Counter(target))
        if not LETTER.search(source):
            kept["signs"].append(source == target)
    rare = max(len(pairs) / 50, 2)  # captions often spell a small number out
    return all(len(found) < rare or sum(found) > len(found) / 3 for found in kept.values())


def _codes(text: str) -> set[str]:
    """Return what protection would make a translation keep, and would forbid it to add."""
    kinds = {code.kind for code in find_codes(text)}
    return arguments(text) | (kinds & {"emoji", "URL", "entity"})


def masked(pair: Pair) -> Pair:
    """Return a pair as translating shows it: without paired tags, and with its other codes masked.

    A pair whose sides have different codes stays as it is.
    """
    spans = Spans()
    source, target = (spans.condense(side, find_codes(side)) for side in pair)
    source = normalize(INVISIBLE.sub("", source)) if not source.isascii() else source
    if not spans.of:
        return source, target
    if Counter(spans.within(source)) != Counter(spans.within(target)):
        return pair
    source, target = (take_out(side, spans)[0] for side in (source, target))
    source, source_masks = mask(source, spans, count_masks(source, spans))
    target, target_masks = mask(target, spans, {}, like=source_masks)
    return (source, target) if source_masks.keys() == target_masks.keys() else pair


class Practice:
    """Teaches masks where a corpus has too few, by hiding words that translate each other."""

    def __init__(self, sample: Sequence[Pair], seed: int) -> None:
        having = sum(bool(find_codes(source)) for source, _ in sample) / max(len(sample), 1)
        self._share, self._seed = PRACTICE - having, seed
        self._words = _dictionary(sample) if self._share > 0 else {}

    def added(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Yield the pairs with masks added.

        The same pairs and seed give the same, as resuming needs.
        """
        rng = random.Random(self._seed)
        for number, pair in enumerate(pairs):
            chosen = rng.random() < self._share and number >= SHOWN and " " in pair[0]
            if chosen and not NAME.search(pair[0]):
                tag, source = split_tag(pair[0])
                source, target = self._with_masks((source, pair[1]), rng)
                pair = tag + source, target
            yield pair

    def _with_masks(self, pair: Pair, rng: random.Random) -> Pair:
        source_words, target_words = (Counter(_WORD.findall(side)) for side in pair)
        found = {self._words.get(w, w): w for w in source_words if source_words[w] == 1}
        found = {target: source for target, source in found.items() if target_words[target] == 1}
        number = 1 if rng.random() < 0.7 else 2 + int(rng.random() * 6)
        if not found:  # as in a script without spaces
            return f"X{number} {pair[0]}", f"X{number} {pair[1]}"
        kept = set(sorted(found, key=lambda _: rng.random())[: 1 + int(rng.random() * 3)])
        changes: tuple[dict[str, str], ...] = {}, {}
        for target in filter(kept.__contains__, found):
            tagged = rng.random() < 0.25  # like <b>a word</b>
            for change, word in zip(changes, (found[target], target), strict=True):
                change[word] = f"X{number} {word} X{number + 1}" if tagged else f"X{number}"
            number += 1 + tagged
        return _changed(pair[0], changes[0]), _changed(pair[1], changes[1])


def _changed(text: str, words: dict[str, str]) -> str:
    return _WORD.sub(lambda word: words.get(word[0], word[0]), text)


def _dictionary(pairs: Sequence[Pair]) -> dict[str, str]:
    """Return the words that occur together far more often than apart, by Dice's measure."""
    words = [[list(dict.fromkeys(_WORD.findall(side)))[:30] for side in pair] for pair in pairs]
    sources, targets = (Counter(word for pair in words for word in pair[side]) for side in (0, 1))
    both = Counter(
        (a, b)
        for source_words, target_words in words
        for a in source_words
        if (times := sources[a]) > 2
        for b in target_words
        if times / 3 < targets[b] < 3 * times  # no others can reach the share below
    )
    dice = {
        (a, b): share
        for (a, b), count in both.items()
        if count > 2 and (share := 2 * count / (sources[a] + targets[b])) > 0.5
    }
    return dict(sorted(dice, key=dice.__getitem__))  # so that a word's best partner comes last
