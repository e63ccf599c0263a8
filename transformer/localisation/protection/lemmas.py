"""The dictionary form of a word, by simplemma. A language takes about a second to load."""

import functools

from transformer.text.languages import Language

_THEIR_CODES = {"no": "nb", "hr": "hbs", "bs": "hbs", "sr": "hbs"}


@functools.lru_cache(maxsize=2**14)
def lemma(word: str, language: str | None) -> str | None:
    """Return the dictionary form, or None if the word or its language is not in a dictionary."""
    if not language or not word:
        return None
    import simplemma

    base = Language(language).base
    code = _THEIR_CODES.get(base, base)
    try:
        is_known = simplemma.is_known(word, code, low_memory=True)
    except ValueError:  # it lacks the language
        return None
    return simplemma.lemmatize(word, code, low_memory=True) if is_known else None
