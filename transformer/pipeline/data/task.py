"""Whether pairs are translations. That needs evidence, for only translations may be altered."""

import re
from collections import Counter
from collections.abc import Sequence

import regex

from transformer.localisation.protection.codes import without_codes
from transformer.pipeline.data.identifying import identify
from transformer.reading.request import Pair
from transformer.storage.record import Task
from transformer.text.languages import Language, Languages
from transformer.text.letters import count_words
from transformer.text.normalizing import split_tag
from transformer.text.scripts import UNSPACED

SHARED_WORDS = 0.2  # two languages have at most this share of their words in common
_WORD = regex.compile(rf"{UNSPACED.pattern}|[\p{{L}}\p{{M}}]{{2,}}")
_LETTER = regex.compile(r"[\p{L}\p{M}'’]")
_SIGN_OF_CODE = re.compile(r"[=_{}\[\]<>*#|]|\w\(")


def choose_task(pairs: Sequence[Pair], languages: Languages) -> tuple[Task, str]:
    """Return the task, and for "text" the reason. Translation is between two natural languages."""
    source_lang, target_lang = (Language(code or "").tag for code in languages)
    if source_lang and target_lang and Language(source_lang).is_same_variant(target_lang):
        return "text", "both sides are in one language"
    if target_lang and (source_lang or not languages[0]):  # a catalogue names only its target
        return "translation", ""
    sources, targets = ([pair[side] for pair in pairs] for side in (0, 1))
    if sum(bool(split_tag(source)[0]) for source in sources) > len(sources) / 2:
        return "translation", ""  # a tag such as <2de> names each pair's language
    for name, texts in ("sources", sources), ("targets", targets):
        if not _is_prose(texts):
            return "text", f"the {name} are not sentences of a natural language"
    if not _are_two_languages(sources, targets):
        return "text", "nothing shows that the sides are in two languages"
    return "translation", ""


def _is_prose(texts: Sequence[str]) -> bool:
    """Return whether texts are made of several words, and those of several letters."""
    texts = [without_codes(text[:1000]) for text in texts]
    signs = "".join("".join(text.split()) for text in texts)
    return (
        sum(map(count_words, texts)) >= 2 * len(texts)
        and len(_LETTER.findall(signs)) > 0.8 * len(signs)
        and sum(map(str.isalpha, signs)) > 2 * sum(len(text.split()) for text in texts)
        and sum(map(str.isupper, signs)) < len(signs) / 3  # as tags and keywords are
        and sum(bool(_SIGN_OF_CODE.search(text)) for text in texts) < len(texts) / 3
    )


def _are_two_languages(sources: Sequence[str], targets: Sequence[str]) -> bool:
    """Go by the identifier or, where it does not know the languages, by their words."""
    source_words, target_words = (
        Counter(_WORD.findall(without_codes(" ".join(side)).lower())) for side in (sources, targets)
    )
    # The words of a language recur, and those of random strings do not.
    if not any(len(words) < 0.9 * words.total() for words in (source_words, target_words)):
        return False
    if identify(sources).differ_from(identify(targets)):
        return True
    shared = sum(number for word, number in target_words.items() if word in source_words)
    return shared < SHARED_WORDS * target_words.total()
