"""Word's DOCX: each paragraph is a unit, with its formatting and its links as inline codes.

A paragraph is a row of runs, each with its own formatting. Word also splits runs where nothing
changes, so they are first cut into pieces, and the translation gets new runs.
"""

import bisect
import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from transformer.errors import InputError
from transformer.localisation.formats import xml_places
from transformer.localisation.formats.documents.docx_language import LanguageSettings
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.office import Archive
from transformer.localisation.formats.units import Document, Edit, Filled, Unit, spliced
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.reading.xml_stream import Element, local_name
from transformer.text.languages import Language
from transformer.text.segments import MARK, ROLES, Role

_TEXT_PART = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_TRACKED = "ins del moveFrom moveTo rPrChange pPrChange sectPrChange tblPrChange cellIns cellDel"
_AROUND_RUNS = "hyperlink", "smartTag", "customXml", "sdt", "dir", "bdo"
_LIKE_A_WORD = "fldSimple", "oMath", "oMathPara", "sym", "ruby", "object"
_DROPPED = (
    "pPr",
    "rPr",
    "proofErr",
    "lastRenderedPageBreak",
    "softHyphen",
    "smartTagPr",
    "customXmlPr",
)
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "\u2011"}
_LEFT_AS_THEY_ARE = {
    "charts": r"word/charts/chart\w*\.xml",
    "diagrams": r"word/diagrams/data\d*\.xml",
    "comments": r"word/comments\.xml",
}
_PART_SEPARATOR = "\0"  # which no XML holds
Xml = tuple[str | tuple[int, int], ...]  # new text, and spans of the part's own


@dataclass(frozen=True)
class _Piece:
    role: Role | None  # None for text
    xml: Xml = ()  # of a code
    text: str = ""
    properties: str = ""  # its run's formatting, as XML
    look: object = ()  # equal for formatting that looks the same
    field: str = ""  # "begin", "separate" or "end", or a field's instruction


def parse(file: File, request: Request) -> Document:
    archive = Archive(file)
    names = [name for name in archive.names() if _TEXT_PART.fullmatch(name)]
    if not any(name.startswith("word/document") for name in names):
        raise InputError(f"{file} is a zip archive, but not a Word document.")
    parts = [_Part(file, name, archive.text(name), request) for name in names]
    for kind, pattern in _LEFT_AS_THEY_ARE.items():
        others = (archive.text(name) for name in archive.names() if re.fullmatch(pattern, name))
        if any(re.search(r"<\w+:[tv]\b[^<>]*>[^<]*[^\W\d]{2}", text) for text in others):
            request.warn(f"{file} has text in {kind}, which is not translated.")
    text = _PART_SEPARATOR.join(part.text for part in parts)

    def encode(new: str) -> bytes:
        return archive.with_parts(dict(zip(names, new.split(_PART_SEPARATOR), strict=True)))

    def finish(filled: Filled) -> list[Edit]:
        return [(0, len(text), _PART_SEPARATOR.join(part.translated(filled) for part in parts))]

    return Document(text, encode, [unit for part in parts for unit in part.paragraphs], finish)


class _Part:
    """The body, a header, a footer, or the notes."""

    def __init__(self, file: File, name: str, text: str, request: Request) -> None:
        self.text = text
        root, self._places = xml_places.parsed(text, f"{file} ({name})")
        namespace = root.tag[: -len(local_name(root))]
        self._namespace, self._prefix = namespace, f"{root.prefix}:" if root.prefix else ""
        self._settings = LanguageSettings(Language(request.target_lang or ""), self._prefix)
        if next(root.iter(*(namespace + tag for tag in _TRACKED.split())), None) is not None:
            raise InputError(
                f"{file} has tracked changes, so it is not clear which text is meant. Accept or "
                "reject them all, and save it again."
            )
        self._field_depth = 0
        self.paragraphs: dict[Unit, tuple[Element, str, list[_Piece]]] = {}
        label = name.removeprefix("word/").removesuffix(".xml")
        for number, paragraph in enumerate(root.iter(f"{namespace}p"), 1):
            pieces = list(self._pieces(paragraph))
            inline, usual, codes = _inline(self._with_whole_fields(pieces))
            if inline.has_words():
                unit = Unit(f"{label}, paragraph {number}", sources=[inline.segment()])
                self.paragraphs[unit] = paragraph, usual, codes
            if any(piece.field.lstrip().startswith("TOC") for piece in pieces):
                request.warn(f"{file} has a table of contents. Update it in Word, with F9.")

    def translated(self, filled: Filled) -> str:
        """Return the part's XML. A text box lies within a paragraph, so the last come first."""
        edits: list[Edit] = []  # the outermost so far, from the last to the first
        for unit, (paragraph, usual, codes) in reversed(self.paragraphs.items()):
            translation = filled[unit][0] if unit in filled else None
            if translation is None or translation.text == unit.sources[0].text:
                continue
            place = self._places[paragraph]
            settings = paragraph.find(f"{self._namespace}pPr")
            start = place.inner if settings is None else self._places[settings].end
            inner = []
            while edits and edits[-1][0] < place.end:
                inner.append(edits.pop())
            runs = self._runs(translation.text, usual, codes, inner)
            layout = self._settings.of_paragraph(self.text[place.inner : start])
            edits.append((place.inner, place.inner_end, layout + runs))
        if not edits:
            return self.text
        return self._settings.around_translations(self._unbound(spliced(self.text, edits)))

    def _unbound(self, text: str) -> str:
        """Free each translated content control from its data, from which Word would restore it."""
        if "dataBinding" not in text:
            return text
        root, places = xml_places.parsed(text, "The translation")
        controls = f"{self._namespace}sdt"
        before = {"".join(one.itertext()) for one in self._places if one.tag == controls}
        changed = (one for one in root.iter(controls) if "".join(one.itertext()) not in before)
        bindings = (found for one in changed for found in one.findall("{*}sdtPr/{*}dataBinding"))
        return spliced(text, [(places[one].start, places[one].end, "") for one in bindings])

    def _runs(self, translation: str, usual: str, codes: list[_Piece], inner: list[Edit]) -> str:
        xml, formatting = [], [usual]
        parts = MARK.split(translation)  # text, sign, number, text, ...
        for text, sign, number in itertools.zip_longest(parts[::3], parts[1::3], parts[2::3]):
            xml += [self._run(*run) for run in self._settings.of_runs(text, formatting[-1])]
            code = codes[int(number) - 1] if number else _Piece(None)
            if number and not code.xml and ROLES[sign] == "opening":
                formatting.append(code.properties)
            elif number and not code.xml:
                formatting = formatting[:-1] or [usual]
            for part in code.xml:
                if isinstance(part, str):
                    xml.append(part)
                else:
                    first, last = (bisect.bisect_left(inner, (edge,)) for edge in part)
                    xml.append(spliced(self.text, inner[first:last], *part))
        return "".join(xml)

    def _run(self, text: str, properties: str) -> str:
        w, content = self._prefix, []
        names = {character: name for name, character in _CHARACTERS.items() if name != "cr"}
        for part in filter(None, re.split("([\t\n\u2011])", text)):
            if part in names:
                content.append(f"<{w}{names[part]}/>")
            else:
                content.append(f'<{w}t xml:space="preserve">{xml_places.escaped(part)}</{w}t>')
        return f"<{w}r>{properties}{''.join(content)}</{w}r>"

    def _span(self, element: Element) -> tuple[int, int]:
        return self._places[element].start, self._places[element].end

    def _pieces(self, parent: Element) -> Iterator[_Piece]:
        for child in parent.iterchildren("*"):
            name = local_name(child)
            content = child.find(f"{self._namespace}sdtContent") if name == "sdt" else child
            if child.tag == f"{self._namespace}r":
                yield from self._pieces_of_run(child)
            elif name in _AROUND_RUNS and content is not None and len(content):
                outer, inner = self._places[child], self._places[content]
                has_settings = local_name(content[0]).endswith("Pr")
                start = self._places[content[0]].end if has_settings else inner.inner
                yield _Piece("opening", ((outer.start, start),))
                yield from self._pieces(content)
                yield _Piece("closing", ((inner.inner_end, outer.end),))
            elif name not in _DROPPED:
                yield _Piece("alone" if name in _LIKE_A_WORD else "anchor", (self._span(child),))

    def _pieces_of_run(self, run: Element) -> Iterator[_Piece]:
        settings, w = run.find(f"{self._namespace}rPr"), self._prefix
        properties = "" if settings is None else self.text[slice(*self._span(settings))]
        look = frozenset(
            (setting.tag, frozenset(setting.attrib.items()))
            for setting in (() if settings is None else settings.iterdescendants("*"))
            if local_name(setting) not in ("lang", "noProof")
            and list(setting.attrib) != [f"{self._namespace}hint"]
        )
        for child in run.iterchildren("*"):
            name = local_name(child)
            if name == "t" or (name in _CHARACTERS and not child.attrib):
                text = _CHARACTERS.get(name, child.text or "")
                yield _Piece(None, (self._run(text, properties),), text, properties, look)
            elif name not in _DROPPED:
                xml = f"<{w}r>{properties}", self._span(child), f"</{w}r>"
                field = child.get(f"{self._namespace}fldCharType", "")
                field = f" {child.text or ''}" if name == "instrText" else field
                yield _Piece("alone" if name in _LIKE_A_WORD else "anchor", xml, field=field)

    def _with_whole_fields(self, pieces: list[_Piece]) -> list[_Piece]:
        """Make one code of each field. The text of a link is translated, but no other result."""
        result: list[_Piece] = []
        field: list[_Piece] = []
        for piece in pieces:
            self._field_depth += piece.field == "begin"
            (field if self._field_depth else result).append(piece)
            if piece.field == "end" and self._field_depth:
                self._field_depth -= 1
            if field and not self._field_depth:
                steps = [one.field for one in field]
                is_link = "".join(steps[1:]).lstrip().startswith("HYPERLINK")
                if is_link and steps.count("begin") == steps.count("separate") == 1:
                    text_start = steps.index("separate") + 1
                    result.append(_merged(field[:text_start], "opening"))
                    result += [*field[text_start:-1], _merged(field[-1:], "closing")]
                else:
                    result.append(_merged(field, "alone" if "separate" in steps else "anchor"))
                field = []
        return [*result, _merged(field, "anchor")] if field else result


def _merged(pieces: list[_Piece], role: Role) -> _Piece:
    xml = tuple(part for piece in pieces for part in piece.xml)
    return _Piece(role, xml, "".join(piece.text for piece in pieces))


def _inline(pieces: list[_Piece]) -> tuple[Inline, str, list[_Piece]]:
    """Return a paragraph's text, its usual formatting, and the piece for each of its codes."""
    texts = [piece for piece in pieces if piece.role is None]
    lengths = Counter[object]()
    for piece in texts:
        lengths[piece.look] += len(piece.text.strip())
    # Plain text is the ground for bold text, even where there is less of it.
    usual = min(
        texts,
        key=lambda p: (bool(p.look) or not lengths[p.look], -lengths[p.look]),
        default=_Piece(None),
    )
    inline, codes, look = Inline(), [], usual.look

    def add(code: _Piece) -> None:
        assert code.role
        inline.code("", code.role, code.text if code.xml else "")
        codes.append(code)

    for piece in [*pieces, _Piece("closing")]:
        wanted = look
        if piece.role in ("opening", "closing"):
            wanted = usual.look
        elif piece.role is None and (piece.text.strip() or piece.look == usual.look):
            wanted = piece.look
        if wanted != look and look != usual.look:
            add(_Piece("closing"))
        if wanted != look and wanted != usual.look:
            add(dataclasses.replace(piece, role="opening", xml=()))
        look = wanted
        if piece.role is None:
            inline.text(piece.text)
        elif piece.xml:
            add(piece)
    return inline, usual.properties, codes
