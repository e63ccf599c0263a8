"""How good a valid candidate is: the model's score, and plain evidence for and against it.

A new rule about output is one more flaw here.
"""

import enum
import re
from collections import Counter
from collections.abc import Sequence

import regex

from transformer.localisation.protection.codes import TAGS, find_codes, without_codes
from transformer.localisation.protection.numbers import missing_numbers
from transformer.localisation.translating.rules import Rules
from transformer.text.normalizing import split_tag
from transformer.text.results import EMPTY, Notice

MEMORY_WEIGHT = 2.5  # what a candidate gains if all of its wording is in the memory's examples
SHORTEST_SHARE = 0.5  # of its source's length, below which a translation has likely lost a part
_LIKE_ITS_SOURCE = "the output is much like its source, and may be untranslated"
_GRAM = 5  # characters
_LOOP = re.compile(r"(.{2,80}?)\1{3,}|(.{8,80}?)\2{2,}")
_WORD = regex.compile(r"\p{L}{3,}")
_CLOSING = regex.compile(r"([.:?!…。：？！؟।]?)[\p{Pe}\p{Pf}\p{Pi}\"'\s]*$")
_SAME_MARK = str.maketrans("…。।：？؟！", "...:??!")


class Flaw(enum.Enum):
    """Each costs so much of the score, which is the mean log-probability of a token."""

    UNENDED = 100.0
    REPEATS = 3.0
    LEADING_HYPHEN = 2.5
    COPY = 2.0  # of ordinary words
    SAME_LABEL = 0.1  # which may be a name, or the same word in both languages
    OTHER_PUNCTUATION = 0.3


SERIOUS = {Flaw.REPEATS, Flaw.LEADING_HYPHEN, Flaw.COPY}  # these are worth a wider search


def flaws(source: str, translation: str, rules: Rules) -> set[Flaw]:
    found = set()
    if repeats_itself(translation) and not repeats_itself(source):
        found.add(Flaw.REPEATS)
    if translation.startswith(("-", "–")) and not source.startswith(("-", "–", "—")):
        found.add(Flaw.LEADING_HYPHEN)
    if rules.changes_language and _is_copy(source, translation):
        found.add(Flaw.COPY)
    elif rules.changes_language and source.casefold() == translation.casefold():
        found.add(Flaw.SAME_LABEL)
    if _closing_mark(source) != _closing_mark(translation):
        found.add(Flaw.OTHER_PUNCTUATION)
    return found


def wording_of(examples: Sequence[str]) -> set[str]:
    return {gram for example in examples for gram in _grams(without_codes(example))}


def rank(score: float, translation: str, found: set[Flaw], wording: set[str]) -> float:
    """Return a candidate's worth. `wording` is what the team has written for similar sources."""
    grams = _grams(translation) if wording else []
    known = sum(gram in wording for gram in grams) / max(len(grams), 1)
    return score + MEMORY_WEIGHT * known - sum(flaw.value for flaw in found)


def count_words(text: str) -> int:
    return len(re.findall(r"[^\W_]+", text))


def doubts(source: str, translation: str, found: set[Flaw]) -> list[Notice]:
    """Return the signs that one sentence has gone wrong, which the others of a text would hide."""
    # A script may need few characters, or few bytes, but none needs few of both.
    sizes = [(len(text), len(text.encode())) for text in (source, translation)]
    is_short = all(new < SHORTEST_SHARE * old for old, new in zip(*sizes, strict=True))
    phrases = [_LIKE_ITS_SOURCE] if Flaw.COPY in found else []
    if is_short and len(source) >= 25:
        phrases.append("the output is far shorter than its source")
    return list(map(Notice, phrases))


def warnings_for(source: str, translation: str, rules: Rules) -> list[Notice]:
    """Return the signs that a whole translation has gone wrong."""
    source, phrases = split_tag(source)[1], []
    source_words, words = without_codes(source), without_codes(translation)
    if not rules.protect:  # with protection these cannot happen
        lost = _named_codes(source) - _named_codes(translation)
        phrases += [f"the {kind} {code} is missing" for kind, code in lost]
        numbers = missing_numbers(source_words, words, rules.languages)
        phrases += [f"the number {number[0]} is missing" for number in numbers]
    if repeats_itself(translation) and not repeats_itself(source):
        phrases.append("the output repeats itself")
    if rules.changes_language and _is_copy(source_words, words):
        phrases.append(_LIKE_ITS_SOURCE)
    if not re.search(r"\w", source) and re.search(r"\w", translation):
        phrases.append("the source has no words")
    return [*map(Notice, phrases), *([] if translation else [EMPTY])]


def repeats_itself(text: str) -> bool:
    return any(re.search(r"[^\W\d]", match[0]) for match in _LOOP.finditer(text + " "))


def _is_copy(source: str, translation: str) -> bool:
    """Return whether nearly all of the source's ordinary words are still there."""
    words = _WORD.findall(source)
    if len(words) < 2 or not any(word.islower() for word in words):
        return False
    kept = set(_WORD.findall(translation.casefold()))
    return sum(word.casefold() in kept for word in words) >= 0.8 * len(words)


def _closing_mark(text: str) -> str:
    found = _CLOSING.search(text[-8:])
    return found[1].translate(_SAME_MARK) if found else ""


def _grams(text: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", text.casefold())
    text = f" {' '.join(words)} "
    return [text[i : i + _GRAM] for i in range(len(text) - _GRAM + 1)]


def _named_codes(text: str) -> Counter[tuple[str, str]]:
    return Counter(
        ("URL" if code.kind == "URL" else "tag" if code.kind in TAGS else "placeholder", code.text)
        for code in find_codes(text)
        if code.kind not in ("choice", "code", "emoji", "entity")
    )
