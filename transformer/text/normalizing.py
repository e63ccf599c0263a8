"""The one form in which training and translation both see text."""

import re
import unicodedata

_BREAKS = re.compile("[\x00-\x20\x85\u2028\u2029]+")
_TAG = re.compile(r"(<2[A-Za-z][\w-]{1,15}>|>>[a-z]{2,3}(_[A-Za-z]{2,4})?<<) ?(?=\S)")


def normalize(text: str, verbatim: bool = False) -> str:
    """Return the text in NFC, on one line, with single spaces; or, if `verbatim`, as it is."""
    if verbatim or not text.isprintable() or "  " in text:
        # The round trip replaces lone surrogates, which JSON and command lines can carry.
        text = text.encode(errors="replace").decode()
        if verbatim:
            return text
        text = _BREAKS.sub(" ", text)
    return unicodedata.normalize("NFC", text.strip())


def split_tag(text: str) -> tuple[str, str]:
    """Return a language tag that is typed before a source, such as `<2de> `, and the rest."""
    tag = _TAG.match(text)
    return (tag[0], text[tag.end() :]) if tag else ("", text)
