"""One mask for all that must survive translation: `Delete %s?` becomes `Delete X1?`.

A count is masked as a number, so that the model inflects its noun: `%d files` becomes `25 files`.
While a text is worked on, each span is one private character, its stand-in. So normalising,
splitting and changing case cannot harm it.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from transformer.localisation.protection.codes import Code, is_count
from transformer.text.scripts import UNSPACED

_FIRST = 0xF0000
STAND_IN = re.compile("[\U000f0000-\U0010ffff]")
NAME = re.compile(r"X\d+")
# Spans that touch share a mask, because fewer are kept more often. A real "X1" needs one too.
GROUP = re.compile(
    rf"{STAND_IN.pattern}(?:[^\w\s]{{0,3}}{STAND_IN.pattern})*"
    r"|(?<![A-Za-z\d])[A-Za-z\d]*?X\d[A-Za-z\d]*"
)
_COUNTS = "25", "37", "48", "59", "66", "78"  # models spell smaller ones out


class Span(NamedTuple):
    text: str
    kind: str  # a code's, "word" for what must be copied, or "term"
    becomes: str


class Mask(NamedTuple):
    """What it hides, and on which sides it was given a space that must go again."""

    hidden: str
    joins_left: bool
    joins_right: bool


@dataclass
class Spans:
    """Those of one line, by their stand-ins."""

    shown: Callable[[str], str] = str  # tells what a file's mark stands for
    of: dict[str, Span] = field(default_factory=dict)
    _stand_ins: dict[Span, str] = field(default_factory=dict)

    def stand_in(self, span: Span) -> str:
        character = self._stand_ins.setdefault(span, chr(_FIRST + len(self._stand_ins)))
        self.of[character] = span
        return character

    def condense(self, text: str, codes: Iterable[Code]) -> str:
        """Return the text with a stand-in for each code."""
        parts: list[str] = []
        start = 0
        for code in codes:
            parts += text[start : code.start], self.stand_in(Span(code.text, code.kind, code.text))
            start = code.end
        return "".join(parts) + text[start:]

    def kind(self, character: str) -> str | None:
        return self.of[character].kind if character in self.of else None

    def is_count(self, character: str) -> bool:
        return character in self.of and is_count(self.shown(self.of[character].text))

    def source(self, text: str) -> str:
        return text.translate({ord(c): self.of[c].text for c in self.within(text)})

    def target(self, text: str) -> str:
        return text.translate({ord(c): self.of[c].becomes for c in self.within(text)})

    def within(self, text: str) -> list[str]:
        return [c for c in STAND_IN.findall(text) if c in self.of] if self.of else []


def count_masks(text: str, spans: Spans, count: str | None = None) -> dict[int, str]:
    """Return a number for each count, by its place in the text.

    `count` is given for a plural form. It goes to the placeholder that stands before a word.
    """
    if not spans.within(text):
        return {}
    alone = [
        group.start()
        for group in GROUP.finditer(text)
        if spans.kind(group[0]) in ("placeholder", "ordered")
        and not re.search(r"[A-Za-z\d]|[.,:/]\d", text[group.end() : group.end() + 2].split(" ")[0])
        and not re.search(
            r"[A-Za-z\d]\Z|\d[.,:/]\Z", text[max(group.start() - 2, 0) : group.start()]
        )
    ]
    places = [place for place in alone if spans.is_count(text[place])]
    taken = set(re.findall(r"\d+(?:\.\d+)?", text))
    numbers = [number for number in _COUNTS if number not in taken and number != count]
    if count and count not in taken:
        before_a_word = [p for p in places or alone if re.match(r" \w", text[p + 1 : p + 3])]
        for place in (before_a_word or places)[:1]:
            return {place: count} | dict(
                zip((p for p in places if p != place), numbers, strict=False)
            )
    return dict(zip(places, numbers, strict=False))


def mask(
    text: str, spans: Spans, counts: dict[int, str], like: dict[str, Mask] | None = None
) -> tuple[str, dict[str, Mask]]:
    """Return the text for the model, and its masks by name. A target is named `like` its source."""
    masks: dict[str, Mask] = {}
    unused = {name: other.hidden for name, other in (like or {}).items()}
    numbers = iter(range(len(unused) + 1, 2**31))

    def named(group: re.Match[str]) -> str:
        before, after = text[group.start() - 1 : group.start()], text[group.end() : group.end() + 1]
        left = before.isalnum() or (spans.kind(group[0][0]) == "closing" and bool(before.strip()))
        right = after.isalnum() or (spans.kind(group[0][-1]) == "opening" and bool(after.strip()))
        same = next((name for name, hidden in unused.items() if hidden == group[0]), None)
        name = same or counts.get(group.start()) or f"X{next(numbers)}"
        unused.pop(name, None)
        masks[name] = Mask(
            group[0], left and not UNSPACED.match(before), right and not UNSPACED.match(after)
        )
        return (" " if left else "") + name + (" " if right else "")

    return (GROUP.sub(named, text) if spans.within(text) else text), masks


def unmask(output: str, masks: dict[str, Mask]) -> str | None:
    """Return the output with stand-ins again; None unless it has each mask once, and no other."""
    counts = [name for name in masks if name[0] != "X"]
    spellings = [name.replace(".", "[.,]").replace("000", r"[\s.,]?000") for name in counts]
    pattern = "|".join([NAME.pattern, *(rf"(?<!\d)(?<!\d[.,]){s}(?![.,]?\d)" for s in spellings)])
    parts = re.split(f"({pattern})", output)
    by_digits = {name.replace(".", ""): name for name in masks}
    names = [by_digits.get(re.sub(r"[\s.,]", "", part), "") for part in parts[1::2]]
    if Counter(names) != Counter(masks.keys()):
        return None
    for i, name in zip(range(1, len(parts), 2), names, strict=True):
        parts[i], joins_left, joins_right = masks[name]
        parts[i - 1] = parts[i - 1].rstrip(" ") if joins_left else parts[i - 1]
        parts[i + 1] = parts[i + 1].lstrip(" ") if joins_right else parts[i + 1]
    return "".join(parts)
