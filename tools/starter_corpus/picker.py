"""Seeded choices of words, noun phrases and clauses that make sense."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

from tools.starter_corpus.frames import Frame, Slot
from tools.starter_corpus.syntax import Clause, Complement, Nominal, NounPhrase, Object, Tense
from tools.starter_corpus.words import (
    ADJECTIVES,
    ADVERBS,
    NOUNS,
    NUMBERS,
    POSSESSIVES,
    PRONOUNS,
    Noun,
    Pronoun,
    Word,
)

T = TypeVar("T")

# "I" is what people type most.
SPEAKERS = (PRONOUNS["I"], *PRONOUNS.values())
# Nouns that need no article in the singular: "water", "Berlin", "pizza".
BARE_TAGS = {"mass", "name", "food"}


@cache
def nouns(tags: str) -> list[Noun]:
    return [noun for noun in NOUNS.values() if noun.tags.intersection(tags.split())]


@cache
def adverbs(tags: str) -> list[Word]:
    return [word for word in ADVERBS.values() if word.tags.intersection(tags.split())]


def adjectives(tags: frozenset[str]) -> list[Word]:
    return [word for word in ADJECTIVES.values() if word.tags & tags]


class Picker:
    """Random choices that lean towards the words used least so far."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self._uses: Counter[object] = Counter()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one(self, options: Sequence[T]) -> T:
        return self.random.choice(options)

    def rare(self, options: Sequence[T]) -> T:
        """The less used of two draws, so that a word that fits few places is still learnt."""
        choice = min(self.one(options), self.one(options), key=self._uses.__getitem__)
        self._uses[choice] += 1
        return choice

    def frame(self, frames: Sequence[Frame], tense: Tense) -> Frame:
        """Likewise for verbs, counted by tense, since each of their forms has to be learnt."""
        draws = self.random.choices(frames, [frame.weight for frame in frames], k=2)
        choice = min(draws, key=lambda frame: self._uses[frame.verb, tense])
        self._uses[choice.verb, tense] += 1
        return choice

    def noun_phrase(
        self, noun: Noun, determiner: str, *, plural: bool = True, describe: float = 0.0
    ) -> NounPhrase:
        """A phrase with that kind of determiner, or the nearest kind that the noun allows."""
        plural = plural and noun.plural is not None
        plural = plural and (determiner in ("number", "bare") or self.chance(0.25))
        if "kin" in noun.tags or (determiner == "possessive" and "own" in noun.tags):
            determiner = self.one(("my", *POSSESSIVES))
        elif determiner == "possessive":
            determiner = "the"
        elif determiner == "number" and plural:
            determiner = self.rare(tuple(NUMBERS))
        elif determiner in ("a", "number"):
            determiner = "" if plural or "mass" in noun.tags else "a"
        elif determiner == "bare":
            determiner = ""
        fitting = [] if "kin" in noun.tags else adjectives(noun.tags)
        adjective = self.rare(fitting) if fitting and self.chance(describe) else None
        return NounPhrase(noun, determiner, plural, adjective)

    def subject(self, tags: str, *, indefinite: bool = False, pronouns: float = 0.6) -> Nominal:
        """Who acts. Where animals can as well as people, they get their share."""
        kind = self.one(tags.split())
        if kind in ("person", "adult") and self.chance(pronouns):
            return self.one(SPEAKERS)
        determiner = "a" if indefinite and self.chance(0.4) else self.one(("the", "possessive"))
        phrase = self.noun_phrase(self.rare(nouns(kind)), determiner, describe=0.06)
        return phrase if phrase.determiner else replace(phrase, determiner="the")

    def complement(self, slot: Slot | str, subject: Nominal, negated: bool = False) -> Complement:
        if isinstance(slot, str):
            return self.rare(adverbs(slot))
        determiner = self.one(slot.determiners)
        if determiner == "pronoun":
            others = [p for p in PRONOUNS.values() if p.person == 3 or p.person != subject.person]
            return Object(self.one(others), slot.case, slot.preposition)
        if determiner == "number" and negated:
            determiner = "a"
        actor = None if isinstance(subject, Pronoun) else subject.noun
        options = [noun for noun in nouns(slot.tags) if noun != actor]
        if determiner == "bare":
            options = [noun for noun in options if noun.plural or noun.tags & BARE_TAGS]
        if determiner == "number":
            options = [noun for noun in options if noun.plural] or options
        plain = slot.preposition or determiner == "bare" or "person" in options[0].tags
        describe = 0.0 if plain else 0.2
        phrase = self.noun_phrase(
            self.rare(options), determiner, plural=slot.plural, describe=describe
        )
        return Object(phrase, slot.case, slot.preposition)

    def clause(self, frame: Frame, subject: Nominal, tense: Tense, negated: bool = False) -> Clause:
        complements = tuple(self.complement(slot, subject, negated) for slot in frame.slots)
        return Clause(subject, frame.verb, complements, tense, negated)
