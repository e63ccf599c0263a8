"""What a sentence says, before it is put into either language."""

from dataclasses import dataclass
from enum import Enum, IntEnum

from tools.starter_corpus.words import NUMBERS, Modal, Noun, Pair, Pronoun, Verb, Word


class Case(IntEnum):
    NOMINATIVE = 0
    ACCUSATIVE = 1
    DATIVE = 2


class Tense(Enum):
    PRESENT = "present"
    PROGRESSIVE = "progressive"
    PAST = "past"
    FUTURE = "future"


@dataclass(frozen=True)
class NounPhrase:
    noun: Noun
    determiner: str = "the"  # or "a", "this", a possessive, a number, or "" for none
    plural: bool = False
    adjective: Word | None = None
    person: int = 3

    @property
    def head(self) -> Pair:
        return self.noun.plural if self.plural and self.noun.plural else self.noun.singular

    @property
    def indefinite(self) -> bool:
        return self.determiner in ("a", "", *NUMBERS)


Nominal = NounPhrase | Pronoun


@dataclass(frozen=True)
class Object:
    """A noun phrase or a pronoun that follows the verb, with or without a preposition."""

    nominal: Nominal
    case: Case = Case.ACCUSATIVE
    preposition: Pair | None = None


Complement = Object | Word


@dataclass(frozen=True)
class Clause:
    subject: Nominal
    verb: Verb
    complements: tuple[Complement, ...] = ()
    tense: Tense = Tense.PRESENT
    negated: bool = False
    modal: Modal | None = None  # only in the present
    time: Word | None = None
