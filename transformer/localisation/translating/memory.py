"""Strings that people have already translated, which come back as they wrote them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from transformer.localisation.protection.codes import arguments
from transformer.localisation.protection.plurals import MILLION
from transformer.localisation.translating.near_matches import NearMatches
from transformer.text.normalizing import normalize
from transformer.text.results import Notice
from transformer.text.segments import MARK, Entry, Segment

# An entry serves whichever of these it ends with. A question is another sentence.
_CLOSING = ".:!…。！： \u00a0\u202f"


@dataclass(frozen=True)
class Match:
    translation: str | None = None
    warnings: tuple[Notice, ...] = ()  # about an entry that was passed over


class Memory:
    """`entries` are pairs, or an `Entry` each. They come before those of the memory `behind`."""

    def __init__(self, entries: Iterable[tuple] = (), behind: "Memory | None" = None) -> None:
        self._entries: dict[str, list[tuple]] = {}
        for entry in entries:
            if entry[1].strip():
                self._entries.setdefault(_key(entry[0]), []).append(entry)
        self._behind = behind or None
        self._near = NearMatches(self._entries)

    def __bool__(self) -> bool:
        return bool(self._entries or self._behind)

    def find(self, segment: Segment, protect: bool) -> Match:
        """Return the latest entry of that context, or else of any that does not contradict it."""
        warnings: list[Notice] = []
        shown = segment.shown(segment.text)
        for text in dict.fromkeys([segment.text, shown]) if self._entries else ():
            for source, target, *_ in self._candidates(text, segment, protect):
                if protect and arguments(source) != arguments(target):
                    phrase = (
                        f"the memory's {target!r:.80} has other placeholders, and is passed over"
                    )
                    warnings = warnings or [Notice(phrase)]
                    continue
                found = _spaced_like(text, source, _punctuated_like(text, source, target))
                if translation := found if text == segment.text else _with_marks(segment, found):
                    return Match(translation, tuple(warnings))
        return self._behind.find(segment, protect) if self._behind else Match(None, tuple(warnings))

    def examples(self, text: str) -> list[str]:
        """Return the translations of a few entries that together have most of a text's words."""
        keys = self._near.find(text) if self._entries else []
        examples = [self._entries[key][-1][1] for key in keys]
        return examples + (self._behind.examples(text) if self._behind else [])

    def _candidates(self, text: str, segment: Segment, protect: bool) -> list[Entry]:
        def serves(entry: Entry) -> bool:
            if entry.context and segment.context not in (None, entry.context):
                return False
            if not protect and _closing(entry.source) != _closing(text):
                return False
            return segment.form in (entry.counts or (None, MILLION))

        entries = filter(serves, (Entry(*e) for e in reversed(self._entries.get(_key(text), []))))
        return sorted(
            entries,
            key=lambda e: (_closing(e.source) != _closing(text), e.context != segment.context),
        )


def _key(text: str) -> str:
    key = " ".join((text if text.isascii() else normalize(text)).split())
    return key.rstrip(_CLOSING) or key


def _closing(text: str) -> str:
    text = text.rstrip()
    return text[len(text.rstrip(_CLOSING)) :].strip()


def _punctuated_like(text: str, source: str, target: str) -> str:
    """Return the entry's target with the text's closing punctuation, where that is another."""
    if _closing(text) == _closing(source):
        return target
    words = target.rstrip()
    is_abbreviation = not _closing(source) and words.endswith(".")
    closing = _closing(text).removeprefix("." if is_abbreviation and _closing(text) == "." else "")
    return (words if is_abbreviation else words.rstrip(_CLOSING)) + closing + target[len(words) :]


def _spaced_like(text: str, source: str, target: str) -> str:
    """Return the target with the text's own spacing around it, where that is not the entry's."""

    def edges(text: str) -> tuple[str, str]:
        return text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]

    before, after = (
        wanted if wanted != of_source or ("\n" in wanted) != ("\n" in of_target) else of_target
        for wanted, of_source, of_target in zip(
            edges(text), edges(source), edges(target), strict=True
        )
    )
    return before + target.strip() + after


def _with_marks(segment: Segment, target: str) -> str | None:
    """Return the target with marks in the place of the segment's codes, if it has just those."""
    marks: dict[str, list[str]] = {}
    for found in MARK.finditer(segment.text):
        marks.setdefault(segment.shown(found[0]), []).append(found[0])
    if "" in marks or any(target.count(code) != len(own) for code, own in marks.items()):
        return None
    pattern = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    return re.sub(pattern, lambda code: marks[code[0]].pop(0), target) if marks else target
