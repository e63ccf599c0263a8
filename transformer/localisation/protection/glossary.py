"""Terms that must be translated in one way: finding them in a source, and in a translation."""

from collections.abc import Iterable

import regex

from transformer.localisation.protection.lemmas import lemma
from transformer.localisation.protection.masks import Span, Spans
from transformer.text.languages import Language
from transformer.text.normalizing import normalize
from transformer.text.scripts import UNSPACED

_TOKEN = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}_]--{UNSPACED.pattern}]+|\S")
LONG_WORD = 5  # letters; a shorter one turns up inside other words by chance


class Glossary:
    def __init__(self, pairs: Iterable[tuple[str, ...]] = (), language: str | None = None) -> None:
        self._language = language or "en"  # of the sources
        self._targets: dict[tuple[str, ...], tuple[str, bool]] = {}
        for source, target, *_ in pairs:
            source, target = normalize(source), normalize(target)
            if source and target:
                tokens = _TOKEN.findall(source)
                is_acronym = source.isupper() and sum(map(str.isalpha, source)) > 1
                self._targets[tuple(tokens) if is_acronym else _key(tokens)] = (
                    target,
                    source == target,
                )
        self._lengths = sorted(set(map(len, self._targets)))
        self._stems = {key[-1][:3] for key in self._targets}

    def condense(self, text: str, spans: Spans) -> str:
        """Return the text with a stand-in for each term. Of two that overlap, the longer counts."""
        if not self._targets:
            return text
        tokens = list(_TOKEN.finditer(text))
        as_written = tuple(token[0] for token in tokens)  # "IT" must not match "it"
        keys = _key(as_written)
        singulars = _key(map(self._singular, as_written))
        found = [
            (tokens[i].start(), tokens[i + length - 1].end(), entry)
            for length in self._lengths
            for i in range(len(tokens) - length + 1)
            if (
                entry := self._targets.get(as_written[i : i + length])
                or self._targets.get(keys[i : i + length])
                or self._targets.get((*keys[i : i + length - 1], singulars[i + length - 1]))
            )
        ]
        letters, free = list(text), [True] * len(text)
        for start, end, (target, same) in sorted(found, key=lambda f: (f[0] - f[1], f[0])):
            if all(free[start:end]):
                is_plural = same and end - start != len(target)  # of a name, which stays as it is
                becomes = text[start:end] if is_plural else target
                span = Span(text[start:end], "word" if same else "term", becomes)
                letters[start:end] = [spans.stand_in(span), *[""] * (end - start - 1)]
                free[start:end] = [False] * (end - start)
        return "".join(letters)

    def _singular(self, word: str) -> str:
        """Return the dictionary form of a word that may be a term. In English only -s is one."""
        is_english = Language(self._language).base == "en"
        if word[:3].casefold() not in self._stems or (is_english and word[-1] not in "sS"):
            return word
        return lemma(word.lower() if is_english else word, self._language) or (
            word[:-1] if is_english else word
        )


def uses(translation: str, term: str, language: str | None) -> int:
    """Return how often a translation has the term: as it stands, inflected, or in a compound."""
    words, wanted = _TOKEN.findall(translation), _TOKEN.findall(term)
    return sum(
        all(_is_form(word, part, language) for word, part in zip(words[i:], wanted, strict=False))
        for i in range(len(words) - len(wanted) + 1)
    )


def _is_form(word: str, term: str, language: str | None) -> bool:
    folded, folded_term = word.casefold(), term.casefold()
    is_long = len(term) >= LONG_WORD
    if folded == folded_term or (is_long and folded_term in folded):
        return not term.isupper() or term in word
    if not (word.isalpha() and term.isalpha()) or term.isupper():
        return False
    if not (wanted := lemma(term, language)):  # without a dictionary, allow a short ending
        return len(term) > 2 and folded.startswith(folded_term) and len(word) <= len(term) + 2
    last_parts = [word[i:].capitalize() for i in range(3, len(word) - 3)] if is_long else []
    return any(lemma(form, language) in (wanted, term) for form in [word, *last_parts])


def _key(tokens: Iterable[str]) -> tuple[str, ...]:
    return tuple(token.casefold().replace("’", "'") for token in tokens)
