"""Words and symbols that a model cannot read, and so could not write again."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

import regex

from transformer.text.tokenizer import Tokenizer

# Scripts in which spaces do not mark the words: Thai to Burmese, Khmer, Chinese, Japanese, Korean.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
LETTER = regex.compile(r"\p{L}")
ENOUGH_PIECES = 100  # or a twentieth of all: T5 has a few Cyrillic ones, and knows no such word
_WORD = regex.compile(r"[\p{L}\p{M}\u200c\u200d]+")


class Alphabet:
    """What a tokenizer has pieces for."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._has_bytes = tokenizer.has_piece("<0x41>")
        self._lacking: dict[str, bool] = {}

    def replace_foreign(self, text: str, replacement: Callable[[str], str]) -> str:
        lacking = {c for c in set(text) if self._lacks(c)}
        if not lacking:
            return text
        spans: list[list[int]] = []
        for start, end in sorted(self._foreign(text, lacking)):
            if spans and not text[spans[-1][1] : start].strip():  # a phrase is one span
                spans[-1][1] = max(spans[-1][1], end)
            else:
                spans.append([start, end])
        parts: list[str] = []
        done = 0
        for start, end in spans:
            parts += text[done:start], replacement(text[start:end])
            done = end
        return "".join(parts) + text[done:]

    def shortens(self, text: str, other: str) -> bool:
        """Return whether the model has seen the other spelling more, judging by its pieces."""
        first, second = self._tokenizer.encode([text, other])
        return len(second) < len(first)

    def has(self, character: str) -> bool:
        return self._tokenizer.has_piece(character)

    def _foreign(self, text: str, lacking: set[str]) -> set[tuple[int, int]]:
        """Return the spans of runs in an unknown script, and of single unknown letters."""
        found = set()
        for word in _WORD.finditer(text):
            if lacking.isdisjoint(word[0]):
                continue
            places = range(*word.span())
            strange = [i for i in places if _script(text[i]) not in self._scripts]
            if any(text[i] in lacking and text[i].isalpha() for i in strange):
                found.add((strange[0], strange[-1] + 1))
            elif not self._has_bytes and UNSPACED.search(word[0]):
                found |= {(i, i + 1) for i in places if text[i] in lacking}
            elif not self._has_bytes:
                found.add(word.span())
        symbols = set() if self._has_bytes else {c for c in lacking if not _WORD.match(c)}
        return found | {(i, i + 1) for i, c in enumerate(text) if c in symbols}

    def _lacks(self, character: str) -> bool:
        if character not in self._lacking:
            tokenizer, category = self._tokenizer, unicodedata.category(character)
            if character.isspace() or character >= "\U000f0000" or self.has(character):
                lacks = False
            else:  # NFKC would make "2" of "²"
                unknown = tokenizer.special.unknown in tokenizer.encode([character])[0]
                lacks = self._has_bytes or unknown or category in ("No", "So")
            self._lacking[character] = lacks
        return self._lacking[character]

    @functools.cached_property
    def _scripts(self) -> set[str]:
        pieces = self._tokenizer.pieces(range(len(self._tokenizer)))
        counts = Counter(_script(piece[-1]) for piece in pieces if piece[-1].isalpha())
        least = min(ENOUGH_PIECES, counts.total() / 20)
        return {script for script, count in counts.items() if count >= least}


def main_script(texts: Iterable[str]) -> str:
    """Return the name of the script that most of the letters are in."""
    letters = Counter(letter for text in texts for letter in text[:200] if letter.isalpha())
    scripts = Counter[str]()
    for letter, number in letters.items():
        script = _script(letter)
        scripts[
            "CJK" if script in ("HIRAGANA", "KATAKANA") else script.title().replace("Cjk", "CJK")
        ] += number
    return max(scripts, key=scripts.__getitem__, default="no")


@functools.lru_cache(maxsize=2**16)
def _script(letter: str) -> str:
    return re.split("[ -]", unicodedata.name(letter, ""))[0]
