"""The syntax of gettext's PO files.

It is parsed here, because polib refuses files that msgfmt accepts, misreads escapes, and does not
tell where in the text an entry stands.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from transformer.errors import InputError
from transformer.localisation.formats.units import Edit
from transformer.reading.packing import File
from transformer.reading.text import undecodable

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
_ESCAPED = str.maketrans({"\0": "", "\4": "", **{c: f"\\{e}" for e, c in ESCAPES.items()}})
_FLAGS = re.compile(r"(?<![^\r\n\ufeff])[ \t]*#([,=])([^\r\n]*)")

_OURS = "machine translation:"
_OUR_COMMENT = re.compile(rf"# {_OURS} (\w{{12}}) (\w{{12}})[ \t]*(?:\r\n|\r|\n)")
_LIVE_COMMENT = re.compile(r"(?<![^\r\n\ufeff])#[.:,=|]")


class PoEntry(NamedTuple):
    source: str
    plural: str | None
    forms: list[str]
    context: str | None
    flags: list[str]
    comments: int = 0  # where they start in the text
    match: Any = None


def charset(content: bytes) -> str:
    """Return the header's encoding. A template's is still the word CHARSET, which means UTF-8."""
    start = rb'(?im)(?:^\W?|\0|"|\\n)Content-Type:'
    found = re.search(start + rb"[^\n]{0,80}?charset= ?([\w.:-]+)", content)
    try:
        name = codecs.lookup(found[1].decode()).name if found else "ascii"
    except LookupError:
        name = "ascii"
    return "utf-8" if name == "ascii" else name


def entries(file: File, text: str, encoding: str) -> Iterator[PoEntry]:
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
        flag_lines = [line for _, line in _FLAGS.findall(text, start, aside.end())]
        flags = " ".join(flag_lines).replace(",", " ").split()
        forms = sorted(_FORM.findall(entry["forms"]), key=lambda form: int(form[0] or 0))
        context, source, plural = entry.group("context", "source", "plural")
        targets = [value(strings) for _, strings in forms]
        yield PoEntry(
            value(source),
            plural and value(plural),
            targets,
            context and value(context),
            flags,
            start,
            entry,
        )
        end = entry.end()


def is_header(message: PoEntry) -> bool:
    return not message.source and message.context is None


def fields(header: PoEntry | None) -> dict[str, str]:
    lines = (line.partition(":") for line in "".join(header.forms if header else []).split("\n"))
    return {key.strip().lower(): value.strip() for key, _, value in lines}


def field(key: str, value: str, line_end: str) -> str:
    """Return a keyword with its string, which has a line for each of the value's."""
    lines = [f'"{line.translate(_ESCAPED)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", value)]
    if len(lines) != 1:
        lines.insert(0, '""')
    return f"{key} {line_end.join(lines)}"


def with_forms(entry: PoEntry, forms: list[str], line_end: str) -> Edit:
    """Return the edit that gives an entry these forms. One that it has stays as it is spelled."""
    spelled = {int(form[1] or 0): form[0] for form in _FORM.finditer(entry.match["forms"])}
    lines = []
    for number, form in enumerate(forms):
        if form and entry.forms[number : number + 1] == [form] and number in spelled:
            lines.append(spelled[number])
        else:
            lines.append(field(f"msgstr[{number}]" if entry.plural else "msgstr", form, line_end))
    return entry.match.start("forms"), entry.match.end(), line_end + line_end.join(lines)


def with_fuzzy(text: str, entry: PoEntry, is_fuzzy: bool, line_end: str) -> list[Edit]:
    """Return the edits that set or clear an entry's fuzzy flag."""
    if is_fuzzy == ("fuzzy" in entry.flags):
        return []
    lines = list(_FLAGS.finditer(text, entry.comments, entry.match.start()))
    if is_fuzzy:
        if usual := [line for line in lines if line[1] == ","]:
            return [(*usual[-1].span(), f"#, fuzzy, {usual[-1][2].strip()}".removesuffix(", "))]
        previous = text.find("#|", entry.comments, entry.match.start())
        start = previous if previous >= 0 and text[previous - 1] in "\r\n" else entry.match.start()
        return [(start, start, f"#, fuzzy{line_end}")]
    edits = []
    for line in (line for line in lines if "fuzzy" in line[2]):
        others = [flag for flag in line[2].replace(",", " ").split() if flag != "fuzzy"]
        if others:
            edits.append((*line.span(), f"#{line[1]} {', '.join(others)}"))
        else:
            edits.append((line.start(), line.end() + len(line_end), ""))
    return edits


def our_comment(text: str, entry: PoEntry) -> re.Match[str] | None:
    """Return the comment that tells our `fuzzy` from anyone else's, with its two hashes."""
    return _OUR_COMMENT.search(text, entry.comments, entry.match.start()) if entry.match else None


def with_our_comment(text: str, entry: PoEntry, hashes: str | None, line_end: str) -> list[Edit]:
    """Return the edit that sets or removes it. A translator's comments come before all others."""
    new = f"# {_OURS} {hashes}{line_end}" if hashes else ""
    if old := our_comment(text, entry):
        return [(*old.span(), new)]
    first = _LIVE_COMMENT.search(text, entry.comments, entry.match.start())
    start = first.start() if first else entry.match.start()
    return [(start, start, new)]


def with_header(text: str, header: PoEntry | None, new: dict[str, str], line_end: str) -> Edit:
    """Return the edit that sets these fields of the header, which is made if there is none."""
    value = "".join(header.forms if header else ["MIME-Version: 1.0\n"])
    for key, setting in new.items():
        value, count = re.subn(rf"(?im)^{key}:.*", f"{key}: {setting}".replace("\\", ""), value)
        if not count:
            value = f"{value.rstrip()}\n{key}: {setting}\n".lstrip()
    if header:
        return with_forms(header, [value], line_end)
    start = int(text.startswith("\ufeff"))
    return start, start, f'msgid ""{line_end}{field("msgstr", value, line_end)}{line_end * 2}'
