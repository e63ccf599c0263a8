"""Which language a body of text is in, by the votes of py3langid on parts of it."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from transformer.localisation.protection.codes import without_codes
from transformer.text.languages import Language

PART_LENGTH = 60  # characters: a shorter text is often taken for another language
FEWEST_PARTS, MOST_PARTS = 5, 200
CLEAR_MAJORITY = 0.9
NO_LANGUAGE = "zxx"
# The identifier confuses these with each other, and takes their dialects for any of them.
_RELATIVES = [
    set(group.split())
    for group in (
        "en pcm",
        "de lb nl af fy",
        "da no nb nn sv is fo",
        "es pt gl ca an ext oc it lij vec la",
        "fr wa oc ca ht gcf gcr",
        "bs hr sr sh sl mk bg",
        "cs sk pl",
        "ru uk be bg mk sr",
        "lv ltg lt",
        "fi et se",
        "ga gd",
        "tr az crh tk uz uzs tt ba kk ky ug",
        "ar ary arz",
        "fa ps ur ku sdh uzs tg",
        "he hbo",
        "el grc",
        "hi mr ne sa gom ur pa",
        "bn as",
        "id ms jv ace",
        "tl fil bcl",
        "zh yue wuu",
        "xh zu st nso",
        "sw rw lg sn ln kik",
    )
]


@dataclass(frozen=True)
class Votes:
    """The share of a text's parts that each language got. It is empty for too little text."""

    shares: dict[str, float]

    @property
    def language(self) -> str | None:
        """The language of nearly all the parts, if there is one."""
        for language, share in self.shares.items():
            if share >= CLEAR_MAJORITY and language != NO_LANGUAGE:
                return language
        return None

    def share_like(self, language: str) -> float:
        """Return the share of that language and its relatives."""
        return sum(share for other, share in self.shares.items() if are_related(language, other))

    def differ_from(self, other: "Votes") -> bool:
        """Return whether the two texts are clearly not in the same language."""
        common = sum(min(share, other.shares.get(code, 0)) for code, share in self.shares.items())
        return bool(self.shares and other.shares) and common < 0.2


def identify(texts: Iterable[str]) -> Votes:
    parts, part = [], ""
    for text in texts:
        part += without_codes(text[:1000]) + " "
        if len(part) >= PART_LENGTH:
            parts.append(part)
            part = ""
    if len(parts) < FEWEST_PARTS:
        return Votes({})
    parts = parts[:: -(-len(parts) // MOST_PARTS)]
    counts = Counter(_identifier().classify(part)[0] for part in parts)
    return Votes({language: count / len(parts) for language, count in counts.items()})


def likeliest(text: str, languages: Sequence[str]) -> tuple[str, float]:
    """Return which of these languages a text is in, and how likely that is among them.

    If the identifier knows none of them, that is the first, with no confidence.
    """
    scores = dict(_identifier().rank(without_codes(text[:2000])))
    known = [language for language in languages if _label(language) in scores]
    if not known:
        return languages[0], 0.0
    best = max(known, key=lambda language: scores[_label(language)])
    labels = {_label(language) for language in known}
    return best, scores[_label(best)] / (sum(scores[label] for label in labels) or 1)


def classify(text: str) -> tuple[str, float]:
    """Return one text's likeliest language, and its probability."""
    return _identifier().classify(text[:1000])


def are_confused(first: str, second: str) -> bool:
    """Return whether the identifier may take a single line of the one for the other."""
    return NO_LANGUAGE in (first, second) or are_related(first, second)


def _label(language: str) -> str:
    base = Language(language).base
    return {"nb": "no", "fil": "tl"}.get(base, base)


def is_known(language: str) -> bool:
    return _label(language) in _identifier().labels


def are_related(first: str, second: str) -> bool:
    both = {Language(first).base, Language(second).base}
    return len(both) == 1 or any(both <= group for group in _RELATIVES)


@functools.cache
def _identifier() -> Any:
    """Load the model, which takes about a second."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
