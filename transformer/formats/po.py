"""gettext's catalogues: PO and POT, and compiled MO.

PO is parsed here, for polib refuses files that msgfmt accepts, misreads escapes, and tells no
entry's place in the text.
"""

import codecs
import gettext
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from transformer.errors import InputError
from transformer.formats.document import opened, read_bytes
from transformer.formats.packing import MIB, File, plain_name
from transformer.formats.request import Request
from transformer.formats.text import undecodable
from transformer.text.codes import arguments
from transformer.text.languages import Language, Languages

MAX_PO_BYTES = 256 * MIB  # a catalogue is held in memory
_SAMPLES = [*range(200), 1_000_000]  # enough to tell the plural categories of any language
_FRACTION = -1  # stands for the numbers of a form that no whole number has
_STRING = r'"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"'
_STRINGS = rf"(?:\s*{_STRING})+"
_ASIDE = re.compile(r'(?:[\s\ufeff]+|#[^\r\n]*|domain\s*"[^"\r\n]*")*')
_FORM = re.compile(rf"msgstr(?:\s*\[\s*(\d{{1,2}})\s*\])?({_STRINGS})")
_ENTRY = re.compile(
    rf"(?:msgctxt(?P<context>{_STRINGS})\s*)?msgid(?P<source>{_STRINGS})"
    rf"(?:\s*msgid_plural(?P<plural>{_STRINGS}))?(?P<forms>(?:\s*{_FORM.pattern})*)"
)
_ONE_STRING = re.compile(_STRING)
_ESCAPE = re.compile(r"(?:\\[0-7]{1,3}|\\x[\da-fA-F]{1,2})+|\\(.)")
ESCAPES = dict(zip('ntrabfv\\"', '\n\t\r\a\b\f\v\\"', strict=True))
FLAGS = re.compile(r"(?<![^\r\n\ufeff])[ \t]*#,([^\r\n]*)")


class Message(NamedTuple):
    source: str
    plural: str | None
    forms: list[str]
    context: str | None
    flags: list[str]
    comments: int = 0  # where they start in the text
    match: Any = None


@dataclass(frozen=True)
class Plurals:
    """The numbers of `_SAMPLES` that each form serves."""

    numbers: list[list[int]]

    @classmethod
    def of(cls, rule: str) -> "Plurals | None":
        if not (found := re.search(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)", rule)):
            return None
        try:
            forms = list(map(gettext.c2py(found[2].strip()), _SAMPLES))
        except (ValueError, ArithmeticError):
            return None
        numbers = [
            [n for n, form in zip(_SAMPLES, forms, strict=True) if form == i]
            for i in range(int(found[1]))
        ]
        return cls(numbers) if sum(map(len, numbers)) == len(forms) else None

    @property
    def singular(self) -> int:
        return next(i for i, numbers in enumerate(self.numbers) if 1 in numbers)

    def key(self, form: int) -> int | None:
        """Return a number that the form serves, by which a memory finds it under any rule.

        An only plural needs none, and so matches a plain entry too.
        """
        others = len(self.numbers) - 1
        if not others or (others == 1 and form != self.singular):
            return None
        return min(self.served_by(form), key=lambda number: (number <= 0, number))

    def served_by(self, form: int) -> frozenset[int]:
        return frozenset(self.numbers[form] or [_FRACTION])


USUAL_PLURALS = Plurals([[1], [0, *_SAMPLES[2:]]])


def read_po(file: File, request: Request) -> Iterator[tuple[Any, ...]]:
    content = read_bytes(file, MAX_PO_BYTES)
    text = opened(file, content, encoding := charset(content)).text
    request.left_out(file, len(re.findall(r"\n#~ ?msgid\b", text)), "obsolete entries")
    return _pairs(file, messages(file, text, file.encoding or encoding), request)


def read_mo(file: File, request: Request) -> Iterator[tuple[Any, ...]]:
    import polib

    content = read_bytes(file, MAX_PO_BYTES)
    with file.on_disk() as path, file.reading():
        catalogue = polib.mofile(str(path), encoding=file.encoding or charset(content))
    header = "".join(f"{key}: {value}\n" for key, value in catalogue.metadata.items())
    found = [Message("", None, [header], None, [])]
    for entry in catalogue:
        forms = [entry.msgstr_plural[i] for i in sorted(entry.msgstr_plural)] or [entry.msgstr]
        found.append(Message(entry.msgid, entry.msgid_plural or None, forms, entry.msgctxt, []))
    return _pairs(file, found, request)


def charset(content: bytes) -> str:
    """A template's is still the word CHARSET, and ASCII is a part of UTF-8."""
    found = re.search(rb"(?im)(?:^\W?|\0|\")Content-Type:[^\n]{0,80}?charset= ?([\w.:-]+)", content)
    try:
        name = codecs.lookup(found[1].decode()).name if found else "ascii"
    except LookupError:
        name = "ascii"
    return "utf-8" if name == "ascii" else name


def messages(file: File, text: str, encoding: str) -> Iterator[Message]:
    def value(strings: str) -> str:
        if strings.count('"') == 2:
            joined = strings.strip()[1:-1]
        else:
            joined = "".join(string[1:-1] for string in _ONE_STRING.findall(strings))
        return _ESCAPE.sub(unescaped, joined) if "\\" in joined else joined

    def unescaped(escape: re.Match[str]) -> str:
        if escape[1]:
            return ESCAPES.get(escape[1], escape[0])
        numbers = (int(n[1:], 16) if n[0] == "x" else int(n, 8) for n in escape[0].split("\\")[1:])
        try:
            return bytes(numbers).decode(encoding)
        except ValueError:
            raise undecodable(f"{file}, at {escape[0][:20]}", encoding) from None

    end = 0
    while (aside := _ASIDE.match(text, end)) and aside.end() < len(text):
        if not (entry := _ENTRY.match(text, aside.end())):
            line, rest = text.count("\n", 0, aside.end()) + 1, text[aside.end() :][:40]
            raise InputError(
                f"{file}, line {line}: {rest.splitlines()[0]!r} is not valid in a PO file. "
                "msgfmt tells more. Repair it there."
            )
        start = max(text.rfind("#~", end, aside.end()), end)  # an obsolete entry has its own flags
        flags = ",".join(FLAGS.findall(text, start, aside.end())).replace(",", " ").split()
        forms = sorted(_FORM.findall(entry["forms"]), key=lambda form: int(form[0] or 0))
        context, source, plural = entry.group("context", "source", "plural")
        targets = [value(strings) for _, strings in forms]
        yield Message(
            value(source),
            plural and value(plural),
            targets,
            context and value(context),
            flags,
            start,
            entry,
        )
        end = entry.end()


def is_header(message: Message) -> bool:
    return not message.source and message.context is None


def fields(header: Message | None) -> dict[str, str]:
    lines = (line.partition(":") for line in "".join(header.forms if header else []).split("\n"))
    return {key.strip().lower(): value.strip() for key, _, value in lines}


def languages(header: dict[str, str], file: File) -> Languages:
    """The target is the header's, or else that of its place: de/LC_MESSAGES/app.po, or de.po."""
    declared = header.get("language", "")
    path = PurePosixPath(file.member or file.path.absolute().as_posix())
    in_tree = path.parent.name == "LC_MESSAGES"
    place = path.parent.parent.name if in_tree else plain_name(path.name).stem
    by_place = place if re.fullmatch(r"[a-z]{2}([-_@]\w{2,8})?", place) else ""
    by_place = by_place if Language(by_place).tag else ""
    return header.get("x-source-language") or None, declared or by_place or None


def _pairs(file: File, found: Iterable[Message], request: Request) -> Iterator[tuple[Any, ...]]:
    """A plural gives two: the singular's, and the first later form that has the placeholders."""
    order, plurals, left_out = None, USUAL_PLURALS, Counter[str]()
    for message in found:
        if order is None:
            header = fields(message if is_header(message) else None)
            order = request.declared(file, languages(header, file))
            plurals = Plurals.of(header.get("plural-forms", "")) or plurals
        if is_header(message):
            continue
        rows = [row for row in _rows(message, plurals) if row[0] and row[1].strip()]
        if "fuzzy" in message.flags or not rows:
            left_out["fuzzy" if "fuzzy" in message.flags else "untranslated"] += 1
            continue
        for *pair, form in rows:
            source, target = (request.text(pair[side], file) for side in order)
            if request.verbatim:
                yield source, target, message.context, form
            elif form is None:
                yield source, target
    for reason in sorted(left_out):
        request.left_out(file, left_out[reason], f"{reason} entries")


def _rows(message: Message, plurals: Plurals) -> list[tuple[str, str, Any]]:
    forms = dict(enumerate(message.forms))
    if message.plural is None:
        return [(message.source, forms.get(0, ""), None)]
    plural, singular = message.plural, plurals.singular
    later = [
        i for i, ns in enumerate(plurals.numbers) if i != singular and any(1 < n < 200 for n in ns)
    ]
    # A language with one form, such as Japanese, uses it for the plural too.
    later = [i for i in later if i in forms] or [singular]
    best = min(later, key=lambda i: arguments(forms.get(i, "")) != arguments(plural))
    return [
        (message.source, forms.get(singular, ""), None),
        (plural, forms.get(best, ""), None),
        *(
            (plural, text, plurals.served_by(i))
            for i, text in forms.items()
            if i < len(plurals.numbers)
        ),
    ]
