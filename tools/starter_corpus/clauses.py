"""The kinds of clause that sentences are made of: events, qualities, weather and places."""

from collections.abc import Sequence
from dataclasses import replace

from tools.starter_corpus import frames
from tools.starter_corpus.frames import FRAMES, Frame
from tools.starter_corpus.picker import Picker, adjectives, adverbs
from tools.starter_corpus.syntax import Clause, Nominal, NounPhrase, Tense
from tools.starter_corpus.words import (
    ADJECTIVES,
    ADVERBS,
    IT,
    MODALS,
    NOUNS,
    PRONOUNS,
    VERBS,
    Pronoun,
    Word,
)

BE = VERBS["be"]
ACTIONS = [frame for frame in FRAMES if frame.verb.english.ing]
# Accidents are told in the past. "I read" is kept for the present, which is spelt the same.
FRAMES_BY_TENSE = {
    Tense.PRESENT: [f for f in FRAMES if f.verb not in (VERBS["lose"], VERBS["forget"])],
    Tense.PROGRESSIVE: ACTIONS,
    Tense.PAST: [frame for frame in FRAMES if frame.verb != VERBS["read"]],
    Tense.FUTURE: ACTIONS,
}
DEEDS = [frame for frame in ACTIONS if frame.subjects.split()[0] in ("person", "adult")]
PLANS = [frame for frame in DEEDS if frame.timed]
RESTING = (VERBS["sleep"], VERBS["stay"], VERBS["wait"])
SUN = Clause(NounPhrase(NOUNS["sun"]), VERBS["shine"])
RAIN = Clause(IT, VERBS["rain"])
SNOW = Clause(IT, VERBS["snow"])
UNGRADED = ("broken", "empty", "beautiful", "delicious", "terrible")
NOW = (Tense.PRESENT, Tense.PROGRESSIVE)
TENSES = (*NOW, Tense.PAST)


def event(
    pick: Picker,
    tense: Tense,
    among: Sequence[Frame] = (),
    *,
    negated: bool = False,
    timed: float = 0.2,
    indefinite: bool = False,
    pronouns: float = 0.6,
) -> Clause:
    frame = pick.frame(among or FRAMES_BY_TENSE[tense], tense)
    subject = pick.subject(frame.subjects, indefinite=indefinite, pronouns=pronouns)
    clause = pick.clause(frame, subject, tense, negated)
    # "Does not run every day" would need its own word order.
    if frame.timed and pick.chance(timed) and not (negated and tense is Tense.PRESENT):
        return replace(clause, time=pick.rare(adverbs(tense.value)))
    return clause


def with_modal(pick: Picker, names: Sequence[str], *, negated: bool = False) -> Clause:
    clause = event(pick, Tense.PRESENT, PLANS, negated=negated, timed=0)
    time = pick.rare(adverbs("modal")) if pick.chance(0.15) else None
    return replace(clause, modal=MODALS[pick.one(names)], time=time)


def being(pick: Picker, subject: Nominal, quality: Word) -> Clause:
    negated = pick.chance(0.2)
    if not negated and quality.english not in UNGRADED and pick.chance(0.2):
        quality = Word(f"very {quality.english}", f"sehr {quality.german}", quality.tags)
    tense = Tense.PAST if pick.chance(0.2) else Tense.PRESENT
    return Clause(subject, BE, (quality,), tense, negated)


def dated(pick: Picker, clause: Clause, probability: float) -> Clause:
    day = {Tense.PAST: "yesterday", Tense.FUTURE: "tomorrow"}.get(clause.tense, "today")
    return replace(clause, time=ADVERBS[day]) if pick.chance(probability) else clause


def attribute(pick: Picker) -> Clause:
    quality = pick.rare(tuple(ADJECTIVES.values()))
    noun = pick.rare([noun for noun in NOUNS.values() if noun.tags & quality.tags])
    return being(pick, pick.noun_phrase(noun, pick.one(frames.DEFINITE)), quality)


def feeling(pick: Picker) -> Clause:
    quality = pick.one(adjectives(frozenset({pick.one(("mood", "person"))})))
    clause = being(pick, pick.subject("adult", pronouns=0.8), quality)
    return dated(pick, clause, 0.3 if "mood" in quality.tags else 0)


def weather_report(pick: Picker) -> Clause:
    kind = pick.one(("weather", "air", "event"))
    if kind != "event":
        subject = NounPhrase(NOUNS["weather"]) if kind == "weather" else IT
        return being(pick, subject, pick.rare(adverbs(kind)))
    tense = pick.one((Tense.PROGRESSIVE, Tense.PAST, Tense.FUTURE))
    return replace(pick.one((SUN, RAIN, SNOW)), tense=tense, negated=pick.chance(0.2))


def location(pick: Picker) -> Clause:
    tags, slot = pick.one(
        (
            ("thing ticket money", frames.place("on", "auf", "surface")),
            ("toy load", frames.place("under", "unter", "surface")),
            ("person furniture", frames.INDOORS),
            ("animal", frames.OUTDOORS),
            ("person", frames.place("in", "in", "workplace town")),
            ("vehicle plant", frames.place("behind", "hinter", "built")),
            ("business", frames.place("next to", "neben", "stop built")),
        )
    )
    subject = pick.subject(tags)
    return Clause(subject, BE, (pick.complement(slot, subject),))


def pronoun_for(subject: Nominal) -> Pronoun | None:
    if isinstance(subject, Pronoun):
        return subject
    if subject.plural:
        return PRONOUNS["they"]
    if "person" not in subject.noun.tags:
        return None
    return {"der": PRONOUNS["he"], "die": PRONOUNS["she"]}.get(subject.noun.gender)
