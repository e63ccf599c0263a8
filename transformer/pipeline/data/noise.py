"""Finding the pairs of a translation corpus that are clearly noise.

Each rule leaves a doubtful pair in, and stays out of a corpus to which it would apply as a whole.
"""

import re
from collections import Counter
from collections.abc import Container, Sequence

import numpy as np
import regex

from transformer.localisation.protection.codes import arguments, without_codes
from transformer.localisation.protection.faults import is_sentence
from transformer.pipeline.data import identifying
from transformer.pipeline.data.alignment import find_misalignment
from transformer.pipeline.data.cleaning import Spool

OTHER_LANGUAGE = "with a side in another language (--no-filter)"
COPIED = "with an untranslated copy as the target (--no-filter)"
MISENCODED = "with mis-encoded text (--no-filter)"
UNRELATED = "whose numbers, placeholders and lengths disagree (--no-filter)"
SLIPPED = "where the two sides are out of step (--no-filter)"
REASONS = MISENCODED, COPIED, OTHER_LANGUAGE, UNRELATED, SLIPPED

SAMPLE = 3000  # pairs, from which a side's language and its usual words are learnt
FEWEST_WORDS, SURE = 5, 0.9  # for a line to be taken for another language
LARGE_CORPUS = 200_000  # pairs, above which fewer lines are given to the identifier
_FOLLOWING_BYTE = "[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"  # of UTF-8, read as Windows-1252
_MISENCODED = re.compile(
    f"[ÂÃÄÅÎÏÐÑ×ØÙ]{_FOLLOWING_BYTE}|[à-é]{_FOLLOWING_BYTE}{{2}}(?<![\xa0»”’…].)|\ufffd"
)
_SYMBOL = regex.compile(r"[\p{S}\p{C}\p{No}--[×\xad]]", regex.VERSION1)
_LOST_LETTER = re.compile(r"[a-z]\?\??[a-z]+\b(?![=&_])")
_MACRO = re.compile(r"\{\{\s*[\w-]+\s*\(")  # a template's call, such as {{link("page", "text")}}
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}(?=[,.:;!?]?(?!\S))")


def drop_noise(spool: Spool, edition: int) -> None:
    sample = spool.spread(SAMPLE)
    alphabet = {letter for pair in sample for letter in "".join(pair)} if edition > 1 else None
    fault = find_misalignment(spool.sizes) if edition > 1 else None
    if fault and not fault.is_large:  # a large one is for the user to mend
        spool.drop(SLIPPED, fault.slipped)
    is_large = len(spool.kept) > LARGE_CORPUS
    source_check, target_check = (
        LanguageCheck(side, is_large) for side in zip(*sample, strict=True)
    )
    rows = np.flatnonzero(spool.kept)
    found: dict[str, list[int]] = {reason: [] for reason in REASONS}
    surprises = _length_surprises(spool.sizes[rows]).tolist()
    for row, surprise, (source, target) in zip(
        rows.tolist(), surprises, spool.pairs(spool.kept), strict=True
    ):
        if is_misencoded(source, alphabet) or is_misencoded(target, alphabet):
            found[MISENCODED].append(row)
        elif source == target:
            if is_sentence(source):
                found[COPIED].append(row)
        elif source_check.is_foreign(source) or target_check.is_foreign(target):
            found[OTHER_LANGUAGE].append(row)
        elif _are_unrelated(source, target, surprise):
            found[UNRELATED].append(row)
    for reason, noisy in found.items():
        if len(noisy) < len(rows) / 2:
            unwanted = np.zeros(len(spool.kept), bool)
            unwanted[noisy] = True
            spool.drop(reason, unwanted)


class LanguageCheck:
    """Tells a line in another language, if the identifier agrees on most of the side's own.

    The identifier is slow, so it sees only the lines that have few of the side's usual words.
    """

    def __init__(self, sample: Sequence[str], is_large: bool) -> None:
        lines = [line for line in sample if line.count(" ") >= FEWEST_WORDS - 1]
        verdicts = [identifying.classify(line)[0] for line in lines]
        language, votes = Counter(verdicts).most_common(1)[0] if lines else ("", 0)
        self._language = language if votes >= max(0.6 * len(lines), 20) else None
        own = (line for line, verdict in zip(lines, verdicts, strict=True) if verdict == language)
        self._usual = {word for line in own for word in line.split()}
        self._least_usual = 0.34 if is_large else 0.6

    def is_foreign(self, line: str) -> bool:
        words = line.split()
        if not self._language or len(words) < FEWEST_WORDS:
            return False
        if len(self._usual.intersection(words)) >= self._least_usual * len(words):
            return False
        text = without_codes(line)
        if len(_WORD.findall(text)) < FEWEST_WORDS or not is_sentence(text):
            return False
        language, probability = identifying.classify(text)
        return probability > SURE and not identifying.are_confused(language, self._language)


def is_misencoded(text: str, alphabet: Container[str] | None) -> bool:
    """Return whether a text has lost a letter, or is UTF-8 that was read as Windows-1252.

    Right text can look like the latter, as "áš…" does. So such a sequence counts only if it holds a
    symbol, or spells a character of the corpus's `alphabet`. With None, every one counts.
    """
    if "?" in text[:-1] and _LOST_LETTER.search(text) and _LOST_LETTER.search(without_codes(text)):
        return True
    for sequence in () if text.isascii() else _MISENCODED.findall(text):
        if alphabet is None or _SYMBOL.search(sequence):
            return True
        if sequence.encode("cp1252").decode(errors="replace") in alphabet:
            return True
    return False


def _length_surprises(sizes: np.ndarray) -> np.ndarray:
    """Return how far each pair's ratio of lengths is from the usual, in standard deviations."""
    ratios = np.log((sizes[:, 1] + 10.0) / (sizes[:, 0] + 10.0))
    distances = np.abs(ratios - np.median(ratios))
    return distances / max(1.5 * float(np.median(distances)), 0.12)


def _are_unrelated(source: str, target: str, surprise: float) -> bool:
    """Add the signs up. None is enough by itself, because translators do take such liberties."""
    if _MACRO.search(source) or _MACRO.search(target):
        return False  # translators add, drop and reword these, which upsets every sign at once
    signs = (surprise > 2.5) + (surprise > 4)
    source_numbers, target_numbers = _DIGITS.findall(source), _DIGITS.findall(target)
    if source_numbers and target_numbers:
        numbers = ({int(n[:9]) for n in side} for side in (source_numbers, target_numbers))
        signs += 2 * set.isdisjoint(*numbers)
    elif source_numbers or target_numbers:
        signs += 1
    if any(sign in source or sign in target for sign in "%{"):
        source_arguments, target_arguments = arguments(source), arguments(target)
        signs += 2 * (source_arguments != target_arguments)
    return signs >= 3
