"""The shapes of sentences. Each one draws a sentence and gives it in both languages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tools.starter_corpus import english, frames, german
from tools.starter_corpus.clauses import (
    ACTIONS,
    BE,
    DEEDS,
    FRAMES_BY_TENSE,
    NOW,
    PLANS,
    RAIN,
    RESTING,
    SNOW,
    SUN,
    TENSES,
    attribute,
    dated,
    event,
    feeling,
    location,
    pronoun_for,
    weather_report,
    with_modal,
)
from tools.starter_corpus.frames import EXCUSES, FRAMES, REASONS
from tools.starter_corpus.picker import Picker, adverbs, nouns
from tools.starter_corpus.syntax import Case, Clause, Object, Tense
from tools.starter_corpus.words import (
    ADJECTIVES,
    MODALS,
    PRONOUNS,
    THIS,
    VERBS,
    WHO,
    Pair,
)


def sentence(source: str, target: str, mark: str = ".") -> Pair:
    return Pair(source[0].upper() + source[1:] + mark, target[0].upper() + target[1:] + mark)


def tell(clause: Clause) -> Pair:
    return sentence(english.statement(clause), german.statement(clause))


def ask(clause: Clause, word: Pair | None = None) -> Pair:
    source, target = english.question(clause), german.inverted(clause)
    if word:
        source, target = f"{word.english} {source}", f"{word.german} {target}"
    return sentence(source, target, "?")


def link(main: Clause, conjunction: Pair, dependent: Clause) -> Pair:
    return sentence(
        f"{english.statement(main)} {conjunction.english} {english.statement(dependent)}",
        f"{german.statement(main)}, {conjunction.german} {german.subordinate(dependent)}",
    )


def statement(pick: Picker, tense: Tense) -> Pair:
    # Only this tense shows "wears" and "trägt", so it gets more nouns for subjects.
    pronouns = 0.35 if tense is Tense.PRESENT else 0.6
    return tell(event(pick, tense, indefinite=tense in NOW, pronouns=pronouns))


def short_statement(pick: Picker) -> Pair:
    bare = [frame for frame in FRAMES if not frame.slots]
    return tell(event(pick, pick.one(NOW), bare, timed=0, indefinite=True, pronouns=0.3))


def negation(pick: Picker) -> Pair:
    return tell(event(pick, pick.one((*TENSES, *Tense)), negated=True))


def time_first(pick: Picker) -> Pair:
    tense = pick.one(tuple(Tense))
    clause = event(pick, tense, [f for f in FRAMES_BY_TENSE[tense] if f.timed], timed=0)
    time = pick.rare(adverbs(tense.value))
    return sentence(
        f"{time.english} {english.statement(clause)}", f"{time.german} {german.inverted(clause)}"
    )


def modal(pick: Picker) -> Pair:
    if pick.chance(0.25):  # "must not" is left out: it is not "muss nicht"
        return tell(with_modal(pick, ("can", "should", "want"), negated=True))
    return tell(with_modal(pick, tuple(MODALS)))


def modal_question(pick: Picker) -> Pair:
    clause = with_modal(pick, ("can", "want", "would"))
    if clause.subject.person == 1:  # nobody asks "Would I like to swim?"
        clause = replace(clause, modal=MODALS["can"])
    return ask(clause)


def yes_no_question(pick: Picker) -> Pair:
    return ask(event(pick, pick.one(TENSES)))


def open_question(pick: Picker) -> Pair:
    if pick.chance(0.4):
        return ask(event(pick, Tense.FUTURE, PLANS, timed=0), Pair("when", "wann"))
    return ask(event(pick, pick.one(TENSES), ACTIONS, timed=0), Pair("why", "warum"))


def what_question(pick: Picker) -> Pair:
    verbs = "eat drink cook bake order buy sell read write draw sing wear learn build"
    clause = Clause(pick.subject("adult"), VERBS[pick.one(verbs.split())], (), pick.one(TENSES))
    return ask(clause, Pair("what", "was"))


def who_question(pick: Picker) -> Pair:
    clause = replace(event(pick, Tense.PROGRESSIVE, DEEDS), subject=WHO)
    return sentence(english.statement(clause), german.statement(clause), "?")


def where_question(pick: Picker) -> Pair:
    if pick.chance(0.3):
        verb = VERBS[pick.one(("live", "work", "sleep", "play", "wait", "sit"))]
        return ask(Clause(pick.subject("adult"), verb, (), pick.one(TENSES)), Pair("where", "wo"))
    noun = pick.one(nouns("person pet thing clothing goal room ticket vehicle grocery"))
    return ask(Clause(pick.noun_phrase(noun, pick.one(frames.KNOWN)), BE), Pair("where", "wo"))


def request(pick: Picker) -> Pair:
    frame = pick.frame([frame for frame in DEEDS if frame.verb.german.imperative], Tense.PRESENT)
    clause = pick.clause(frame, PRONOUNS["you"], Tense.PRESENT, pick.chance(0.15))
    return sentence(f"please {english.command(clause)}", f"bitte {german.command(clause)}")


def description(pick: Picker, draw: Callable[[Picker], Clause]) -> Pair:
    clause = draw(pick)
    return ask(clause) if not clause.negated and pick.chance(0.2) else tell(clause)


def naming(pick: Picker) -> Pair:
    noun = pick.one(nouns("person animal thing machine clothing furniture food drink home plant"))
    determiner = pick.one(("a", "possessive")) if "own" in noun.tags else "a"
    describe = 0 if "person" in noun.tags else 0.4
    phrase = pick.noun_phrase(noun, determiner, plural=False, describe=describe)
    clause = Clause(THIS, BE, (Object(phrase, Case.NOMINATIVE),), negated=pick.chance(0.2))
    return tell(clause)


def forecast(pick: Picker) -> Pair:
    clause = dated(pick, weather_report(pick), 0.5)
    if not clause.time and clause.tense is not Tense.PROGRESSIVE and pick.chance(0.7):
        times = "season" if clause.tense is Tense.PRESENT else f"season {clause.tense.value}"
        clause = replace(clause, time=pick.rare(adverbs(times)))
    return ask(clause) if not clause.negated and pick.chance(0.2) else tell(clause)


def travel_season(pick: Picker) -> Pair:
    trips = [f for f in PLANS if frames.TO_NAMED in f.slots or frames.IN_NAMED in f.slots]
    clause = event(pick, pick.one(tuple(Tense)), trips, timed=0)
    return tell(replace(clause, time=pick.rare(adverbs("season"))))


def reason(pick: Picker) -> Pair:
    negated = pick.chance(0.35)
    among = PLANS if negated else [f for f in DEEDS if f.verb.english.base in REASONS]
    among = [f for f in among if len(f.slots) < 2 and not (negated and f.verb in RESTING)]
    main = event(pick, Tense.PROGRESSIVE, among, negated=negated, timed=0, pronouns=0.7)
    pronoun = pronoun_for(main.subject)
    if pronoun is None:
        return tell(main)
    mood = ADJECTIVES[pick.one(EXCUSES if negated else REASONS[main.verb.english.base])]
    return link(main, Pair("because", "weil"), Clause(pronoun, BE, (mood,)))


def report(pick: Picker) -> Pair:
    verb = pick.one(("think", "say"))
    speaker = PRONOUNS["I" if verb == "think" else pick.one(("he", "she", "they"))]
    content = pick.one((attribute, weather_report, feeling))(pick)
    if pick.chance(0.4):
        content = event(pick, pick.one(TENSES), timed=0)
    elif pick.chance(0.25):
        verb, content = "hope", event(pick, Tense.PRESENT, PLANS, timed=0)
    return link(Clause(speaker, VERBS[verb]), Pair("that", "dass"), content)


def condition(pick: Picker) -> Pair:
    """What people do in good weather or in bad; the condition may come first."""
    weather = pick.one((SUN, RAIN, SNOW))
    verbs = ("swim", "walk", "run") if weather == SUN else ("read", "cook", "drive", "bake")
    among = [frame for frame in DEEDS if frame.verb.english.base in verbs]
    main = event(pick, Tense.PRESENT, among, timed=0, pronouns=0.9)
    if pick.chance(0.5):
        return link(main, Pair("if", "wenn"), weather)
    return sentence(
        f"if {english.statement(weather)}, {english.statement(main)}",
        f"wenn {german.subordinate(weather)}, {german.inverted(main)}",
    )


def two_clauses(pick: Picker) -> Pair:
    bare = [frame for frame in DEEDS if not frame.slots]
    first = event(pick, pick.one(NOW), bare, timed=0)
    second = event(pick, first.tense, [f for f in bare if f.verb != first.verb], timed=0)
    if first.subject == second.subject:
        return tell(first)
    return sentence(
        f"{english.statement(first)} and {english.statement(second)}",
        f"{german.statement(first)} und {german.statement(second)}",
    )


# Each shape and how often it is drawn. Repeats are dropped, so a narrow one ends up rarer.
SHAPES: dict[Callable[[Picker], Pair], int] = {
    partial(statement, tense=Tense.PRESENT): 17,
    partial(statement, tense=Tense.PROGRESSIVE): 11,
    partial(statement, tense=Tense.PAST): 15,
    partial(statement, tense=Tense.FUTURE): 3,
    short_statement: 6,
    negation: 8,
    time_first: 3,
    travel_season: 1,
    modal: 7,
    modal_question: 2,
    yes_no_question: 6,
    open_question: 2,
    what_question: 2,
    who_question: 1,
    where_question: 3,
    request: 2,
    partial(description, draw=attribute): 9,
    partial(description, draw=feeling): 5,
    partial(description, draw=location): 3,
    naming: 3,
    forecast: 8,
    reason: 2,
    report: 3,
    condition: 1,
    two_clauses: 1,
}
