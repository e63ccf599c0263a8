"""The vocabulary and the fixed phrases, read from the files in `lists/`."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LISTS = Path(__file__).parent / "lists"


class Pair(NamedTuple):
    """A word, a phrase or a sentence in both languages."""

    english: str
    german: str


@dataclass(frozen=True)
class Word:
    """An adjective or an adverb. Its tags say where it makes sense."""

    english: str
    german: str
    tags: frozenset[str]


@dataclass(frozen=True)
class Noun:
    singular: Pair
    plural: Pair | None
    gender: str  # "der", "die" or "das"
    tags: frozenset[str]


@dataclass(frozen=True)
class Pronoun:
    person: int
    plural: bool
    english: tuple[str, str]  # subject, object
    german: tuple[str, str, str]  # nominative, accusative, dative


@dataclass(frozen=True)
class EnglishVerb:
    base: str
    third: str
    ing: str | None  # a state has none
    past: str


@dataclass(frozen=True)
class GermanVerb:
    infinitive: str  # without the separable prefix
    singular: tuple[str, ...]  # ich, du, er
    past: str = ""  # the participle, or the preterite if there is no auxiliary
    auxiliary: str = ""  # "hat" or "ist"
    prefix: str = ""
    imperative: str = ""


@dataclass(frozen=True)
class Verb:
    english: EnglishVerb
    german: GermanVerb


@dataclass(frozen=True)
class Modal:
    english: str
    german: GermanVerb


def _rows(name: str) -> list[list[str]]:
    lines = (LISTS / name).read_text(encoding="utf-8").splitlines()
    return [line.split(" | ") for line in lines if line and not line.startswith("#")]


def _word(english: str, german: str, tags: str) -> Word:
    return Word(english, german, frozenset(tags.split()))


def _noun(english: str, german: str, tags: str) -> Noun:
    gender, forms = german.split()
    singular, *plural = map(Pair, english.split("/"), forms.split("/"))
    return Noun(singular, plural[0] if plural else None, gender, frozenset(tags.split()))


def _verb(english: str, german: str, german_past: str, imperative: str = "") -> Verb:
    base, third, ing, english_past = english.split()
    head, *singular = german.split()
    prefix, _, infinitive = head.rpartition("+")
    auxiliary, _, past = german_past.rpartition(" ")
    return Verb(
        EnglishVerb(base, third, None if ing == "-" else ing, english_past),
        GermanVerb(infinitive, tuple(singular), past, auxiliary, prefix, imperative),
    )


NOUNS = {noun.singular.english: noun for noun in (_noun(*row) for row in _rows("nouns.txt"))}
ADJECTIVES = {row[0]: _word(*row) for row in _rows("adjectives.txt")}
ADVERBS = {row[0]: _word(*row) for row in _rows("adverbs.txt")}
PHRASES = [Pair(*row) for row in _rows("phrases.txt")]

# A verb goes by its English name; a second sense adds its German one, as in "eat/fressen".
VERBS: dict[str, Verb] = {}
for _entry in (_verb(*row) for row in _rows("verbs.txt")):
    _name = _entry.english.base
    VERBS[f"{_name}/{_entry.german.infinitive}" if _name in VERBS else _name] = _entry

PRONOUNS = {
    "I": Pronoun(1, False, ("I", "me"), ("ich", "mich", "mir")),
    "you": Pronoun(2, False, ("you", "you"), ("du", "dich", "dir")),
    "he": Pronoun(3, False, ("he", "him"), ("er", "ihn", "ihm")),
    "she": Pronoun(3, False, ("she", "her"), ("sie", "sie", "ihr")),
    "we": Pronoun(1, True, ("we", "us"), ("wir", "uns", "uns")),
    "they": Pronoun(3, True, ("they", "them"), ("sie", "sie", "ihnen")),
}
IT = Pronoun(3, False, ("it", "it"), ("es", "es", "ihm"))
THIS = Pronoun(3, False, ("this", "this"), ("das", "das", "dem"))
WHO = Pronoun(3, False, ("who", "whom"), ("wer", "wen", "wem"))

POSSESSIVES = {"my": "mein", "your": "dein", "his": "sein", "her": "ihr", "our": "unser"}
NUMBERS = {
    "two": "zwei",
    "three": "drei",
    "four": "vier",
    "five": "fünf",
    "six": "sechs",
    "seven": "sieben",
    "eight": "acht",
    "nine": "neun",
    "ten": "zehn",
}

MODALS = {
    "can": Modal("can", GermanVerb("können", ("kann", "kannst", "kann"))),
    "must": Modal("must", GermanVerb("müssen", ("muss", "musst", "muss"))),
    "should": Modal("should", GermanVerb("sollten", ("sollte", "solltest", "sollte"))),
    "want": Modal("want to", VERBS["want"].german),
    "would": Modal("would like to", GermanVerb("möchten", ("möchte", "möchtest", "möchte"))),
}
WILL = Modal("will", GermanVerb("werden", ("werde", "wirst", "wird")))
