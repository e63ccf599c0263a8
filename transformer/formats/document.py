"""A file to translate: its text, and the gaps in it that translations fill.

Libraries that load and save a format restyle it, so each format finds places in the text, and all
the rest stays byte for byte.
"""

import bisect
import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from transformer.errors import InputError
from transformer.formats.packing import MIB, File
from transformer.formats.text import undecodable
from transformer.text.segments import MARK, Role, Segment, mark

MAX_BYTES = 64 * MIB
LINE_END = re.compile(r"\r\n|\r|\n")
_OUR_SIGNS = re.compile("[\ufdd1-\ufdd4]")


class Translation(NamedTuple):
    text: str  # with the segment's marks
    reviewed: bool  # a person wrote it


Translations = Sequence[Translation | None]  # None stays untranslated
Edit = tuple[int, int, str]  # from, to, and what goes there


@dataclass(frozen=True)
class Gap:
    start: int  # where to look for it
    segments: Sequence[Segment]
    fill: Callable[[Translations], Sequence[Edit]]  # none, if it cannot take these
    name: str | None = None  # if a line's number would not do


@dataclass
class Document:
    text: str
    encode: Callable[[str], bytes]
    gaps: list[Gap] = field(default_factory=list)
    kept: int = 0  # entries that had a translation
    once_changed: list[Edit] = field(default_factory=list)  # such as its language's name

    def edited(self, edits: Sequence[Edit]) -> bytes:
        every = [*self.once_changed, *edits] if edits else []
        return self.encode(spliced(self.text, every))

    def places(self) -> list[str]:
        """Of each gap, for a person."""
        ends = [found.start() for found in LINE_END.finditer(self.text)]
        return [gap.name or f"line {bisect.bisect_left(ends, gap.start) + 1}" for gap in self.gaps]


class Inline:
    """Puts a segment together from text and inline codes, and takes its translation apart."""

    def __init__(self) -> None:
        self.codes: list[str] = []
        self._shown: list[str] = []
        self._parts: list[str] = []

    def text(self, text: str) -> None:
        self._parts.append(_OUR_SIGNS.sub("", text))

    def code(self, code: str, role: Role = "alone", shown: str | None = None) -> None:
        self.codes.append(code)
        self._shown.append(code if shown is None else shown)
        self._parts.append(mark(role, len(self.codes)))

    def has_words(self) -> bool:
        return any(map(str.isalpha, MARK.sub("", "".join(self._parts))))

    def segment(self) -> Segment:
        return Segment("".join(self._parts), codes=tuple(self._shown))

    def written(
        self, translation: str, escape: Callable[[str], str], codes: Sequence[str] = ()
    ) -> str:
        parts = MARK.split(translation)  # text, sign, number, text, ...
        own = [(codes or self.codes)[int(number) - 1] for number in parts[2::3]]
        return "".join(escape(a) + b for a, b in zip(parts[::3], [*own, ""], strict=True))


def in_place_of(start: int, end: int, segment: Segment, write: Callable[[str], str | None]) -> Gap:
    """In a file of one language, a translation takes its source's place."""

    def fill(found: Translations) -> list[Edit]:
        if not found[0] or found[0].text == segment.text:
            return []
        return [] if (text := write(found[0].text)) is None else [(start, end, text)]

    return Gap(start, [segment], fill)


def spliced(text: str, edits: Sequence[Edit]) -> str:
    parts, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts.append(text[done:start] + new)
        done = end
    return "".join(parts) + text[done:]


def read_bytes(file: File, most: int = MAX_BYTES) -> bytes:
    content = bytearray()
    for block in file.blocks():
        content += block
        if len(content) > most:
            raise InputError(f"{file} is over {most // MIB} MiB, the limit for it. Split it.")
    return bytes(content)


def opened(
    file: File, content: bytes, declared: str | None = None, errors: str = "strict"
) -> Document:
    """Its text, which keeps any byte-order mark and is written back in the same encoding."""
    encoding = file.encoding or declared or "utf-8"
    try:
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        if encoding == "utf-16":
            encoding += "-be" if content.startswith(codecs.BOM_UTF16_BE) else "-le"
        text = content.decode(encoding)
    except (UnicodeError, LookupError):
        raise undecodable(file, file.encoding or declared) from None
    if text.count("\0") * 10 > len(text):
        raise undecodable(file, file.encoding)

    def encode(text: str) -> bytes:
        try:
            return text.encode(encoding, errors)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{file} is in {encoding}, which lacks the {text[error.start]!r} of a translation. "
                "Save the file as UTF-8."
            ) from None

    return Document(text, encode)


def line_end(text: str) -> str:
    return found[0] if (found := LINE_END.search(text)) else "\n"
