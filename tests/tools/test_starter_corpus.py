import re
from collections import Counter
from dataclasses import astuple, replace

import pytest

from tools.starter_corpus import german
from tools.starter_corpus.corpus import CORPUS_PATH, add, generate, to_tsv
from tools.starter_corpus.shapes import ask, link, tell
from tools.starter_corpus.syntax import Case, Clause, NounPhrase, Object, Tense
from tools.starter_corpus.words import (
    ADJECTIVES,
    ADVERBS,
    MODALS,
    NOUNS,
    PHRASES,
    PRONOUNS,
    VERBS,
    Pair,
)


@pytest.fixture(scope="module")
def pairs():
    return generate()


def phrase(determiner, noun, adjective=None, plural=False):
    return NounPhrase(NOUNS[noun], determiner, plural, ADJECTIVES.get(adjective))


def clause(subject, verb, *complements, **options):
    return Clause(PRONOUNS.get(subject, subject), VERBS[verb], complements, **options)


def test_the_checked_in_file_is_the_generators_output(pairs):
    is_current = CORPUS_PATH.read_bytes() == to_tsv(pairs).encode()
    assert is_current, "run: python -m tools.starter_corpus"


def test_no_source_is_repeated(pairs):
    assert len({pair.english for pair in pairs}) == len(pairs) == 10_000


def test_a_second_rendering_is_refused():
    with pytest.raises(ValueError, match="two renderings"):
        add({"Hello!": "Hallo!"}, Pair("Hello!", "Servus!"))


def test_sentences_are_short_and_few_are_fixed_phrases(pairs):
    assert sum(len(pair.german.split()) for pair in pairs) / len(pairs) < 7
    assert len(PHRASES) / len(pairs) < 0.035


def test_every_word_occurs_twenty_times_over_its_forms(pairs):
    text = " ".join(pair.english for pair in pairs).lower()
    counts = Counter(re.findall(r"\w+", text))
    totals = {word: counts[word.split()[-1].lower()] for word in (*NOUNS, *ADJECTIVES, *ADVERBS)}
    for word, noun in NOUNS.items():
        totals[word] += counts[noun.plural.english] if noun.plural else 0
    for word, verb in VERBS.items():
        totals[word] = sum(counts[form] for form in set(astuple(verb.english)))
    assert {word: total for word, total in totals.items() if total < 20} == {}


@pytest.mark.parametrize(
    ("nominal", "case", "expected"),
    [
        (phrase("the", "dog", "old"), Case.NOMINATIVE, "der alte Hund"),
        (phrase("a", "dog", "old"), Case.NOMINATIVE, "ein alter Hund"),
        (phrase("a", "dog", "tired"), Case.ACCUSATIVE, "einen müden Hund"),
        (phrase("our", "car", "expensive"), Case.ACCUSATIVE, "unser teures Auto"),
        (phrase("my", "cat", "small"), Case.DATIVE, "meiner kleinen Katze"),
        (phrase("this", "room", "dark"), Case.NOMINATIVE, "dieses dunkle Zimmer"),
        (phrase("", "coffee", "hot"), Case.ACCUSATIVE, "heißen Kaffee"),
        (phrase("two", "apple", "fresh", True), Case.ACCUSATIVE, "zwei frische Äpfel"),
        (phrase("the", "child", plural=True), Case.DATIVE, "den Kindern"),
        (phrase("the", "boy"), Case.DATIVE, "dem Jungen"),
        (phrase("the", "neighbor"), Case.ACCUSATIVE, "den Nachbarn"),
        (phrase("a", "bear"), Case.ACCUSATIVE, "einen Bären"),
    ],
)
def test_noun_phrases_are_declined(nominal, case, expected):
    assert german.nominal(nominal, case) == expected


TO_THE_STATION = Object(phrase("the", "station"), Case.DATIVE, Pair("to", "zu"))
CALL = clause("she", "call", Object(PRONOUNS["he"]))
WEATHER = clause(phrase("the", "weather"), "be", ADVERBS["nice"], time=ADVERBS["today"])


@pytest.mark.parametrize(
    ("meaning", "source", "target"),
    [
        (clause(phrase("a", "dog"), "run"), "A dog runs.", "Ein Hund läuft."),
        (
            clause(phrase("the", "cat"), "sleep", tense=Tense.PROGRESSIVE),
            "The cat is sleeping.",
            "Die Katze schläft.",
        ),
        (WEATHER, "The weather is nice today.", "Das Wetter ist heute schön."),
        (
            clause("you", "be", ADJECTIVES["tired"], tense=Tense.PAST),
            "You were tired.",
            "Du warst müde.",
        ),
        (
            clause("he", "eat", Object(phrase("a", "apple")), negated=True),
            "He does not eat an apple.",
            "Er isst keinen Apfel.",
        ),
        (
            clause("I", "see", Object(phrase("the", "bus")), negated=True, tense=Tense.PAST),
            "I did not see the bus.",
            "Ich habe den Bus nicht gesehen.",
        ),
        (
            clause("we", "go", TO_THE_STATION, tense=Tense.PAST, time=ADVERBS["yesterday"]),
            "We went to the station yesterday.",
            "Wir sind gestern zum Bahnhof gegangen.",
        ),
        (CALL, "She calls him.", "Sie ruft ihn an."),
        (replace(CALL, tense=Tense.FUTURE), "She will call him.", "Sie wird ihn anrufen."),
        (
            replace(CALL, modal=MODALS["can"], negated=True),
            "She cannot call him.",
            "Sie kann ihn nicht anrufen.",
        ),
    ],
)
def test_statements_are_grammatical_in_both_languages(meaning, source, target):
    assert tell(meaning) == (source, target)


def test_a_question_puts_the_verb_before_the_subject():
    assert ask(CALL, Pair("why", "warum")) == ("Why does she call him?", "Warum ruft sie ihn an?")


@pytest.mark.parametrize(
    ("tense", "expected"),
    [
        (Tense.PRESENT, "Ich denke, dass sie ihn anruft."),
        (Tense.PAST, "Ich denke, dass sie ihn angerufen hat."),
    ],
)
def test_a_subordinate_clause_ends_with_its_verb(tense, expected):
    pair = link(clause("I", "think"), Pair("that", "dass"), replace(CALL, tense=tense))
    assert pair.german == expected
