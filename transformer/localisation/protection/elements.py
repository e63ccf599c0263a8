"""Taking paired tags out of a sentence, so that the model reads plain text."""

from collections.abc import Iterator
from dataclasses import dataclass

from transformer.localisation.protection.masks import GROUP, STAND_IN, Spans
from transformer.text.scripts import LETTER


@dataclass(frozen=True)
class Element:
    """A pair of tags around `text[start:end]`. An anchor has only the first, and holds nothing."""

    start: int
    end: int
    opening: str
    closing: str = ""
    children: tuple["Element", ...] = ()

    def walk(self) -> Iterator["Element"]:
        yield self
        for child in self.children:
            yield from child.walk()


def partners(text: str, spans: Spans) -> dict[int, int]:
    """Return the place of each paired tag's partner, by its own place."""
    found, opened = {}, []
    for stand_in in STAND_IN.finditer(text):
        if spans.kind(stand_in[0]) == "opening":
            opened.append(stand_in.start())
        elif spans.kind(stand_in[0]) == "closing" and opened:
            found[stand_in.start()] = opened[-1]
            found[opened.pop()] = stand_in.start()
    return found


def take_out(text: str, spans: Spans, deepest: int = 20) -> tuple[str, list[Element]]:
    """Return the text without its anchors and the tags that are around words, and those elements.

    Other tags stay, to be masked: unpaired ones, and those of `<b>%s</b>` or `x<sup>2</sup>`.
    """
    if not spans.within(text):
        return text, []
    partner = partners(text, spans)
    plain: list[str] = []
    levels: list[list[Element]] = [[]]  # the finished children of each element that is open
    opened: list[tuple[int, int]] = []  # the place of its tag, and its start in `plain`
    for place, character in enumerate(text):
        end = partner.get(place, -1)
        if spans.kind(character) == "anchor":
            levels[0].append(Element(len(plain), len(plain), character))
        elif end > place and len(opened) < deepest and _holds_words(text, place, end, spans):
            if plain and plain[-1].isalnum() and spans.kind(text[place - 1]) == "closing":
                plain += " " if text[place + 1].isupper() else ""  # as in <li>One</li><li>Two</li>
            opened.append((place, len(plain)))
            levels.append([])
        elif opened and end == opened[-1][0]:
            children = tuple(levels.pop())
            levels[-1].append(Element(opened.pop()[1], len(plain), text[end], character, children))
        elif character != " " or plain[-1:] not in ([], [" "]):
            plain.append(character)
    result = "".join(plain)
    within_masks = {
        i for group in GROUP.finditer(result) for i in range(group.start() + 1, group.end())
    }
    edges = {edge for top in levels[0] for one in top.walk() for edge in (one.start, one.end)}
    return (text, []) if edges & within_masks else (result.rstrip(" "), levels[0])


def _holds_words(text: str, start: int, end: int, spans: Spans) -> bool:
    content = text[start + 1 : end]
    if LETTER.search(content):
        return True
    is_within_a_word = text[start - 1 : start].isalnum() or text[end + 1 : end + 2].isalnum()
    has_number = any(character.isdigit() or spans.is_count(character) for character in content)
    return has_number and not is_within_a_word
