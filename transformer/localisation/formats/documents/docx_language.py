"""The settings that tell Word a translation's language and its direction of writing."""

import re
from dataclasses import dataclass

import regex

from transformer.localisation.formats import xml_places
from transformer.localisation.formats.units import Edit, spliced
from transformer.reading.xml_stream import local_name
from transformer.text.languages import Language
from transformer.text.scripts import LETTER

# Word refuses settings that are out of order. These come after those that we add.
_AFTER_BIDI = (
    "adjustRightInd|snapToGrid|spacing|ind|contextualSpacing|mirrorIndents|suppressOverlap|jc|"
    "textDirection|textAlignment|textboxTightWrap|outlineLvl|divId|cnfStyle|rPr|sectPr"
)
_AFTER_BIDI_VISUAL = (
    "tblStyleRowBandSize|tblStyleColBandSize|tblW|jc|tblCellSpacing|tblInd|tblBorders|shd|"
    "tblLayout|tblCellMar|tblLook|tblCaption|tblDescription"
)
_AFTER_LANG = "eastAsianLayout|specVanish|oMath"
# From a letter that is written from left to right, up to the last one before any other letter.
_LEFT_TO_RIGHT = regex.compile(r"(\p{bc=L}(?:[^\p{bc=R}\p{bc=AL}\t\n]*\p{bc=L})?[\d/]*)")


@dataclass(frozen=True)
class LanguageSettings:
    """Rewrites settings, which are given as XML. Without a known language, they stay."""

    language: Language
    prefix: str  # of Word's tags, such as "w:"

    def of_runs(self, text: str, xml: str) -> list[tuple[str, str]]:
        """Return a translation's runs, each as its text and its settings.

        In a run from right to left, Word would turn round the words of a name such as "Acme Drive".
        So those get runs of their own, with the source's settings.
        """
        if not self.language.tag:
            return [(text, xml)] if text else []
        parts = _LEFT_TO_RIGHT.split(text) if self.language.is_right_to_left else [text]
        translated, kept = self._of_run(xml), self._without(xml, "rtl")
        return [(part, kept if i % 2 else translated) for i, part in enumerate(parts) if part]

    def of_paragraph(self, xml: str) -> str:
        return self._turned(xml, "pPr", "bidi", _AFTER_BIDI)

    def around_translations(self, part: str) -> str:
        """Give the target's direction to a part's tables, and to paragraphs such as a number."""
        if not self.language.is_right_to_left and "bidi" not in part:  # so nothing is to turn
            return part
        root, places = xml_places.parsed(part, "The translation")
        namespace = root.tag.removesuffix(local_name(root))
        edits: list[Edit] = []
        for table in root.iter(f"{namespace}tblPr"):
            start, end = places[table].start, places[table].end
            xml = self._turned(part[start:end], "tblPr", "bidiVisual", _AFTER_BIDI_VISUAL)
            edits.append((start, end, xml))
        for paragraph in root.iter(f"{namespace}p"):
            text = "".join(one.text or "" for one in paragraph.iter("{*}t"))
            if text.strip() and not LETTER.search(text):
                start, settings = places[paragraph].inner, paragraph.find("{*}pPr")
                end = start if settings is None else places[settings].end
                edits.append((start, end, self.of_paragraph(part[start:end])))
        return spliced(part, edits)

    def _turned(self, xml: str, parent: str, setting: str, later: str) -> str:
        if not self.language.tag:
            return xml
        xml = self._without(xml, setting)
        return self._with(xml, parent, setting, later) if self.language.is_right_to_left else xml

    def _of_run(self, xml: str) -> str:
        """Give a run the target's language, for checking its spelling, and its direction."""
        w, (base, script, region) = self.prefix, self.language.written_form
        xml = self._without(xml, "lang|rtl")
        kind = "eastAsia" if script in ("Hans", "Hant", "Jpan", "Kore") else "val"
        if self.language.is_right_to_left:  # which has settings of its own for bold and so on
            kind, xml = "bidi", self._without(xml, "bCs|iCs|szCs")
            xml = re.sub(rf"<{w}(b|i|sz)\b([^<>]*)/>", rf"\g<0><{w}\1Cs\2/>", xml)
            xml = self._with(xml, "rPr", "rtl", f"cs|em|{_AFTER_LANG}")
        code = "-".join(filter(None, (base, region)))
        return self._with(xml, "rPr", f'lang {w}{kind}="{code}"', _AFTER_LANG)

    def _without(self, xml: str, settings: str) -> str:
        return re.sub(rf"<{self.prefix}({settings})\b[^<>]*/>", "", xml)

    def _with(self, xml: str, parent: str, setting: str, later: str) -> str:
        w = self.prefix
        if not (place := re.search(rf"<{w}({later})\b|<w14:|</{w}{parent}>", xml)):
            return f"<{w}{parent}><{w}{setting}/></{w}{parent}>"
        return f"{xml[: place.start()]}<{w}{setting}/>{xml[place.start() :]}"
