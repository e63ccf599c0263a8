"""Whether a translation has the numbers of its source, however its language writes them."""

import contextlib
import functools
import re
import unicodedata
from decimal import Decimal
from typing import Any

from transformer.text.languages import Language, Languages
from transformer.text.scripts import UNSPACED

NUMBER = re.compile(
    r"(?:(?<![^\s(\[=:])[-−](?=\d))?\d+(?:(?:[.,٫٬]|[ '’\u00a0\u202f](?=\d{3}(?!\d)))\d+)*"
)
LARGEST_IN_WORDS = 100
_AFTERNOON = re.compile(r"(?:[:.]\d\d)? ?p\.?m\b", re.IGNORECASE)
_DASH = "-−–"


def missing_numbers(source: str, translation: str, languages: Languages) -> list[re.Match[str]]:
    """Return the source's numbers whose value the translation lacks."""
    wanted = list(NUMBER.finditer(source))
    if not wanted:
        return []
    written = list(NUMBER.finditer(re.sub(r"(?<![^\s(])–(?=\d)", "-", translation)))
    spellings = {_plain(number[0]) for number in written}
    values = {value for number in written for value in _values(number, languages[1])}
    # A date or a time may be cut up in another way: 10:30 and 10.30, 3/10/2024 and 3.10.2024.
    source_parts = {int(part) for number in wanted for part in _parts(number[0])}
    parts = {
        part
        for number in written
        if {*map(int, _parts(number[0]))} <= source_parts | {0} | {p + 12 for p in source_parts}
        and number[0][0] not in _DASH
        for part in map(int, _parts(number[0]))
    }
    missing = []
    for number in wanted:
        own = _values(number, languages[0])
        is_whole = number[0].isdigit()
        is_grouped = any(value == value.to_integral() and value >= 1000 for value in own)
        if own & values or (_plain(number[0]) in spellings and not is_grouped):
            continue
        if number[0] == "00" or (is_whole and any(value in parts for value in own)):
            continue  # 3:00 may become "3 Uhr"
        if not own and set(map(int, _parts(number[0]))) <= parts and " " in number[0]:
            continue
        if not own and len(_parts(number[0])) == 3 and _is_date(number[0], parts):
            continue
        if not (is_whole and _is_spelled_out(int(number[0][:9]), translation, languages[1])):
            missing.append(number)
    return missing


def has_invented_number(source: str, translation: str, languages: Languages) -> bool:
    """Return whether a translation has a number that its source lacks, in words too."""
    if not (written := list(NUMBER.finditer(translation))):
        return False
    wanted = list(NUMBER.finditer(source))
    values = {value for number in wanted for value in _values(number, languages[0])}
    parts = {int(part) for number in wanted for part in _parts(number[0])}
    parts |= {0, *(part + 12 for part in parts)} if parts else set()  # as in 15:00 for 3 p.m.
    for number in written:
        # These scripts write months and "a" with digits, before a word for what is counted.
        is_counter = len(number[0]) <= 2 and UNSPACED.match(translation, number.end())
        if is_counter or values & _values(number, languages[1]):
            continue
        for part in map(int, _parts(number[0])):
            if part not in parts and not _is_spelled_out(part, source, languages[0] or "en"):
                return True
    return False


def localised(number: str, languages: Languages) -> str:
    """Return a number with thousands in the target's separators. 3.11 may be a version."""
    source, target = map(_separators, languages)
    if not (source and target and re.fullmatch(_well_formed(source[0]), number.lstrip(_DASH))):
        return number
    if not re.search(rf"\d[^\d{source[0]}]\d", number):
        return number
    return re.sub(r"(?<=\d)\D", lambda sign: target[0 if sign[0] == source[0] else 1], number)


def _plain(number: str) -> str:
    digits = "".join(str(unicodedata.digit(c)) if c.isdigit() else c for c in number)
    return digits.translate(str.maketrans("−٫٬", "-.,"))


def _parts(number: str) -> list[str]:
    return [part[:30] for part in re.findall(r"\d+", number)]


def _is_date(number: str, parts: set[int]) -> bool:
    day, month, year = map(int, _parts(number))
    return day <= 31 and month <= 31 and year > 999 and {day, year} <= parts


def _well_formed(point: str) -> str:
    group = rf"[^\d{point}]"
    return rf"(\d+|\d{{1,3}}({group}\d{{2,3}})*{group}\d{{3}})([{point}]\d+)?"


def _values(number: re.Match[str], language: str | None) -> set[Decimal]:
    """Return what a number can mean: one value, or two if the language is not known."""
    text, separators = _plain(number[0])[:100], _separators(language)
    values = set()
    for point in separators[0] if separators and separators[0] in ".," else ".,":
        if re.fullmatch(_well_formed(point), text.removeprefix("-")):
            values.add(Decimal(re.sub(rf"[^-\d{point}]", "", text).replace(point, ".")))
    if _AFTERNOON.match(number.string, number.end()):
        values |= {value + 12 for value in values if value < 12}
    return values


@functools.lru_cache(maxsize=256)
def _separators(language: str | None) -> tuple[str, str] | None:
    """Return a language's decimal point and its separator of thousands."""
    from babel import Locale, UnknownLocaleError, numbers

    for code in (Language(language).tag, Language(language).base) if language else ():
        with contextlib.suppress(UnknownLocaleError, ValueError, TypeError):
            locale = Locale.parse(code, sep="-")
            return numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale)
    return None


def _is_spelled_out(number: int, translation: str, language: str | None) -> bool:
    if number > LARGEST_IN_WORDS or not language:
        return False
    words = _in_words(number, Language(language).base)
    return any(re.search(word, translation.casefold()) for word in words)


@functools.lru_cache(maxsize=4096)
def _in_words(number: int, language: str) -> set[str]:
    """Return patterns for a number as a cardinal and an ordinal, in each gender and case."""
    from unicode_rbnf import FormatPurpose

    words: set[str] = set()
    for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
        with contextlib.suppress(Exception):  # it has several errors for a rule that it lacks
            words.update(_speller(language).format_number(number, purpose).text_by_ruleset.values())
    words = {word.casefold().replace("\u00ad", "") for word in words}
    return {re.escape(w) if UNSPACED.search(w) else rf"\b{re.escape(w)}\b" for w in words}


@functools.lru_cache(maxsize=8)
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)
