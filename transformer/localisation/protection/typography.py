"""Text as people write it: what is taken out before a model sees it, and put back afterwards."""

import re

from transformer.localisation.protection.lemmas import lemma
from transformer.localisation.protection.masks import STAND_IN
from transformer.text.scripts import Alphabet

# Soft hyphens, zero-width spaces and direction marks. Joiners stay, for Persian spells with them.
INVISIBLE = re.compile("[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
LIST_MARKER = re.compile(
    r"(?:(?:\(?\d{1,3}(?:\.\d+)*[.)]|\(?[a-z]\)|[-*+•◦▪‣·–—>#]+|\[[ xX]\])\s+)+"
)
LONGEST_LABEL = 5  # words
# A menu's access key, as in E&xit and _Save. R&D has none.
_ACCESS_KEY = re.compile(r"&(?=[a-z])|(?<!\w)&(?=[A-Z])|(?<!\w)_(?=[A-Z][a-z]*\b)")
_NO_BREAK = "\u00a0\u202f"


def plain(sentence: str, alphabet: Alphabet, language: str | None) -> str:
    """Remove the capitals, no-break spaces and access key that would be new to the model."""
    if key := _access_key(sentence, language):
        sentence = sentence[: key.start()] + sentence[key.end() :]
    for space in _NO_BREAK:
        if space in sentence and not alphabet.has(space):
            sentence = re.sub(" +", " ", sentence.replace(space, " "))
    if sentence.isupper() and sum(map(str.isupper, sentence)) > 3:
        calm = re.sub(r"[^\W\d]", lambda m: m[0].upper(), sentence.lower(), count=1)
        return calm if alphabet.shortens(sentence, calm) else sentence
    return sentence


def like(source: str, seen: str, translation: str, language: str | None) -> str:
    """Give the translation of what the model has `seen` the typography of its source."""
    if source.isupper() and not seen.isupper():
        translation = translation.upper()
    first_word = translation.partition(" ")[0]
    if source[:1].isupper() and first_word.islower() and first_word not in source.split():
        translation = translation[0].title() + translation[1:]
    if key := _access_key(
        source, language
    ):  # in the same word, on the same letter, or on the first
        before = re.escape(re.split(r"\W", source[: key.start()])[-1])
        after = re.escape(re.split(r"\W", source[key.end() :])[0])
        places = rf"(?<=\b{before}){after}\b", f"(?i){source[key.end()]}", r"[^\W\d]"
        if letter := next(filter(None, (re.search(place, translation) for place in places)), None):
            translation = translation[: letter.start()] + key[0] + translation[letter.start() :]
    if "…" in source and "..." not in source:  # a pretrained tokenizer spells it out
        translation = translation.replace("...", "…")
    for space in _NO_BREAK:
        if space in source and space not in translation:
            translation = _with_no_break(source, translation, space)
    return translation


def _access_key(sentence: str, language: str | None) -> re.Match[str] | None:
    """Return the access key of a label. One within a word must leave a word, as E&xit does."""
    found = list(_ACCESS_KEY.finditer(sentence)) if len(sentence) < 60 else []
    is_label = len(sentence.split()) <= LONGEST_LABEL and not re.search(r"\w[.!?]$", sentence)
    if len(found) != 1 or not is_label:
        return None
    joined = re.search(r"(\w+)&(\w+)", sentence)
    return found[0] if not joined or lemma(joined[1] + joined[2], language or "en") else None


def _with_no_break(source: str, translation: str, space: str) -> str:
    """Put a no-break space back beside the same word, or as far into the sentence."""
    words = translation.split(" ")
    gaps, parts = [" "] * (len(words) - 1), re.split(f"([ {space}])", source)
    for i in range(1, min(len(parts), 400), 2):  # each looks at every gap
        before, after = parts[i - 1], parts[i + 1]
        free = [j for j, gap in enumerate(gaps) if gap == " "] if parts[i] == space else []
        same = [j for j in free if words[j] == before or words[j + 1] == after]
        if same or (free and before[-1:] not in "«‹" and after[:1] not in "»›:;!?%"):
            share = i / len(parts)
            gaps[min(same or free, key=lambda j: abs((j + 1) / len(words) - share))] = space
    return "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=True))


def with_french_spaces(text: str, is_canadian: bool) -> str:
    """Return the text with a no-break space inside guillemets and before high punctuation."""
    space = "\u202f" if "\u202f" in text else "\u00a0"
    marks = ":" if is_canadian else '[:;]|[!?]+[)"”]?'
    # Prose has a space, a tag or nothing after its marks, unlike 10:30, a?b=c, std::map and :-)
    is_prose = rf"(?:{marks})(?=[\s»]|$|{STAND_IN.pattern}+(?:\s|$))"
    text = re.sub(rf"(?<=[^\s:;!?(\[])\s?(?={is_prose}|»)", space, text)
    return re.sub(r"«\s?(?=\S)", f"«{space}", text)
