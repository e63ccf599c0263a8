"""What passes between a file and a translator."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

# A file's inline codes travel as marks. These are made of Unicode noncharacters, so they are never
# taken for its text. A code that stands alone takes the place of a word, as a variable does. An
# anchor, such as a footnote's number, only follows one.
Role = Literal["opening", "closing", "alone", "anchor"]
_SIGNS: dict[Role, str] = {
    "opening": "\ufdd1",
    "closing": "\ufdd2",
    "alone": "\ufdd3",
    "anchor": "\ufdd5",
}
ROLES = {sign: role for role, sign in _SIGNS.items()}
MARK = re.compile("([\ufdd1-\ufdd3\ufdd5])(\\d+)\ufdd4")


@dataclass(frozen=True)
class Segment:
    """A text to translate."""

    text: str  # with a `mark` for each inline code
    context: str | None = None  # gettext's
    form: int | None = None  # a number by which a memory finds this plural form, if it needs one
    codes: tuple[str, ...] = ()  # what the marks stand for, from number 1 on
    count: str | None = None  # a number of this plural form's category, for the model to see
    max_length: int | None = None  # the characters that the translation should fit in

    def shown(self, text: str) -> str:
        """Return this segment's text or its translation as a person would write it."""
        return MARK.sub(lambda found: self.codes[int(found[2]) - 1], text) if self.codes else text


class Entry(NamedTuple):
    """A text and a person's translation of it."""

    source: str
    target: str
    context: str | None = None
    counts: frozenset[int] | None = None  # the numbers that it serves, if it is one plural form


def mark(role: Role, number: int) -> str:
    return f"{_SIGNS[role]}{number}\ufdd4"


class Several(str):
    """A text with alternatives: a cell's list of references, or a search's best outputs."""

    texts: tuple[str, ...]

    def __new__(cls, texts: Sequence[str]) -> "Several":
        first = super().__new__(cls, texts[0] if texts else "")
        first.texts = tuple(texts)
        return first
