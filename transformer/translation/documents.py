"""Real text: a line is cut into what the model can translate, and the results are joined."""

import math
import re
import unicodedata
from collections.abc import Sequence

import sentencex

from transformer.languages import base_language

MAX_LINE = 50_000  # characters: about 8,000 words
_CLAUSE_ENDS = tuple(",;:.!?，、；：。！？")


def sentences(text: str, language: str | None) -> list[str]:
    if not re.search(r"[^\w\s,'’-]", text[:-1]):  # one sentence, and no need to load any rules
        return [text]
    parts = sentencex.segment(base_language(language) if language else "en", text)
    return [part.strip() for part in parts if part.strip()]


def cut_points(pieces: Sequence[str], most: int) -> list[int]:
    """Where to cut a sentence into parts of at most `most` pieces, from 0 to its length.

    The parts are about even. A cut prefers the end of a clause, then that of a word.
    """

    def preference(i: int) -> tuple[bool, ...]:
        starts_word, mid_character = pieces[i].startswith("▁"), re.match("<0x[89AB]", pieces[i])
        clause = pieces[i - 1].endswith(_CLAUSE_ENDS) and (starts_word or not pieces[i].isascii())
        return clause, starts_word, not mid_character

    cuts = [0]
    while (left := len(pieces) - cuts[-1]) > most:
        even = math.ceil(left / math.ceil(left / most))
        cuts.append(max(range(cuts[-1] + even, cuts[-1] + even // 2, -1), key=preference))
    return [*cuts, len(pieces)]


def join(parts: Sequence[str]) -> str:
    """With spaces, except after Chinese or Japanese, which have none."""
    text = ""
    for part in filter(None, parts):
        unspaced = not text or (
            unicodedata.east_asian_width(text[-1]) in "WF" and not "가" <= text[-1] <= "힣"
        )
        text += part if unspaced else " " + part
    return text
