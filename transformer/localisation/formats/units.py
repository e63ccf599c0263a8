"""The one model of a translatable file: its text, and the units that a format finds in it.

Libraries that load and save a format restyle it. So a unit writes its translation as edits to the
original text, and all the rest stays byte for byte.
"""

import bisect
import codecs
import enum
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from transformer.errors import InputError
from transformer.localisation.protection.faults import LACKS_A_CATEGORY, fault_in, is_sentence
from transformer.reading.packing import MIB, File
from transformer.reading.request import Request
from transformer.reading.text import undecodable
from transformer.text.languages import Language
from transformer.text.segments import MARK, Entry, Segment

if TYPE_CHECKING:
    from transformer.localisation.formats.origins import Origins

MAX_BYTES = 64 * MIB
LINE_END = re.compile(r"\r\n|\r|\n")
# Python has these codecs too, but no file is saved in them.
_NO_CHARSETS = "idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"


class Translation(NamedTuple):
    text: str  # with the segment's marks
    reviewed: bool  # a person wrote it
    warnings: Sequence[str] = ()


Translations = Sequence[Translation | None]  # for each source of a unit; None where there is none
Edit = tuple[int, int, str]  # from, to, and what goes there


class Status(enum.Enum):
    """The state of a unit's translation. The value says it of one entry, in a report."""

    EMPTY = "not translated"
    OURS = "translated by machine, and not yet approved"
    OURS_OUTDATED = "machine output whose source has changed"
    REVIEWED = "translated"
    OUTDATED = "its source has changed since a person translated it"
    UNFIT = "at odds with its source"
    INCOMPLETE = "short of a plural form"
    UNREVIEWED = "marked as needing review"
    COPIED = "the same as its source"
    GONE = "no longer in the source"
    LOCKED = "not to be translated"
    CONSTANT = "no text"


# The one rule. Only what is REVIEWED is a memory's or a training's, and an update translates a
# unit's `sources`. It names those in NAMED, and cannot mend those in FOR_A_PERSON.
FOR_A_PERSON = {Status.OUTDATED, Status.UNFIT}
NAMED = FOR_A_PERSON | {Status.INCOMPLETE, Status.UNREVIEWED, Status.COPIED, Status.GONE}
FAILS_A_CHECK = FOR_A_PERSON | {Status.INCOMPLETE, Status.EMPTY, Status.OURS_OUTDATED}
_LEFT_OUT = {
    "untranslated entries": {Status.EMPTY},
    "fuzzy entries and unreviewed machine output": {
        *(Status.UNREVIEWED, Status.OURS, Status.OURS_OUTDATED)
    },
    "entries that are not to be translated": {Status.LOCKED},
    "entries that copy their source, or whose placeholders differ": {
        Status.UNFIT,
        Status.INCOMPLETE,
        Status.COPIED,
    },
}


def judged(
    state: Status, sources: Sequence[str], texts: Sequence[str], request: Request
) -> tuple[Status, str]:
    """Return a translation's state, from that of its origin and its texts; and any fault in words.

    There are several `sources` for a plural.
    """
    if state in (Status.EMPTY, Status.OURS_OUTDATED, Status.LOCKED) or request.edition < 2:
        return state, ""
    for text in texts if state is not Status.UNREVIEWED else ():
        if fault := fault_in(sources, text, request.target_lang):
            return Status.INCOMPLETE if LACKS_A_CATEGORY in fault else Status.UNFIT, fault
    if state is Status.REVIEWED and any(text in sources and is_sentence(text) for text in texts):
        languages = request.source_lang or "en", request.target_lang or ""
        return state if Language(languages[0]).is_same_language(languages[1]) else Status.COPIED, ""
    return state, ""


@dataclass(frozen=True, eq=False)
class Unit:
    """An entry, a cell or a paragraph."""

    place: int | str  # its offset in the text, or its key
    state: Status = Status.EMPTY
    # What is still to translate: one segment, or one for each plural form or attribute.
    sources: Sequence[Segment] = ()
    # Returns the edits that put translations in, or None if these do not fit.
    write: Callable[[Translations], Sequence[Edit] | None] = lambda _: ()
    entries: Sequence[Entry] = ()  # the translation that it has
    fault: str = ""  # of that translation, if it is UNFIT
    offset: int = 0  # in the text, if its place is a key
    approve: Callable[[], Sequence[Edit]] = tuple  # returns the edits that clear our review mark


Filled = Mapping[Unit, Translations]


@dataclass
class Document:
    text: str
    encode: Callable[[str], bytes]
    units: Iterable[Unit] = ()  # a list if it is to be written; else they may be streamed
    # Returns the edits that concern no single unit, such as the name of the file's language.
    finish: Callable[[Filled], Sequence[Edit]] = lambda _: ()
    # Of a keyed file: its record as of the last `finish`, and the one that approves all of it.
    origins: "Origins | None" = None
    approved_origins: "Callable[[], Origins | None]" = lambda: None

    def gaps(self) -> list[Unit]:
        return [unit for unit in self.units if unit.sources]

    def entries(self, where: object, request: Request) -> Iterator[Entry]:
        """Yield the reviewed translations: for a memory all, and for training the plain pairs."""
        left_out = Counter[Status]()
        line, offset = 1, 0
        for unit in self.units:
            if unit.state is not Status.REVIEWED:
                left_out[unit.state] += 1
                continue
            if isinstance(unit.place, int):
                line, offset = line + self.text.count("\n", offset, unit.place), unit.place
            request.place = unit.place if isinstance(unit.place, str) else line
            for entry in unit.entries:
                if request.verbatim or not (entry.counts or MARK.search(entry.source)):
                    yield entry
        for what, states in _LEFT_OUT.items():
            request.left_out(where, sum(left_out[state] for state in states), what)

    def places(self, units: Iterable[Unit]) -> list[str]:
        """Return where a person finds each unit."""
        return [u.place if isinstance(u.place, str) else f"line {self.line(u)}" for u in units]

    def line(self, unit: Unit) -> int:
        """Return a unit's line in the file, or its row in a workbook."""
        if isinstance(unit.place, str) and not unit.offset and unit.place.startswith("row "):
            return int(unit.place[4:]) if unit.place[4:].isdecimal() else 1
        offset = unit.place if isinstance(unit.place, int) else unit.offset
        return bisect.bisect_left(self._line_ends, offset) + 1

    @functools.cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in LINE_END.finditer(self.text)]

    def written(self, filled: Filled, edits: Iterable[Edit]) -> bytes:
        """Return the file, given the edits that the `filled` units have made."""
        return self.encode(spliced(self.text, [*edits, *self.finish(filled)]))


def once_filled(edits: Sequence[Edit]) -> Callable[[Filled], Sequence[Edit]]:
    """Return a `finish` that makes these edits if anything was translated."""
    return lambda filled: edits if filled else ()


def in_place_of(start: int, end: int, source: Segment, spell: Callable[[str], str | None]) -> Unit:
    """Return a unit of a file in one language, whose translation takes its source's place."""

    def write(translations: Translations) -> list[Edit] | None:
        if translations[0] is None or translations[0].text == source.text:
            return []
        text = spell(translations[0].text)
        return None if text is None else [(start, end, text)]

    return Unit(start, sources=[source], write=write)


def spliced(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """Return the text, or a part of it, with the edits made."""
    parts, done = [], start
    for edit_start, edit_end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts.append(text[done:edit_start] + new)
        done = edit_end
    return "".join(parts) + text[done:end]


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
    """Return a document that keeps any byte-order mark, and is written in the same encoding."""
    encoding = file.encoding or declared or "utf-8"
    try:
        encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        if encoding in _NO_CHARSETS:
            raise LookupError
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


def marked_as_utf16(content: bytes) -> str | None:
    """Return the encoding, for formats that prescribe a byte-order mark for UTF-16."""
    return "utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else None


def line_end(text: str) -> str:
    return found[0] if (found := LINE_END.search(text)) else "\n"
