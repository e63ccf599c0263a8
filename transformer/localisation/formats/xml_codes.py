"""What TMX and XLIFF share: segments with inline codes."""

import html
import re
from collections import Counter
from collections.abc import Iterator

from transformer.errors import InputError
from transformer.reading.packing import File
from transformer.reading.xml_stream import Element, local_name
from transformer.text.segments import Entry, Role, mark

AROUND_TEXT = "g", "pc", "mrk", "hi"
_ROLES: dict[str, Role] = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), "opening"),
    **dict.fromkeys(("ex", "ept", "ec", "em"), "closing"),
}
# Angular writes tags as placeholders, which only their names pair.
_ROLES_BY_ID: dict[str, Role] = {"START_": "opening", "CLOSE_": "closing"}
_FORMATTING_CODES = {"bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec", "sm", "em"}
_FORMATTING_TYPES = {"fmt", "bold", "italic", "ulined", "underlined", "font", "color"}
_FORMATTING_TAG = re.compile(r"</|<(a|b|i|u|em|strong|span|font|sub|sup|cf|p|div)\b", re.IGNORECASE)

Code = tuple[Role, Element, Element]  # with its first element and its last, which are mostly one


def inline_parts(side: Element) -> Iterator[str | Code]:
    """Yield a segment's text and its codes, in order. Text that is to stay is part of a code."""
    yield side.text or ""
    children = iter(side)
    for child in children:
        name, last = local_name(child), child
        is_protected = bool(name) and (
            child.get("mtype") == "protected" or child.get("translate") == "no"
        )
        if name in AROUND_TEXT and (child.text or len(child)) and not is_protected:
            yield "opening", child, child
            yield from inline_parts(child)
            yield "closing", child, child
        elif name == "sm" and is_protected:
            for last in children:
                if local_name(last) == "em" and last.get("startRef") == child.get("id"):
                    break
            yield "alone", child, last
        else:
            by_id = _ROLES_BY_ID.get(child.get("id", "")[:6]) if name else None
            yield _ROLES.get(name) or by_id or "alone", child, child
        yield last.tail or ""


def segment_entries(file: File, source: Element, target: Element, verbatim: bool) -> list[Entry]:
    """Return two segments as plain text and, for a memory, also with a mark for each code."""
    placeholders: dict[tuple[str, int], str] = {}
    plain = Entry(_text(file, source, placeholders, {}), _text(file, target, placeholders, {}))
    if not (verbatim and len(source)):
        return [plain]
    marks: dict[tuple[Role, str | None, int], str] = {}
    sides = []
    for side in (source, target):
        parts, seen = [], Counter[tuple[Role, str | None]]()
        for part in inline_parts(side):
            if isinstance(part, str):
                parts.append(part)
                continue
            role, code, _ = part
            identity = next(filter(None, map(code.get, ("id", "i", "x", "startRef"))), code.text)
            seen[role, identity] += 1
            key = role, identity, seen[role, identity]
            parts.append(marks.setdefault(key, mark(role, len(marks) + 1)))
        sides.append("".join(parts))
    return [plain, Entry(sides[0], sides[1])]


def _text(
    file: File, element: Element, placeholders: dict[tuple[str, int], str], seen: dict[str, int]
) -> str:
    parts = [element.text or ""]
    for child in element:
        if not isinstance(child.tag, str):
            raise InputError(
                f"{file}, line {element.sourceline}: the entity {child.text} is not followed. "
                "Write its text in its place."
            )
        name = local_name(child)
        if name in ("ph", "x"):
            parts.append(_placeholder(child, placeholders, seen))
        elif name == "cp":  # a control character
            parts.append(" ")
        elif name not in _FORMATTING_CODES:
            parts.append(_text(file, child, placeholders, seen))
        parts.append(child.tail or "")
    return "".join(parts)


def _placeholder(
    code: Element, placeholders: dict[tuple[str, int], str], seen: dict[str, int]
) -> str:
    """Return a variable such as %s as it is written, and other content as {1}."""
    native = html.unescape(_native(code)).strip()  # some tools escape it twice
    identity = code.get("x") or code.get("id") or native
    seen[identity] = seen.get(identity, 0) + 1
    if (key := (identity, seen[identity])) in placeholders:  # a target need not say it again
        return placeholders[key]
    kinds = {code.get(name, "").removeprefix("xlf:") for name in ("type", "ctype", "subType")}
    if kinds & {"lb", "pb"} or re.match(r"<br\b|\\(line|par)\b", native, re.IGNORECASE):
        shown = "\n"
    elif kinds & _FORMATTING_TYPES or _FORMATTING_TAG.match(native):
        shown = ""
    elif native and not re.search(r"<|^\{?\\", native):  # neither markup nor RTF
        shown = native
    else:
        shown = f"{{{sum(bool(other.strip()) for other in placeholders.values()) + 1}}}"
    return placeholders.setdefault(key, shown)


def _native(code: Element) -> str:
    """Return what a code stands for. XLIFF 2.0 may keep that apart, in its unit."""
    for unit in code.iterancestors("{*}unit") if code.get("dataRef") else ():
        for data in unit.iter("{*}data"):
            if data.get("id") == code.get("dataRef"):
                return data.text or ""
    return code.text or code.get("equiv-text") or code.get("disp") or code.get("equiv") or ""
