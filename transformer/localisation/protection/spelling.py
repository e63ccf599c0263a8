"""Mending the words whose capital T5 has no piece for, by looking them up in a dictionary.

T5 has no Ä or Ö. It writes "änderungen" and "Üsterreich" for "Änderungen" and "Österreich".
"""

import re

from transformer.localisation.protection.lemmas import lemma
from transformer.text.languages import Language
from transformer.text.tokenizer import Tokenizer

_INITIALS = {"de": "ÄÖÜ", "fr": "ÀÂÇÉÈÊÎÔ", "ro": "ĂÂÎȘȚ"}  # with which their words can start
_WORD = re.compile(r"(?<![\w'’-])[^\W\d_]{2,}")


class Spelling:
    def __init__(self, tokenizer: Tokenizer, language: str | None) -> None:
        """Without a language, nothing is mended."""
        initials = _INITIALS.get(Language(language or "").base, "")
        self._lacking = [letter for letter in initials if tokenizer.unknown(letter)]
        self._language = language

    def mended(self, text: str, source: str) -> str:
        """Give each word its capital, where the model wrote a small one, another one, or none."""
        copied = set(_WORD.findall(source))

        def word(found: re.Match[str]) -> str:
            word = found[0]
            if word in copied or (word[0].isupper() and word[0].isascii()):
                return word
            if word[0].upper() in self._lacking:
                forms = [word, word[0].upper() + word[1:]]
            else:
                rest = word[1:] if word[0].isupper() else word
                is_known = lemma(word, self._language)
                forms = [] if is_known else [capital + rest for capital in self._lacking]
            for form in forms:
                if entry := lemma(form, self._language):
                    is_capital = word[0].isupper() or entry[0].isupper()  # as German nouns are
                    return (form[0].upper() if is_capital else form[0].lower()) + form[1:]
            return word

        return _WORD.sub(word, text) if self._lacking else text
