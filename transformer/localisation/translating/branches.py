"""Translating the branches of plurals and selects, each as a text of its own."""

import re

from transformer.localisation.protection import icu
from transformer.localisation.protection.codes import intact
from transformer.localisation.protection.masks import Spans
from transformer.localisation.protection.plurals import CATEGORIES, cldr_plurals
from transformer.localisation.translating.rules import Rules
from transformer.text.segments import Segment, mark


class Branches:
    """A choice that has come through as one code, with the branches that the target needs."""

    def __init__(self, text: str, whole: Segment, rules: Rules) -> None:
        self._choice, self._whole, self._rules = icu.Choice.parse(text), whole, rules
        self._counts: dict[str, str] = {}  # a mark for each way in which its number is written
        if self._choice.kind != "select":
            spellings = "#", f"{{{self._choice.variable}}}"
            for number, spelling in enumerate(spellings, len(whole.codes) + 1):
                self._counts[spelling] = mark("alone", number)
        self.segments = [self._segment(branch.text) for branch in self._choice.branches]
        if self._choice.is_plural:
            self._add_categories()

    def with_translations(self, translations: list[str]) -> str:
        texts = map(self._branch, self.segments, translations)
        return str(self._choice.with_texts(list(texts)))

    def _add_categories(self) -> None:
        is_ordinal = self._choice.kind == "selectordinal"
        plurals, texts = cldr_plurals(self._rules.languages[1], is_ordinal), self._choice.texts()
        if plurals is None or len(texts) < len(self.segments):
            return
        segments = {s: self._segment(text) for s, text in texts.items() if s not in CATEGORIES}
        if "zero" in texts and not is_ordinal:  # Flutter shows it for 0 in every language
            segments["zero"] = self._segment(texts["zero"])
        singular = None if is_ordinal else texts.get("one", texts.get("=1"))
        exact = {int(selector[1:]) for selector in texts if re.fullmatch(r"=\d{1,9}", selector)}
        has_offset = "offset:" in self._choice.branches[0].syntax
        for form, category in enumerate(plurals.categories):
            is_covered = plurals.served_by(form) <= exact and not has_offset
            if category in segments and plurals.numbers[form] == [0]:
                continue
            if category in texts or not is_covered:
                forms = self._segment(singular) if singular else None, self._segment(texts["other"])
                segments[category] = plurals.segment(form, *forms)
        if segments.keys() == texts.keys():
            segments = {selector: segments[selector] for selector in texts}
        self._choice = self._choice.with_branches(dict.fromkeys(segments, ""))
        self.segments = list(segments.values())

    def _segment(self, branch: str) -> Segment:
        spans = Spans()
        text = spans.condense(branch, self._rules.codes(branch))
        for stand_in in spans.within(text):
            text = text.replace(stand_in, self._counts.get(spans.source(stand_in), stand_in))
        text = spans.source(text.replace("#", self._counts.get("#", "#")))
        return Segment(text, codes=(*self._whole.codes, *["%d"] * len(self._counts)))

    def _branch(self, source: Segment, translation: str) -> str:
        """Return a translation as the text of an ICU branch.

        A # that the model adds would be a number, and its apostrophe could quote a sign.
        """
        signs = "#|" if self._choice.kind == "choice" else "#"
        adds_a_sign = any(translation.count(sign) > source.text.count(sign) for sign in signs)
        text = source.text if adds_a_sign or not intact(source.text, translation) else translation
        for spelling, count in self._counts.items():
            text = text.replace(count, spelling)
        if self._choice.kind == "choice":  # whose branches Java parses twice
            return text.replace("'", "’")
        if not re.search("'[{}#\ufdd3]", source.text + "}"):
            return re.sub("'(?=[{#]|$)", "’", text)
        return text
