"""XLIFF 1.2 and 2.0: reading its pairs, and filling its missing targets."""

import functools
import re
from collections.abc import Iterator

from transformer.errors import InputError
from transformer.formats.document import Document, Edit, Gap, Inline, Translations
from transformer.formats.markup import Element, elements, local_name, segment_pair
from transformer.formats.packing import File
from transformer.formats.request import Pair, Request
from transformer.formats.xml_places import Attributes, Places, escaped, open_xml
from transformer.text.icu import find_choices
from transformer.text.languages import Language, Languages
from transformer.text.segments import MARK, Role

OUR_STATE = "transformer:mt"  # XLIFF 2.0 has no state for a machine's output
_STATES: dict[
    tuple[bool, bool], Attributes
] = {  # by whether it is version 2, and whether a person wrote it
    (False, False): {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    (False, True): {"state": "translated", "state-qualifier": "exact-match"},
    (True, False): {"state": "initial", "subState": OUR_STATE},
    (True, True): {"state": "translated", "subState": None},
}
_AROUND_TEXT = "g", "pc", "mrk"
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), "opening"),
    **dict.fromkeys(("ex", "ept", "ec", "em"), "closing"),
}
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


def read_xliff(file: File, request: Request) -> Iterator[Pair]:
    directions: dict[Languages, tuple[int, int]] = {}
    left_out = dict.fromkeys(("untranslated units", "unreviewed machine output", "ICU messages"), 0)
    for unit in elements(file, "trans-unit", "unit"):
        languages = _languages(unit)
        if languages not in directions:
            directions[languages] = request.declared(file, languages)
        for holder, source, target in _sides(unit):
            state = _child(holder, "target")
            if not _is_text(holder) or _is_missing(holder, source, target) or not _words(target):
                left_out["untranslated units"] += 1
            elif _is_unreviewed(holder):
                left_out["unreviewed machine output"] += 1
            elif state.get("state") == "needs-translation":
                left_out["untranslated units"] += 1
            elif find_choices((pair := segment_pair(file, source, target, request))[0]):
                left_out["ICU messages"] += 1
            else:
                yield pair[directions[languages][0]], pair[directions[languages][1]]
    for reason, count in left_out.items():
        request.left_out(file, count, reason)


def open_xliff(file: File, request: Request) -> Document:
    document, root, places = open_xml(file)
    if local_name(root) != "xliff":
        raise InputError(f"{file} is XML, but not XLIFF.")
    for part in [root] if root.get("srcLang") else root.iterchildren("{*}file"):
        name = "trgLang" if part is root else "target-language"
        source = part.get("srcLang") or part.get("source-language")
        request.check_declared(file, source, part.get(name))
        if (target := request.target_lang) and not part.get(name):
            document.once_changed.append(
                places.with_attributes(part, {name: Language(target).tag or target})
            )
        elif part is root and not part.get(name):
            raise InputError(f"{file} needs its target language. Give --target-lang.")
    for unit in root.iter("{*}trans-unit", "{*}unit"):
        wanted: dict[Element, list[tuple[Inline, Element]]] = {}
        for holder, source, target in _sides(unit, for_filling=True):
            if not _is_text(holder):
                continue
            if _is_missing(holder, source, target):
                _add_content(inline := Inline(), source, places)
                if inline.segment().text.strip():
                    wanted.setdefault(holder, []).append((inline, target))
            else:
                document.kept += 1
        for holder, own in wanted.items():
            fill = functools.partial(_fill, places, holder, own)
            document.gaps.append(Gap(places[holder].start, [i.segment() for i, _ in own], fill))
    return document


def _languages(unit: Element) -> Languages:
    for parent in unit.iterancestors("{*}file", "{*}xliff"):
        source = parent.get("source-language") or parent.get("srcLang")
        if source:
            return source, parent.get("target-language") or parent.get("trgLang")
    return None, None


def _sides(unit: Element, for_filling: bool = False) -> Iterator[tuple[Element, Element, Element]]:
    """What holds each source and target. 2.0 has segments, and 1.2 may mark some in its text."""
    for holder in list(unit.iterchildren("{*}segment")) or [unit]:
        source, target, cut = (_child(holder, name) for name in ("source", "target", "seg-source"))
        ours, theirs = _marked_segments(cut), _marked_segments(target)
        if ours and theirs:
            found = (mid for mid in ours if mid in theirs or not for_filling)
            yield from ((holder, ours[mid], theirs.get(mid)) for mid in found)
        elif source is not None:
            yield holder, cut if ours and for_filling else source, target


def _marked_segments(side: Element) -> dict[str, Element]:
    marks = () if side is None else side.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def _is_text(holder: Element) -> bool:
    """The nearest setting holds, so a unit may be translated inside a group that is not."""
    settings = (element.get("translate") for element in (holder, *holder.iterancestors()))
    is_header = holder.get("restype") == "x-gettext-domain-header"
    return next(filter(None, settings), "yes") != "no" and not is_header


def _is_missing(holder: Element, source: Element, target: Element) -> bool:
    """Tools start a target as the source's codes, or as its copy, and not all update its state."""
    if target is None:
        return True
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
    """Its text outside codes."""
    inner = (_words(c) if local_name(c) in _AROUND_TEXT else "" for c in side)
    return (side.text or "") + "".join(a + (c.tail or "") for a, c in zip(inner, side, strict=True))


def _child(parent: Element, name: str) -> Element:
    return next(parent.iterchildren(f"{{*}}{name}"), None)


def _add_content(inline: Inline, side: Element, places: Places) -> None:
    settings = (element.get(_SPACE) for element in (side, *side.iterancestors()))
    preserved = next(filter(None, settings), None) == "preserve"

    def add(text: str | None) -> None:
        inline.text((text or "") if preserved else re.sub(r"\n[ \t]+", " ", text or ""))

    add(side.text)
    for child in side:
        if not isinstance(child.tag, str):  # an entity
            inline.code(child.text)
            add(child.tail)
            continue
        name, place, text = local_name(child), places[child], places.text
        protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        if name in _AROUND_TEXT and place.inner_end < place.end and not protected:
            inline.code(text[place.start : place.inner], "opening")
            _add_content(inline, child, places)
            inline.code(text[place.inner_end : place.end], "closing")
        else:
            shown = child.get("equiv-text") or child.get("disp") or child.text or ""
            # Angular writes tags as placeholders, which only their names pair.
            by_name: dict[str, Role] = {"START_": "opening", "CLOSE_": "closing"}
            role = _ROLES.get(name) or by_name.get(child.get("id", "")[:6], "alone")
            inline.code(text[place.start : place.end], role, shown)
        add(child.tail)


def _fill(
    places: Places, holder: Element, wanted: list[tuple[Inline, Element]], found: Translations
) -> list[Edit]:
    if not (done := [(*own, new) for own, new in zip(wanted, found, strict=True) if new]):
        return []
    second, whole = local_name(holder) == "segment", _child(holder, "target")
    state = _STATES[second, all(new.reviewed for *_, new in done)]
    edits = [places.with_attributes(holder, state)] if second else []
    if holder.get("approved") == "yes":  # nobody has approved what was not there
        edits.append(places.with_attributes(holder, {"approved": "no"}))
    for inline, target, new in done:
        text = new.text
        if any("canReorder" in code and "yes" not in code for code in inline.codes):
            marks = MARK.finditer(inline.segment().text)
            text = MARK.sub(lambda _: next(marks)[0], text)  # noqa: B023
        text, own = inline.written(text, escaped), {} if second or target is not whole else state
        if target is None:
            last = _child(holder, "seg-source")
            last = _child(holder, "source") if last is None else last
            space = {"xml:space": last.get(_SPACE)}
            edits.append(places.after(last, "target", {**space, **own}, text))
        else:
            edits.append(places.with_content(target, own, text))
    if not second and done[0][1] is not whole and not all(new.reviewed for *_, new in done):
        edits.append(places.with_attributes(whole, state))
    return edits
