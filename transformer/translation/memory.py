"""Strings that people have already translated, which come back as they wrote them."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from transformer.console import warn
from transformer.errors import InputError
from transformer.text.codes import arguments
from transformer.text.normalizing import normalize
from transformer.text.segments import MARK, Segment
from transformer.translation.results import Draft

# Source and target. From a catalogue, also the context, and the numbers that a plural form serves.
Entry = tuple[Any, ...]


class Memory:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._entries: dict[str, list[Entry]] = {}
        for entry in entries:
            if entry[1].strip():
                self._entries.setdefault(_key(entry[0]), []).append(entry)

    def __bool__(self) -> bool:
        return bool(self._entries)

    def find(self, segment: Segment, protect: bool) -> Draft:
        """The latest entry of that context, or else of any that does not contradict it.

        The draft is `remembered` if there is one. Its notes tell of entries passed over.
        """
        if not self._entries:
            return Draft("")
        text, notes = segment.shown(segment.text), []
        latest = self._entries.get(_key(text), [])[::-1]
        entries: list[Entry] = [(*entry, None, None)[:4] for entry in latest]
        for source, target, context, form in sorted(entries, key=lambda e: e[2] != segment.context):
            is_that_form = segment.form in form if form else segment.form is None
            if not is_that_form or (context and segment.context not in (None, context)):
                continue
            if protect and arguments(source) != arguments(target):
                notes.append(
                    f"the memory's {target!r:.80} has other placeholders, and is passed over"
                )
            elif found := _with_marks(segment, _spaced_like(text, source, target)):
                return Draft(found, notes=tuple(notes[:1]), remembered=True)
        return Draft("", notes=tuple(notes[:1]))


def read_entries(
    given: Any, name: str, source_lang: str | None, target_lang: str | None
) -> Iterator[Entry]:
    """Of a path, or of a list of paths and pairs, in the model's direction."""
    one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    items = given.items() if isinstance(given, dict) else [given] if one else given
    for item in [] if given is None else items:
        if isinstance(item, str | os.PathLike):
            from transformer.formats import NoPairs, Reader

            reader = Reader(item, source_lang=source_lang, target_lang=target_lang)
            try:
                yield from reader.entries()
            except NoPairs as error:
                warn(f"--{name} {item} adds nothing. {error}")
            else:
                for warning in reader.warnings:
                    warn(warning)
        elif isinstance(item, tuple | list) and [isinstance(s, str) for s in item] == [True, True]:
            yield tuple(item)
        else:
            raise InputError(f"{name} takes paths, or pairs of strings, and not {item!r:.80}.")


def _key(text: str) -> str:
    return " ".join((text if text.isascii() else normalize(text)).split())


def _spaced_like(text: str, source: str, target: str) -> str:
    """As written, but with the text's own spacing around it where that is not the entry's."""
    ours, theirs, written = (
        (t[: len(t) - len(t.lstrip())], t[len(t.rstrip()) :]) for t in (text, source, target)
    )
    before, after = (
        own if own != entry or ("\n" in own) != ("\n" in kept) else kept
        for own, entry, kept in zip(ours, theirs, written, strict=True)
    )
    return before + target.strip() + after


def _with_marks(segment: Segment, target: str) -> str | None:
    """With the segment's marks in the place of its inline codes, if it has just those."""
    if not segment.codes:
        return target
    marks: dict[str, list[str]] = {}
    for found in MARK.finditer(segment.text):
        marks.setdefault(segment.shown(found[0]), []).append(found[0])
    if "" in marks or any(target.count(code) != len(own) for code, own in marks.items()):
        return None
    pattern = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    return re.sub(pattern, lambda code: marks[code[0]].pop(0), target) if marks else target
