"""Real text: a line is cut into what the model can translate, and the results are joined."""

import math
import re
import unicodedata
from collections.abc import Sequence

import sentencex

from transformer.text.languages import Language

_MARKS = r"""["“”„‘‚«»‹›()\[\]（）「」『』]|(?<!\w)['’]|['’](?!\w)"""
_UNSEEN = re.compile(rf"{_MARKS}|\s")  # it also crashes on some spaces that are not ASCII
_CLOSING = re.compile(rf"(?:{_MARKS}| [»›])+(?=[\s,;]|$)|[”’）」』]+")
# German writes an ordinal with a full stop, and the noun after it with a capital.
_ORDINAL = re.compile(
    r"\b(?i:am|im|vom|zum|zur|beim|ab|bis|de[mnrs]|die|das|(?:[msd]?ein|ihr|unser|jed)(?:e[mnrs]?)?)"
    r" \d{1,3}\.|\b\d\d?\.(?= (?:Januar|Jänner|Februar|März|Mai|Ju[nl]i|Oktober|Dezember)\b)"
)
_CLAUSE_ENDS = tuple(",;:.!?，、；：。！？")


def sentence_ends(text: str, language: str | None) -> list[int]:
    """Return the offsets at which sentences meet, from 0 to the text's length.

    sentencex keeps a quotation whole, and a model would drop all but its first sentence. So it sees
    the text without quotes and brackets.
    """
    if not re.search(r"[^\w\s,'’-]", text[:-1]):  # one sentence, and no need to load any rules
        return [0, len(text)]
    bare, cuts, end = _UNSEEN.sub(" ", text), [0], 0
    ordinals = {match.end() for match in _ORDINAL.finditer(bare)}
    for part in sentencex.segment(Language(language).base if language else "en", bare):
        end = bare.index(part.strip(), end) + len(part.strip())
        closing = _CLOSING.match(text, end)
        cut = closing.end() if closing else end
        goes_on = closing and re.match(r"\s*[,;a-zà-ÿа-я]", text[cut:])  # as in: "Go!" he said.
        is_within_a_word = text[cut - 1].isascii() and not text[cut : cut + 1].isspace()
        if not (goes_on or is_within_a_word) and end not in ordinals and bare[end:].strip():
            cuts.append(cut)
    return [*cuts, len(text)]


def cut_points(pieces: Sequence[str], most: int) -> list[int]:
    """Return where to cut a sentence into parts of at most `most` pieces, from 0 to its length.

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


def space_after(sentence: str) -> str:
    """Return the space that follows a sentence. Chinese and Japanese have none."""
    wide = unicodedata.east_asian_width(sentence[-1]) in "WF"
    return "" if wide and not "가" <= sentence[-1] <= "힣" else " "
