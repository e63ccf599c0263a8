"""gettext's catalogues as units: PO and POT, and compiled MO."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterable, Iterator

from transformer.errors import InputError
from transformer.localisation.formats import origins
from transformer.localisation.formats.catalogues import po_syntax
from transformer.localisation.formats.catalogues.po_syntax import PoEntry
from transformer.localisation.formats.inline import Message, Syntax
from transformer.localisation.formats.units import (
    MAX_BYTES,
    Document,
    Edit,
    Status,
    Translations,
    Unit,
    judged,
    line_end,
    once_filled,
    opened,
    read_bytes,
)
from transformer.localisation.protection.codes import arguments
from transformer.localisation.protection.plurals import ENGLISH_PLURALS, Plurals, gettext_rule
from transformer.reading.locales import language_of_catalogue
from transformer.reading.packing import MIB, File
from transformer.reading.request import Request
from transformer.text.languages import Language
from transformer.text.segments import Entry

MAX_PO_BYTES = 256 * MIB  # to read pairs from; a catalogue is held in memory
# Translators answer these with their own names, or with a setting.
_NOT_TEXT = {"translator-credits", "translator_credits", "default:LTR"}
_NOT_TEXT_CONTEXTS = {"NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS"}
_SYNTAX_OF_FLAG = {
    "java-format": Syntax.JAVA,
    "sh-format": Syntax.DOLLAR,
    "php-format": Syntax.UNKNOWN,
    "laravel-format": Syntax.UNKNOWN,
    "icu-message-format": Syntax.ICU,
}


def parse(file: File, request: Request) -> Document:
    content = read_bytes(file, MAX_BYTES if request.to_write else MAX_PO_BYTES)
    encoding = file.encoding or po_syntax.charset(content)
    document = opened(file, content, encoding)
    request.left_out(file, len(re.findall(r"\n#~ ?msgid\b", document.text)), "obsolete entries")
    _add_units(document, file, po_syntax.entries(file, document.text, encoding), request)
    return document


def read_mo(file: File, request: Request) -> Iterator[tuple]:
    import polib

    content = read_bytes(file, MAX_PO_BYTES)
    with file.on_disk() as path, file.reading():
        catalogue = polib.mofile(str(path), encoding=file.encoding or po_syntax.charset(content))
    header = "".join(f"{key}: {value}\n" for key, value in catalogue.metadata.items())
    entries = [PoEntry("", None, [header], None, [])]
    for entry in catalogue:
        forms = [entry.msgstr_plural[i] for i in sorted(entry.msgstr_plural)] or [entry.msgstr]
        entries.append(PoEntry(entry.msgid, entry.msgid_plural or None, forms, entry.msgctxt, []))
    document = Document("", str.encode)
    _add_units(document, file, entries, request)
    return (entry if request.verbatim else entry[:2] for entry in document.entries(file, request))


def _add_units(
    document: Document, file: File, entries: Iterable[PoEntry], request: Request
) -> None:
    entries = iter(entries)
    first = list(entries if request.to_write else itertools.islice(entries, 1))
    header = next(filter(po_syntax.is_header, first), None)
    fields = po_syntax.fields(header)
    target_lang = fields.get("language") or language_of_catalogue(file)
    languages = fields.get("x-source-language") or None, target_lang
    is_reversed = bool(first) and request.is_reversed(file, languages)
    end = line_end(document.text)
    if request.to_write:
        new = _missing_fields(file, fields, languages[1] or request.target_lang, first)
        fields |= {key.lower(): value for key, value in new.items()}
        edits = [po_syntax.with_header(document.text, header, new, end)] if new else []
        is_template = file.suffix == ".pot"  # whose header is filled in even if no entry is
        document.finish = (lambda _: edits) if is_template else once_filled(edits)
    plurals = Plurals.of_gettext(fields.get("plural-forms", "")) or ENGLISH_PLURALS

    as_declared = dataclasses.replace(request, source_lang=languages[0], target_lang=languages[1])

    def unit(entry: PoEntry) -> Unit:
        start = entry.match.start() if entry.match else 0
        if entry.source in _NOT_TEXT or entry.context in _NOT_TEXT_CONTEXTS:
            return Unit(start, Status.LOCKED)
        translated = [
            request.entry(file, one, is_reversed)
            for one in _translated(entry, plurals)
            if one.source and one.target.strip()
        ]
        state = Status.REVIEWED if translated else Status.EMPTY
        state = _state_of_fuzzy(document.text, entry) if "fuzzy" in entry.flags else state
        sources = [_message(text, entry).shown() for text in (entry.source, entry.plural) if text]
        forms = [_message(form, entry).shown() for form in entry.forms if form]
        state, fault = judged(state, sources, forms, as_declared)
        unit = Unit(start, state, entries=translated, fault=fault)
        if request.to_write and entry.source:
            return _with_gaps(unit, document.text, entry, plurals, end)
        return unit

    every = itertools.chain(first, entries)
    document.units = (unit(entry) for entry in every if not po_syntax.is_header(entry))


def _state_of_fuzzy(text: str, entry: PoEntry) -> Status:
    """Tell our output by its comment, which msgmerge carries over to a changed source."""
    if not (comment := po_syntax.our_comment(text, entry)):
        return Status.UNREVIEWED
    origin = origins.Origin(comment[1], frozenset([comment[2]]))
    state = origins.state_of(origin, _sources_of(entry), "\0".join(entry.forms))
    return {Status.REVIEWED: Status.OURS, Status.OUTDATED: Status.UNREVIEWED}.get(state, state)


def _sources_of(entry: PoEntry) -> str:
    return f"{entry.source}\0{entry.plural or ''}"


def _missing_fields(
    file: File, fields: dict[str, str], language: str | None, entries: list[PoEntry]
) -> dict[str, str]:
    """Return what a template's header needs to become that of a catalogue."""
    new = {}
    if language and not fields.get("language"):
        new["Language"] = Language(language).for_gettext
    if not re.search(r"(?i)charset= ?(?!charset|(us-)?ascii)\w", fields.get("content-type", "")):
        new["Content-Type"] = f"text/plain; charset={(file.encoding or 'UTF-8').upper()}"
    is_template = "plural-forms" in fields or "Language" in new
    needs_rule = is_template or any(entry.plural for entry in entries)
    if needs_rule and not Plurals.of_gettext(fields.get("plural-forms", "")):
        if not (rule := language and gettext_rule(Language(language))):
            raise InputError(
                f"{file} needs a plural rule, and that of {language or 'the target language'} is "
                "not known. Give --target-lang, or make the catalogue with msginit."
            )
        new["Plural-Forms"] = rule
    return new


def _message(text: str, entry: PoEntry) -> Message:
    syntaxes = (_SYNTAX_OF_FLAG[flag] for flag in entry.flags if flag in _SYNTAX_OF_FLAG)
    return Message(text, next(syntaxes, Syntax.PLAIN))


def _translated(entry: PoEntry, plurals: Plurals) -> list[Entry]:
    """Return what an entry has translated.

    A plural gives a pair for its singular, one for its plural, and an entry for each form.
    """
    texts = [entry.source, entry.plural or "", *entry.forms]
    if not _SYNTAX_OF_FLAG.keys().isdisjoint(entry.flags):
        texts = [_message(text, entry).shown() for text in texts]
    source, plural, forms = texts[0], texts[1], dict(enumerate(texts[2:]))
    if entry.plural is None:
        return [Entry(source, forms.get(0, ""), entry.context)]
    return plurals.entries(source, plural, forms, entry.context)


def _with_gaps(unit: Unit, text: str, entry: PoEntry, plurals: Plurals, end: str) -> Unit:
    """Return the unit with a source for each form that is empty, or is our outdated output."""
    if "fuzzy" in entry.flags and unit.state is not Status.UNREVIEWED:
        edits = po_syntax.with_fuzzy(text, entry, False, end)
        edits += po_syntax.with_our_comment(text, entry, None, end)
        unit = dataclasses.replace(unit, approve=lambda: edits)
    if unit.state is Status.OURS_OUTDATED:
        entry = entry._replace(forms=[])
    count = len(plurals.numbers) if entry.plural else 1
    empty = [form for form in range(count) if not "".join(entry.forms[form : form + 1])]
    if not empty:
        is_blank = unit.state is Status.EMPTY  # a person has typed a space
        return dataclasses.replace(unit, state=Status.UNREVIEWED) if is_blank else unit
    singular, plural = _message(entry.source, entry), _message(entry.plural or "", entry)
    sources = [singular.segment()]
    if entry.plural:
        # Python's % raises an error for an argument by place that the string does not use.
        needed = arguments(entry.plural)
        is_strict = "python-format" in entry.flags and any("$" in code for code in needed)
        fits = not is_strict or arguments(entry.source) == needed
        usable = singular.segment() if fits else None
        sources = [plurals.segment(form, usable, plural.segment()) for form in empty]
    messages = [singular if s.text == singular.segment().text else plural for s in sources]
    sources = [dataclasses.replace(source, context=entry.context) for source in sources]
    write = functools.partial(_write, text, entry, dict(zip(empty, messages, strict=True)), end)
    is_named = unit.state in (Status.UNFIT, Status.OURS_OUTDATED)
    state = unit.state if is_named else Status.EMPTY
    return dataclasses.replace(unit, state=state, sources=sources, write=write)


def _write(
    text: str, entry: PoEntry, messages: dict[int, Message], end: str, translations: Translations
) -> list[Edit] | None:
    forms = {number: form for number, form in enumerate(entry.forms) if form}
    is_fuzzy = is_someones = bool(forms) and "fuzzy" in entry.flags
    was_empty = not forms
    for (number, message), translation in zip(messages.items(), translations, strict=True):
        if translation is None:
            return None
        forms[number] = _with_edges_of(entry.source, message.spelled(translation.text))
        is_fuzzy |= not translation.reviewed
    in_order = [forms[number] for number in sorted(forms)]
    # Without the hash of its text, an entry that a person began is never written anew.
    origin = origins.of_output(_sources_of(entry), "\0".join(in_order) if was_empty else "")
    hashes = origins.hashes(origin) if is_fuzzy and not is_someones else None
    return [
        *po_syntax.with_our_comment(text, entry, hashes, end),
        *po_syntax.with_fuzzy(text, entry, is_fuzzy, end),
        po_syntax.with_forms(entry, in_order, end),
    ]


def _with_edges_of(source: str, text: str) -> str:
    """Give `text` a line break at either end just where the source has one, as gettext demands."""
    if text.startswith("\n") != source.startswith("\n"):
        text = source.removesuffix(source.lstrip()) + text.lstrip()
    if text.endswith("\n") != source.endswith("\n"):
        text = text.rstrip() + source.removeprefix(source.rstrip())
    return text
