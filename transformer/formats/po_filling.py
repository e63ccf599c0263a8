"""Filling the empty entries of a PO or POT file."""

import functools
import re

from transformer.errors import InputError
from transformer.formats import po
from transformer.formats.document import (
    Document,
    Edit,
    Gap,
    Translations,
    line_end,
    opened,
    read_bytes,
)
from transformer.formats.packing import File
from transformer.formats.po import Message, Plurals
from transformer.formats.request import Request
from transformer.text.codes import arguments
from transformer.text.languages import Language
from transformer.text.plurals import gettext_rule
from transformer.text.segments import Segment

_ESCAPED = str.maketrans({"\0": "", "\4": "", **{c: f"\\{e}" for e, c in po.ESCAPES.items()}})


def open_po(file: File, request: Request) -> Document:
    document = opened(file, content := read_bytes(file), encoding := po.charset(content))
    found, end = list(po.messages(file, document.text, encoding)), line_end(document.text)
    header = next(filter(po.is_header, found), None)
    fields = po.fields(header)
    source, target = po.languages(fields, file)
    request.check_declared(file, source, target)
    language = target or request.target_lang

    new = {}
    if language and not fields.get("language"):
        new["Language"] = Language(language).for_gettext
    if not re.search(r"(?i)charset= ?(?!charset|(us-)?ascii)\w", fields.get("content-type", "")):
        new["Content-Type"] = f"text/plain; charset={(file.encoding or 'UTF-8').upper()}"
    plurals = Plurals.of(fields.get("plural-forms", ""))
    is_template = "plural-forms" in fields or "Language" in new
    if not plurals and (is_template or any(message.plural for message in found)):
        new["Plural-Forms"] = _usual_rule(file, language)
        plurals = Plurals.of(new["Plural-Forms"])
    document.once_changed = [_header(document.text, header, new, end)] if new else []

    for message in found:
        if any(message.forms):
            document.kept += not po.is_header(message)
        elif message.source not in ("", "translator-credits"):  # a place for people's names
            segments = _segments(message, plurals or po.USUAL_PLURALS)
            fill = functools.partial(_fill, document.text, message, end)
            document.gaps.append(Gap(message.match.start(), segments, fill))
    return document


def _usual_rule(file: File, language: str | None) -> str:
    if language and (rule := gettext_rule(Language(language))):
        return rule
    raise InputError(
        f"{file} needs a plural rule, and that of {language or 'the target language'} is not "
        "known. Give --target-lang, or make the catalogue with msginit."
    )


def _segments(message: Message, plurals: Plurals) -> list[Segment]:
    """A form that serves 21 as well as 1 needs the plural's placeholders, as does Python's %d."""
    if message.plural is None:
        return [Segment(message.source, message.context)]
    ours, theirs = arguments(message.source), arguments(message.plural)
    by_place = "python-format" in message.flags and any("$" in code for code in theirs)
    only_one = plurals.numbers[plurals.singular] == [1] and not by_place
    fits = len(plurals.numbers) > 1 and (ours == theirs or (only_one and ours < theirs))
    return [
        Segment(message.source, message.context)
        if fits and form == plurals.singular
        else Segment(message.plural, message.context, plurals.key(form))
        for form in range(len(plurals.numbers))
    ]


def _fill(text: str, message: Message, end: str, found: Translations) -> list[Edit]:
    if len(forms := [form for form in found if form]) < len(found):
        return []
    keys = [f"msgstr[{i}]" for i in range(len(forms))] if message.plural else ["msgstr"]
    texts = [_with_edges_of(message.source, form.text) for form in forms]
    lines = [_field(key, text, end) for key, text in zip(keys, texts, strict=True)]
    edits = [(message.match.start("forms"), message.match.end(), end + end.join(lines))]
    fuzzy = not all(form.reviewed for form in forms)
    return edits + (_flag(text, message, fuzzy, end) if fuzzy != ("fuzzy" in message.flags) else [])


def _with_edges_of(source: str, text: str) -> str:
    """gettext demands a line break at either end just where the source has one."""
    if text.startswith("\n") != source.startswith("\n"):
        text = source.removesuffix(source.lstrip()) + text.lstrip()
    if text.endswith("\n") != source.endswith("\n"):
        text = text.rstrip() + source.removeprefix(source.rstrip())
    return text


def _flag(text: str, message: Message, fuzzy: bool, end: str) -> list[Edit]:
    entry = message.match.start()
    if lines := list(po.FLAGS.finditer(text, message.comments, entry)):
        flags = ["fuzzy"] * fuzzy + [f.strip() for f in lines[-1][1].split(",")]
        kept = ", ".join(f for f in flags if f and (fuzzy or f != "fuzzy"))
        start, stop = lines[-1].span()
        return [(start, stop, f"#, {kept}")] if kept else [(start, stop + len(end), "")]
    previous = text.find("#|", message.comments, entry)
    start = previous if previous >= 0 and text[previous - 1] in "\r\n" else entry
    return [(start, start, f"#, fuzzy{end}")]


def _field(key: str, value: str, end: str) -> str:
    lines = [f'"{line.translate(_ESCAPED)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", value)]
    return f"{key} " + end.join(['""', *lines] if lines[1:] else lines or ['""'])


def _header(text: str, header: Message | None, new: dict[str, str], end: str) -> Edit:
    value = "".join(header.forms if header else ["MIME-Version: 1.0\n"])
    for key, field in new.items():
        value, count = re.subn(rf"(?im)^{key}:.*", f"{key}: {field}".replace("\\", ""), value)
        value = value if count else f"{value.rstrip()}\n{key}: {field}\n".lstrip()
    if header:
        return header.match.start("forms"), header.match.end(), end + _field("msgstr", value, end)
    start = int(text.startswith("\ufeff"))
    return start, start, f'msgid ""{end}{_field("msgstr", value, end)}{end}{end}'
