"""XLIFF 1.2 and 2.0 as units."""

import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator

from transformer.errors import InputError
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.units import (
    Document,
    Edit,
    Filled,
    Status,
    Translations,
    Unit,
    judged,
)
from transformer.localisation.formats.xml_codes import AROUND_TEXT, inline_parts, segment_entries
from transformer.localisation.formats.xml_places import Attributes, Places, escaped, open_xml
from transformer.localisation.protection.icu import find_choices
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.reading.xml_stream import Element, elements, local_name
from transformer.text.languages import Language, Languages
from transformer.text.segments import MARK

OUR_STATE = "transformer:mt"  # XLIFF 2.0 has no state for a machine's output
# By whether it is version 2, and whether a person wrote the translation.
_STATES: dict[tuple[bool, bool], Attributes] = {
    (False, False): {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    (False, True): {"state": "translated", "state-qualifier": "exact-match"},
    (True, False): {"state": "initial", "subState": OUR_STATE},
    (True, True): {"state": "translated", "subState": None},
}
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def parse(file: File, request: Request) -> Document:
    if not request.to_write:
        streamed = _units(file, elements(file, "trans-unit", "unit"), request, None)
        return Document("", str.encode, (unit for _, unit in streamed))
    document, root, places = open_xml(file)
    if local_name(root) != "xliff":
        raise InputError(f"{file} is XML, but not XLIFF.")
    language_edits = _with_target_language(file, root, places, request)
    found = list(_units(file, root.iter("{*}trans-unit", "{*}unit"), request, places))
    document.units = [unit for _, unit in found]

    def finish(filled: Filled) -> list[Edit]:
        warnings: dict[Element, list[str]] = {}
        for element, unit in found:
            for translation in filter(None, filled.get(unit, ())):
                warnings.setdefault(element, []).extend(translation.warnings)
        notes = [
            _with_notes(places, element, texts) for element, texts in warnings.items() if texts
        ]
        return [*language_edits, *notes] if filled else []

    document.finish = finish
    return document


def _with_target_language(
    file: File, root: Element, places: Places, request: Request
) -> list[Edit]:
    edits = []
    for part in [root] if root.get("srcLang") else root.iterchildren("{*}file"):
        name = "trgLang" if part is root else "target-language"
        source = part.get("srcLang") or part.get("source-language")
        request.check_declared(file, source, part.get(name))
        if (target := request.target_lang) and not part.get(name):
            edits.append(places.with_attributes(part, {name: Language(target).tag or target}))
        elif part is root and not part.get(name):
            raise InputError(f"{file} needs its target language. Give --target-lang.")
    return edits


def _units(
    file: File, found: Iterable[Element], request: Request, places: Places | None
) -> Iterator[tuple[Element, Unit]]:
    """Yield each unit with its element. Without `places`, they can be read but not written."""
    is_reversed = functools.cache(functools.partial(request.is_reversed, file))
    choices = 0

    @functools.cache
    def as_declared(languages: Languages) -> Request:
        return dataclasses.replace(request, source_lang=languages[0], target_lang=languages[1])

    for element in found:
        turn = is_reversed(_languages(element))
        gaps: dict[Element, list[tuple[Inline, Element]]] = {}
        for holder, source, target in _sides(element, for_filling=places is not None):
            state, fault = _state(holder, source, target), ""
            if target is not None:
                texts = [_words(source)], [_words(target)]
                state, fault = judged(state, *texts, as_declared(_languages(element)))
            if (
                places
                and state in (Status.REVIEWED, Status.OURS)
                and _codes(source) != _codes(target)
            ):
                state, fault = Status.UNFIT, "its inline codes are not its source's"
            if places is None:
                sides = source, target, request.verbatim
                entries = segment_entries(file, *sides) if state is Status.REVIEWED else []
                if entries and find_choices(entries[0].source) and not request.verbatim:
                    choices, entries = choices + 1, []
                entries = [request.entry(file, entry, turn) for entry in entries]
                yield element, Unit(f"line {holder.sourceline}", state, entries=entries)
            elif state is not Status.EMPTY:
                approve = functools.partial(_approval, places, holder)
                yield element, Unit(places[holder].start, state, fault=fault, approve=approve)
            elif (inline := _inline(source, places)).segment().text.strip():
                gaps.setdefault(holder, []).append((inline, target))
        for holder, parts in gaps.items():
            assert places is not None
            limit = _max_length(holder) if len(parts) == 1 else None
            sources = [dataclasses.replace(i.segment(), max_length=limit) for i, _ in parts]
            write = functools.partial(_write, places, holder, parts)
            yield element, Unit(places[holder].start, sources=sources, write=write)
    request.left_out(file, choices, "ICU messages")


def _state(holder: Element, source: Element, target: Element) -> Status:
    if not _is_text(holder):
        return Status.LOCKED
    if target is None:
        return Status.EMPTY
    state = _child(holder, "target").get("state") or holder.get("state") or ""
    if _is_missing(holder, source, target):
        is_waiting = state.startswith(("new", "needs-", "initial"))
        is_approved = holder.get("approved") == "yes" or state in (
            "final",
            "signed-off",
            "reviewed",
        )
        return Status.LOCKED if is_approved and not is_waiting else Status.EMPTY
    if _is_unreviewed(holder):
        return Status.OURS
    if state == "needs-translation":
        return Status.UNREVIEWED
    return Status.REVIEWED if _words(target) else Status.LOCKED


def _codes(side: Element) -> set[str | None]:
    """Return the ids of a side's placeholders. Formatting is the translator's to choose."""
    return {code.get("id") for code in side.iter("{*}x", "{*}ph")}


def _approval(places: Places, holder: Element) -> list[Edit]:
    target = _child(holder, "target")
    if target is None or not _is_unreviewed(holder):
        return []
    if local_name(holder) == "segment":
        return [places.with_attributes(holder, _STATES[True, True])]
    return [places.with_attributes(target, {"state": "translated", "state-qualifier": None})]


def _max_length(holder: Element) -> int | None:
    width = holder.get("maxwidth", "")
    is_in_characters = holder.get("size-unit", "char") == "char"
    return int(width) if is_in_characters and re.fullmatch("[0-9]{1,9}", width) else None


def _languages(unit: Element) -> Languages:
    for parent in unit.iterancestors("{*}file", "{*}xliff"):
        source = parent.get("source-language") or parent.get("srcLang")
        if source:
            return source, parent.get("target-language") or parent.get("trgLang")
    return None, None


def _sides(unit: Element, for_filling: bool = False) -> Iterator[tuple[Element, Element, Element]]:
    """Yield what holds each source and target. 2.0 has segments, and 1.2 may mark some."""
    for holder in list(unit.iterchildren("{*}segment")) or [unit]:
        source, target, cut = (_child(holder, name) for name in ("source", "target", "seg-source"))
        sources, targets = _marked_segments(cut), _marked_segments(target)
        if sources and targets:
            found = (mid for mid in sources if mid in targets or not for_filling)
            yield from ((holder, sources[mid], targets.get(mid)) for mid in found)
        elif source is not None:
            yield holder, cut if sources and for_filling else source, target


def _marked_segments(side: Element) -> dict[str, Element]:
    marks = () if side is None else side.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def _is_text(holder: Element) -> bool:
    """Return whether an element is to be translated.

    The nearest setting holds, so a unit may be translated inside a group that is not.
    """
    settings = (element.get("translate") for element in (holder, *holder.iterancestors()))
    is_header = holder.get("restype") == "x-gettext-domain-header"
    return next(filter(None, settings), "yes") != "no" and not is_header


def _is_missing(holder: Element, source: Element, target: Element) -> bool:
    """Return whether a target is still to be written.

    Tools start a target as the source's codes, or as its copy, and not all update its state.
    """
    if not _words(target).strip():
        return bool(_words(source).strip()) or not len(target)
    state = _child(holder, "target").get("state") or holder.get("state")
    is_new = state in ("new", "needs-translation", "initial") and not _is_unreviewed(holder)
    return is_new and _words(source) == _words(target)


def _is_unreviewed(holder: Element) -> bool:
    target = _child(holder, "target")
    if holder.get("subState") == OUR_STATE:
        return holder.get("state") == "initial"
    return (
        target.get("state-qualifier") == "mt-suggestion"
        and target.get("state", "new").startswith(("new", "needs-"))
        and holder.get("approved") != "yes"
    )


def _words(side: Element) -> str:
    """Return an element's text outside its inline codes."""
    inner = (_words(c) if local_name(c) in AROUND_TEXT else "" for c in side)
    return (side.text or "") + "".join(a + (c.tail or "") for a, c in zip(inner, side, strict=True))


def _child(parent: Element, name: str) -> Element:
    return next(parent.iterchildren(f"{{*}}{name}"), None)


def _inline(source: Element, places: Places) -> Inline:
    settings = (element.get(_SPACE) for element in (source, *source.iterancestors()))
    keeps_spaces = next(filter(None, settings), None) == "preserve"
    inline, text = Inline(), places.text
    for part in inline_parts(source):
        if isinstance(part, str):
            inline.text(part if keeps_spaces else re.sub(r"\n[ \t]+", " ", part))
            continue
        role, first, last = part
        if not local_name(first):  # an entity
            inline.code(first.text)
        elif local_name(first) in AROUND_TEXT and role == "opening":
            inline.code(text[places[first].start : places[first].inner], role)
        elif local_name(first) in AROUND_TEXT and role == "closing":
            inline.code(text[places[first].inner_end : places[first].end], role)
        else:
            shown = first.get("equiv-text") or first.get("disp") or first.text or None
            inline.code(text[places[first].start : places[last].end], role, shown)
    return inline


def _write(
    places: Places, holder: Element, parts: list[tuple[Inline, Element]], found: Translations
) -> list[Edit]:
    done = [(*part, new) for part, new in zip(parts, found, strict=True) if new]
    is_version_2, whole_target = local_name(holder) == "segment", _child(holder, "target")
    is_reviewed = all(translation.reviewed for *_, translation in done)
    state = _STATES[is_version_2, is_reviewed]
    edits = [places.with_attributes(holder, state)] if is_version_2 else []
    if holder.get("approved") == "yes":  # nobody has approved what was not there
        edits.append(places.with_attributes(holder, {"approved": "no"}))
    for inline, target, translation in done:
        text = translation.text
        if any("canReorder" in code and "yes" not in code for code in inline.codes):
            marks = MARK.finditer(inline.segment().text)
            text = MARK.sub(lambda _: next(marks)[0], text)  # noqa: B023
        content = inline.written(text, escaped)
        attributes = {} if is_version_2 or target is not whole_target else state
        if target is None:
            last = _child(holder, "seg-source")
            last = _child(holder, "source") if last is None else last
            space = {"xml:space": last.get(_SPACE)}
            edits.append(places.after(last, "target", {**space, **attributes}, content))
        else:
            edits.append(places.with_content(target, attributes, content))
    if not is_version_2 and done[0][1] is not whole_target and not is_reviewed:
        edits.append(places.with_attributes(whole_target, state))
    return edits


def _with_notes(places: Places, unit: Element, warnings: list[str]) -> Edit:
    """Return the edit that adds a note with the warnings, where the version's schema wants it."""
    text = escaped(f"Check: {'; '.join(dict.fromkeys(warnings))}.")
    if local_name(unit) == "trans-unit":
        before = list(unit.iterchildren("{*}source", "{*}seg-source", "{*}target"))[-1]
        return places.after(before, "note", {"from": "transformer"}, text)
    note = places.sibling(unit, "note", {"category": "transformer"}, text)
    notes = _child(unit, "notes")
    if notes is not None and len(notes):
        return places[notes].inner_end, places[notes].inner_end, note
    following = next(unit.iterchildren("{*}originalData", "{*}segment", "{*}ignorable"))
    new = places.sibling(unit, "notes", {}, note) + places.line_start(following)
    return places[following].start, places[following].start, new
