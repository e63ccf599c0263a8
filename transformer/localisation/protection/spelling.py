"""Mending words whose capital the model has no piece for.

T5 has no Ä or Ö. It writes "änderungen" and "Üsterreich" for "Änderungen" and "Österreich".
"""

import functools
import re

from transformer.localisation.protection.lemmas import lemma
from transformer.text.languages import Language
from transformer.text.tokenizer import Tokenizer

_INITIALS = {"de": "ÄÖÜ", "fr": "ÀÂÇÉÈÊÎÔ", "ro": "ĂÂÎȘȚ"}  # with which their words can start
_SHORTEST_STEM = 4
# Only such starts are looked up, because the dictionary takes a second to load: an accented capital
# that may stand for another, and what is left of a German word without its umlaut.
_SUSPECT = r"(?!Üb)[À-Ý]|ff|nd|ng|hn|l[ft]|mt|r[gmtz]|gy|uß|quat|thio|sterr|ko[ln]o|kosy"


class Spelling:
    def __init__(self, tokenizer: Tokenizer, language: str | None) -> None:
        self._tokenizer, self._language = tokenizer, language

    @functools.cached_property
    def _lacking(self) -> str:
        initials = _INITIALS.get(Language(self._language or "").base, "")
        return "".join(letter for letter in initials if self._tokenizer.unknown(letter))

    def mended(self, text: str, starts_with_capital: bool) -> str:
        """Give each word its capital, where the model wrote a small one, another one, or none."""
        if not self._lacking:
            return text

        def word(found: re.Match[str]) -> str:
            word = found[0]
            if word[0].upper() not in self._lacking:
                rest = word[1:] if word[0].isupper() else word
                best = max(
                    [word, *(capital + rest for capital in self._lacking)], key=self._known_part
                )
                if word[0].isupper() or best == word:
                    return best
                word = best[0].lower() + best[1:]
            is_first = starts_with_capital and not re.search(r"\w", text[: found.start()])
            return word[0].upper() + word[1:] if is_first or self._is_a_noun(word) else word

        return re.sub(rf"(?<![\w'’-])(?:[{self._lacking.lower()}]|{_SUSPECT})\w*", word, text)

    def _known_part(self, word: str) -> int:
        """Return how much of the start of a word is one by itself, as in a compound."""
        lengths = range(min(len(word), 40), min(len(word), _SHORTEST_STEM) - 1, -1)
        return next((length for length in lengths if lemma(word[:length], self._language)), 0)

    def _is_a_noun(self, word: str) -> bool:
        """Return whether a word needs a capital as a noun.

        Only German writes every noun with a capital. A compound is what its last part is.
        """
        if not Language(self._language or "").is_same_language("de"):
            return False
        for start in range(max(len(word) - _SHORTEST_STEM, 0) + 1):
            if found := lemma(word[start:], self._language):
                return found[0].isupper() or word == "öl"
        return True  # most words that a dictionary lacks are names
