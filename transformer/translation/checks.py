"""Signs that a translation has gone wrong, which can be seen without knowing its language."""

import re
import unicodedata

_URL = re.compile(r"(?:https?://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)'»”]")
_PLACEHOLDER = re.compile(
    r"\{\{[^{}]*\}\}|\$?\{[\w.:!-]*\}|%(?:\(\w+\)|\d+\$)?[-+0]?\d*(?:\.\d+)?[sdif](?![a-z]{2})|%\w+%"
)
_NUMBER = re.compile(r"\d+(?:(?:[.,]|[ '\u00a0\u202f](?=\d{3}\b))\d+)*")
_LOOP = re.compile(r"(.{2,80}?)\1{3,}|(.{8,80}?)\2{2,}")


def warnings_for(source: str, translation: str) -> list[str]:
    found, rest = [], source
    for kind, pattern in ("URL", _URL), ("placeholder", _PLACEHOLDER):
        items = pattern.findall(rest)
        missing = [
            item for item in dict.fromkeys(items) if translation.count(item) < items.count(item)
        ]
        found += [f"the {kind} {item} is missing" for item in missing]
        rest = pattern.sub(" ", rest)
    written = {
        _digits(n) for n in [*_NUMBER.findall(translation), *re.findall(r"\d+", translation)]
    }
    for number in dict.fromkeys(_NUMBER.findall(rest)):
        if _digits(number) not in written:
            found.append(f"the number {number} is missing")
    if _loops(translation) and not _loops(source):
        found.append("the output repeats itself")
    if not re.search(r"\w", source) and re.search(r"\w", translation):
        found.append("the source has no words")
    if not translation:
        found.append("the output is empty")
    return found


def _digits(number: str) -> str:
    """1,000.5 and 1.000,5 and the same in Arabic digits are one number."""
    return "".join(str(unicodedata.digit(c)) for c in number if c.isdigit())


def _loops(text: str) -> bool:
    return any(re.search(r"[^\W\d]", match[0]) for match in _LOOP.finditer(text + " "))
