"""Telling translation from other text-to-text tasks, by a sample of the pairs."""

import re
import statistics
from collections.abc import Sequence

from transformer.localisation.protection.codes import without_codes
from transformer.pipeline.data.identifying import identify
from transformer.reading.request import Pair
from transformer.storage.record import Task
from transformer.text.languages import Language, Languages
from transformer.text.normalizing import split_tag
from transformer.text.scripts import LETTER, UNSPACED

LONGEST_WORD = 40  # characters
UNEQUAL_LENGTHS = 3.0  # times: no two languages differ so much in both characters and bytes
SHARED_WORDS = 0.4  # of the targets' words also occur in some source
_WORD = re.compile(rf"{UNSPACED.pattern}|[^\W\d]{{2,}}")


def choose_task(pairs: Sequence[Pair], languages: Languages) -> tuple[Task, str]:
    """Return the task, and for "text" the reason. In doubt it is translation."""
    source_lang, target_lang = (Language(code or "").tag for code in languages)
    if source_lang and target_lang and Language(source_lang).is_same_variant(target_lang):
        return "text", "both sides are in one language"
    if target_lang and (source_lang or not languages[0]):  # a catalogue names only its target
        return "translation", ""

    sources, targets = ([pair[side] for pair in pairs] for side in (0, 1))
    if sum(bool(split_tag(source)[0]) for source in sources) > len(sources) / 2:
        return "translation", ""  # a tag such as <2de> names each pair's language
    for name, texts in ("sources", sources), ("targets", targets):
        if sum(_has_words(text) for text in texts) < len(texts) / 2:
            return "text", f"the {name} have no words"
        if are_single_words(texts):
            return "text", f"the {name} are single words"
    if _lengths_are_unequal(pairs):
        return "text", "one side is far longer than the other"
    if _shared_words(sources, targets) >= SHARED_WORDS:
        are_two_languages = identify(sources).differ_from(identify(targets))
        if not are_two_languages:
            return "text", "the targets use the words of the sources"
    return "translation", ""


def are_single_words(texts: Sequence[str]) -> bool:
    words = sum(
        " " not in text and len(text) <= LONGEST_WORD and not UNSPACED.search(text)
        for text in texts
    )
    return words >= 0.9 * len(texts)


def _has_words(text: str) -> bool:
    """Return whether a text has words.

    A letter among digits, as in 2008-01-03T10:00, is no word.
    """
    return len(LETTER.findall(text)) > sum(character.isdigit() for character in text) / 2


def _lengths_are_unequal(pairs: Sequence[Pair]) -> bool:
    filled = [(source, target) for source, target in pairs if source and target]
    if not filled:
        return False
    in_characters = statistics.median(len(s) / len(t) for s, t in filled)
    in_bytes = statistics.median(len(s.encode()) / len(t.encode()) for s, t in filled)
    shorter = min(in_characters, in_bytes) > UNEQUAL_LENGTHS
    longer = max(in_characters, in_bytes) < 1 / UNEQUAL_LENGTHS
    return shorter or longer


def _shared_words(sources: Sequence[str], targets: Sequence[str]) -> float:
    """Return the share of the targets' words that some source has too."""
    known = {word for source in sources for word in _words(source)}
    words = [word for target in targets for word in _words(target)]
    return sum(word in known for word in words) / max(len(words), 1)


def _words(text: str) -> list[str]:
    return _WORD.findall(without_codes(text).lower())
