"""What passes between a file and a translator."""

import re
from dataclasses import dataclass
from typing import Literal

# A file's inline codes travel as Unicode noncharacters, so they are never taken for its text.
MARK = re.compile("([\ufdd1-\ufdd3])(\\d+)\ufdd4")
Role = Literal["opening", "closing", "alone"]
_SIGNS = {"opening": "\ufdd1", "closing": "\ufdd2", "alone": "\ufdd3"}


@dataclass(frozen=True)
class Segment:
    text: str  # with a `mark` for each inline code
    context: str | None = None  # gettext's
    form: int | None = None  # a number for which the plural is wanted, if the language has several
    codes: tuple[str, ...] = ()  # what the marks stand for, from number 1 on

    def shown(self, text: str) -> str:
        """This segment's text or its translation, as a person would write it."""
        return MARK.sub(lambda found: self.codes[int(found[2]) - 1], text) if self.codes else text


def mark(role: Role, number: int) -> str:
    return f"{_SIGNS[role]}{number}\ufdd4"
