"""A sentence on its way to the model and back: masked, unmasked, and checked to be valid."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from transformer.localisation.protection import numbers, typography
from transformer.localisation.protection.codes import intact
from transformer.localisation.protection.elements import Element, take_out
from transformer.localisation.protection.glossary import uses
from transformer.localisation.protection.masks import (
    NAME,
    STAND_IN,
    Mask,
    Span,
    Spans,
    count_masks,
    mask,
    unmask,
)
from transformer.localisation.translating.rules import Rules
from transformer.text.languages import Language
from transformer.text.scripts import LETTER


@dataclass(frozen=True)
class Attempt:
    """One way to show a sentence to the model."""

    sentence: "Sentence"
    text: str
    masks: dict[str, Mask]
    plain: str  # before it was masked
    elements: list[Element]  # the tags that were taken out, by their places in `text`
    left_to_model: Counter[str]  # the target terms that it must find by itself
    has_added_stop: bool = False
    forced: tuple[str, ...] = ()  # the target terms that are masked


@dataclass(frozen=True)
class Sentence:
    text: str  # with a stand-in for each span
    spans: Spans
    rules: Rules
    guarded: str  # the characters of which no translation may have more
    tag: str = ""  # typed before its line, to tell the model the language
    count: str | None = None  # the number to show, if it is a plural form

    def terms(self) -> list[str]:
        """Return the stand-ins of the glossary's terms that are to be translated."""
        return [c for c in self.spans.within(self.text) if self.spans.kind(c) == "term"]

    def words(self) -> str:
        """Return the text with its terms written out."""
        return self._opened(self.terms())

    def has_words(self) -> bool:
        return bool(LETTER.search(self.words()))

    def attempt(
        self,
        hide_tags: bool = False,
        show_counts: bool = True,
        forced: Collection[str] = (),
        as_sentence: bool = False,
    ) -> Attempt:
        """Return one way to show the sentence to the model.

        `forced` terms are masked. `as_sentence` gives a label a capital and a full stop.
        """
        free = [term for term in self.terms() if term not in forced]
        plain, elements = self._opened(free), list[Element]()
        if self.rules.protect:
            plain = typography.plain(plain, self.rules.alphabet, self.rules.languages[0])
        if hide_tags:
            plain, elements = take_out(plain, self.spans)
        adds_stop = as_sentence and plain[-1].isalnum()
        if as_sentence:
            plain = plain[0].upper()[0] + plain[1:] + ("." if adds_stop else "")
        counts = count_masks(plain, self.spans, self.count) if show_counts else {}
        text, masks = mask(plain, self.spans, counts)

        def moved(element: Element) -> Element:
            start, end = (
                len(mask(plain[:i], self.spans, counts)[0]) for i in (element.start, element.end)
            )
            return replace(
                element, start=start, end=end, children=tuple(map(moved, element.children))
            )

        wanted = Counter(self.spans.of[term].becomes for term in free)
        for term, count in list(wanted.items()):  # "Dateiname" must not pass for "Datei" too
            wanted.update({t: count * self._uses(term, t) for t in wanted if len(t) < len(term)})
        put_in = tuple(map(self.spans.target, forced))
        return Attempt(
            self, text, masks, plain, list(map(moved, elements)), wanted, adds_stop, put_in
        )

    def unmasked(self, attempt: Attempt, output: str) -> str | None:
        """Return the output with stand-ins, if it has all that it must and invents no code."""
        text = unmask(output, attempt.masks) if attempt.masks else output
        if text is None or self.spans.within(output):
            return None
        if any(self._uses(text, term) < count for term, count in attempt.left_to_model.items()):
            return None
        if self.rules.protect:
            invented = set(NAME.findall(text)) - set(NAME.findall(self.text.upper()))
            if len(self.rules.codes(output)) > len(self.rules.codes(attempt.text)):
                return None
            if (
                not text
                or (invented and not attempt.masks)
                or self._changes_numbers(attempt.plain, text)
            ):
                return None
        return text if self._is_intact(attempt.plain, text) else None

    def finished(self, attempt: Attempt, output: str) -> str | None:
        """Return the translation, from a valid output into which the tags have been put back."""
        text = unmask(output, attempt.masks) if attempt.masks else output
        if text is None:
            return None
        if attempt.plain == (take_out(text, self.spans)[0] if attempt.elements else text):
            text = self.text  # what the model only copied stays as it was written
        elif self.rules.protect:
            text = self._in_the_style_of_the_source(attempt, text)
        target = Language(self.rules.languages[1] or "")
        if self.rules.protect and target.base == "fr":
            text = typography.with_french_spaces(text, target.tag == "fr-CA")
        return self.checked(text)

    def _in_the_style_of_the_source(self, attempt: Attempt, text: str) -> str:
        source = self.words()
        if attempt.has_added_stop:
            text = re.sub(rf"\.(?={STAND_IN.pattern}*$)", "", text)
        if source[:1].islower() and re.split(r"\W", text)[0] == re.split(r"\W", attempt.plain)[0]:
            text = source[0] + text[1:]  # a copied word, whose capital was our own
        text = self.rules.spelling.mended(text, source)
        return typography.like(source, attempt.plain, text, self.rules.languages[0])

    def checked(self, text: str) -> str | None:
        """Return the text with its spans written out, if its codes are then the source's."""
        return self.written(text) if self._is_intact(self.text, text) else None

    def written(self, text: str) -> str:
        """Write the spans out. A term takes capitals from its sentence, or from being first."""
        if not (terms := self.terms()):
            return self.spans.target(text)
        source = self._opened(terms)
        if source.isupper() and len(source.split()) > 1:
            shouted = {ord(c): self._changed(c, self.spans.of[c].becomes.upper()) for c in terms}
            text = text.translate(shouted)
        elif text[:1] in terms and source[0].isupper() and self.spans.target(text[0]).islower():
            text = self._changed(text[0], self.spans.target(text[0]).capitalize()) + text[1:]
        return self.spans.target(text)

    def lost_numbers(self, source: str, translation: str) -> list[re.Match[str]]:
        if self.rules.task != "translation":
            return []
        return numbers.missing_numbers(source, translation, self.rules.languages)

    def _changes_numbers(self, source: str, translation: str) -> bool:
        if self.rules.task != "translation":
            return False
        invents = numbers.has_invented_number(source, translation, self.rules.languages)
        return invents or bool(self.lost_numbers(source, translation))

    def with_numbers_masked(self, output: str) -> "Sentence":
        """Return the sentence with a span for each number that this output of the model lacks."""
        text = self.text
        for number in reversed(self.lost_numbers(text, NAME.sub(" ", output))):
            if not NAME.search(text, max(number.start() - 1, 0), number.end()):
                span = Span(number[0], "word", numbers.localised(number[0], self.rules.languages))
                text = text[: number.start()] + self.spans.stand_in(span) + text[number.end() :]
        return replace(self, text=text)

    def lacking_terms(self, output: str) -> list[str]:
        return [term for term in self.terms() if not self._uses(output, self.spans.target(term))]

    def pieces(self, at_clauses: bool) -> list["str | Sentence"]:
        """Return the text between the spans, or each clause of that, as a sentence of its own."""
        parts = re.split(f"({STAND_IN.pattern}+{'|(?<=[,;:]) ' if at_clauses else ''})", self.text)
        if (
            at_clauses
            and len(parts) == 1
            and (middle := self.text.find(" ", len(self.text) // 2)) > 0
        ):
            parts = [self.text[:middle], " ", self.text[middle + 1 :]]
        pieces: list[str | Sentence] = []
        for part in parts:
            if words := re.search(r"\w(.*[\w.!?])?", part) if LETTER.search(part) else None:
                pieces += part[: words.start()], replace(self, text=words[0]), part[words.end() :]
            else:
                pieces.append(part)
        return pieces

    def _is_intact(self, source: str, text: str) -> bool:
        for character in self.guarded:
            has, allowed = text.count(character), source.count(character)
            if has > allowed or (has < allowed and character in "{}"):
                return False
        return intact(self.spans.target(source), self.spans.target(text), not self.rules.protect)

    def _uses(self, text: str, term: str) -> int:
        return uses(text, term, self.rules.languages[1])

    def _changed(self, term: str, becomes: str) -> str:
        return self.spans.stand_in(Span(self.spans.of[term].text, "term", becomes))

    def _opened(self, terms: Collection[str]) -> str:
        return self.text.translate({ord(term): self.spans.of[term].text for term in terms})
