"""Signs that a translation has gone wrong, which can be seen without knowing its language."""

import re
import unicodedata
from collections import Counter

from transformer.text.codes import TAGS, find_codes, without_codes
from transformer.text.normalizing import split_tag

_NUMBER = re.compile(r"\d+(?:(?:[.,]|[ '\u00a0\u202f](?=\d{3}\b))\d+)*")
_LOOP = re.compile(r"(.{2,80}?)\1{3,}|(.{8,80}?)\2{2,}")


def warnings_for(source: str, translation: str) -> list[str]:
    source = split_tag(source)[1]
    ours, theirs = (
        Counter(
            ("URL" if c.kind == "URL" else "tag" if c.kind in TAGS else "placeholder", c.text)
            for c in find_codes(text)
            if c.kind not in ("choice", "emoji", "entity")
        )
        for text in (source, translation)
    )
    found = [f"the {kind} {code} is missing" for kind, code in ours - theirs]
    numbers = missing_numbers(without_codes(source), translation)
    found += [f"the number {number} is missing" for number in numbers]
    if repeats_itself(translation) and not repeats_itself(source):
        found.append("the output repeats itself")
    if not re.search(r"\w", source) and re.search(r"\w", translation):
        found.append("the source has no words")
    if not translation:
        found.append("the output is empty")
    return found


def missing_numbers(source: str, translation: str) -> list[str]:
    if not (numbers := _NUMBER.findall(source)):
        return []
    written = set(map(_digits, [*_NUMBER.findall(translation), *re.findall(r"\d+", translation)]))
    return [number for number in dict.fromkeys(numbers) if _digits(number) not in written]


def _digits(number: str) -> str:
    """1,000.5 and 1.000,5 and the same in Arabic digits are one number."""
    return "".join(str(unicodedata.digit(c)) for c in number if c.isdigit())


def repeats_itself(text: str) -> bool:
    return any(re.search(r"[^\W\d]", match[0]) for match in _LOOP.finditer(text + " "))
