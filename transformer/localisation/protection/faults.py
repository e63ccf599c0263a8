"""What is wrong with a person's translation. Translators may do much that a model must not."""

import functools
import re
from collections.abc import Sequence

from transformer.localisation.protection import icu
from transformer.localisation.protection.codes import arguments, find_codes, is_count, without_codes
from transformer.localisation.protection.plurals import cldr_plurals

LACKS_A_CATEGORY = "its plural lacks the category"
_STRFTIME = re.compile(r"(?=.*%[BYHMAa])(%-?[A-Za-z]|[^\w%])+")  # whose fields differ by language
_VARIABLE = re.compile(r"(\{+)[-\s]*([\w.$-]+)")  # without a format, which a translator may change
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}(?=[,.:;!?]?(?!\S))")


def fault_in(sources: Sequence[str], translation: str, language: str | None) -> str:
    """Return in words why a translation would break its program, or nothing.

    `sources` are one string, or the forms of a plural. A form may leave its number out.
    """
    in_choices = _fault_in_choices(sources[-1], translation, language)
    if _STRFTIME.fullmatch(sources[0]) or (in_choices and LACKS_A_CATEGORY not in in_choices):
        return in_choices
    has, of_each = _needs(translation), list(map(_needs, sources))
    missing = frozenset.intersection(*of_each) - has
    if len(sources) > 1 and (len(missing) == 1 or all(map(is_count, missing))):
        missing = frozenset(need for need in missing if need.startswith(("<", "an ")))
    extra = has.difference(*of_each)
    parts = [f"lacks {', '.join(sorted(missing))}"] if missing else []
    parts += [f"has {', '.join(sorted(extra))}, which its source lacks"] if extra else []
    return f"it {' and '.join(parts)}" if parts else in_choices


def is_sentence(text: str) -> bool:
    """Return whether a text is more than a name, a label or a line of code."""
    text = without_codes(text)
    words = _WORD.findall(text)
    is_prose = len(words) >= 0.7 * len(text.split())
    return is_prose and len(words) >= 4 and sum(not word[0].isupper() for word in words) >= 2


@functools.lru_cache(maxsize=2**16)
def _needs(text: str) -> frozenset[str]:
    """Return what a program fills in, and the paired tags, wherever in a message they stand."""
    if not (codes := find_codes(text)):
        return frozenset()
    needs: set[str] = set()
    for code in codes:
        if code.kind == "choice":
            needs.update(*map(_needs, icu.Choice.parse(code.text).texts().values()))
    closed = {code.text.lower()[2:].strip("> ") for code in codes if code.kind == "closing"}
    for argument in arguments(text):
        if variable := _VARIABLE.match(argument):
            needs.add(f"{variable[1]}{variable[2]}{'}' * len(variable[1])}")
        elif argument.startswith("<"):  # a tag by itself is a line break, or a word in brackets
            needs.update([f"{argument}>"] if argument.strip("</") in closed else [])
        elif not argument.startswith(("$t(", "@")):  # a link to another string may be written out
            needs.add(argument.upper() if argument.endswith("$") else argument)
    return frozenset(needs)


def _fault_in_choices(source: str, translation: str, language: str | None) -> str:
    """Return what is wrong with the plurals and selects of ICU's in a translation."""
    if not (icu.has_choice(source) or icu.has_choice(translation)):
        return ""
    if icu.open_braces(translation) != icu.open_braces(source):
        return "its braces do not match, so it is not valid ICU"
    for start, end in icu.find_choices(translation):
        choice = icu.Choice.parse(translation[start:end])
        texts = choice.texts()
        if choice.kind == "choice":
            continue
        if "other" not in texts:
            return f"its {choice.kind} has no branch other, so it is not valid ICU"
        if choice.is_plural and (fault := _fault_in_categories(source, choice, language)):
            return fault
        for text in texts.values():
            if icu.has_choice(text) and (fault := _fault_in_choices(text, text, language)):
                return fault
    return ""


def _fault_in_categories(source: str, choice: icu.Choice, language: str | None) -> str:
    texts = choice.texts()
    for selector in texts:
        if not re.fullmatch(r"zero|one|two|few|many|other|=[\d.]+", selector):
            return f"{selector!r} is no plural category, so it is not valid ICU"
    plurals = cldr_plurals(language, choice.kind == "selectordinal")
    if plurals is None or not re.search(r"(one|=1)\s*\{", source):  # then nothing inflects
        return ""
    exact = {int(selector[1:]) for selector in texts if selector[1:].isdigit()}
    missing = [
        plurals.categories[form]
        for form in plurals.everyday_forms
        if plurals.categories[form] not in texts and not plurals.served_by(form) <= exact | {0}
    ]
    return f"{LACKS_A_CATEGORY} {', '.join(missing)}" if missing else ""
