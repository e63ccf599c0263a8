import itertools

import numpy as np
import pytest
from sacrebleu import BLEU
from sacrebleu.significance import PairedTest

from transformer.localisation.protection.numbers import missing_numbers
from transformer.localisation.protection.sentences import cut_points, sentence_ends
from transformer.localisation.translating.joining import joined
from transformer.pipeline.evaluation import scores
from transformer.pipeline.translation.attention_plot import draw_attention
from transformer.text import metrics
from transformer.text.results import Candidate


def sentences(text, language):
    cuts = itertools.pairwise(sentence_ends(text, language))
    return [part for a, b in cuts if (part := text[a:b].strip())]


def join(parts):
    return joined([[Candidate(part)] for part in parts])[0].text


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("It costs 1,000.50 now.", "Es kostet 1.000,50.", []),
        ("Buy 12000 of them", "Achetez-en 12 000", []),
        ("Room 12", "الغرفة ١٢", []),
        ("50% of it, 5%sure", "50 % davon, 5 % sicher", []),
        ("Room 12", "Zimmer 120", ["the number 12 is missing"]),
        ("See https://a.example/x1.", "Siehe da.", ["the URL https://a.example/x1 is missing"]),
        ("%s and %s", "%s und", ["the placeholder %s is missing"]),
        ("{name} has {{ x }}", "{name} hat {{ y }}", ["the placeholder {{ x }} is missing"]),
        ("A man.", "Ein Mann mit mit mit mit", ["the output repeats itself"]),
        ("ha ha ha ha", "ha ha ha ha", []),
        ("100000000", "100000000", []),
        ("---", "Eine Person.", ["the source has no words"]),
        ("Hello", "", ["the output is empty"]),
    ],
)
def test_what_a_translation_lost_is_flagged(scripted, source, translation, expected):
    translator = scripted(lambda _: translation, protect=False)
    assert list(translator.results(source, split=False)[0].warnings) == expected


@pytest.mark.parametrize(
    ("source", "translation", "is_kept"),
    [
        ("7,043,918.26", "7.043.918,26", True),
        ("7,043,918.26", "7.043,918,26", False),
        ("1,000 dogs", "1,000 Hunde", False),
        ("2.5 kg", "25 kg", False),
        ("2.5 kg", "2,5 kg", True),
        ("version 3.11", "Version 3.11", True),
        ("version 1.2.3", "Version 1.2.3", True),
        ("-5 degrees", "5 Grad", False),
        ("5 degrees", "-5 Grad", False),
        ("pages 3-5", "Seiten 3 bis 5", True),
        ("2 dogs", "zwei Hunde", True),
        ("2 dogs", "drei Hunde", False),
        ("the 1st dog", "der erste Hund", True),
        ("at 3 p.m.", "um 15 Uhr", True),
        ("at 3:30 p.m.", "um 15.30 Uhr", True),
        ("3 dogs", "15 Hunde", False),
        ("on 3/10/2024", "am 10.03.2024", True),
    ],
)
def test_a_number_must_keep_its_value(source, translation, is_kept):
    assert (not missing_numbers(source, translation, ("en", "de"))) == is_kept


def test_sentences_split_at_their_ends_and_join_by_their_script():
    assert sentences("Dr. Smith ran. It cost 3.50!", "en-GB") == ["Dr. Smith ran.", "It cost 3.50!"]
    assert sentences("你好。再见。", "xx") == ["你好。", "再见。"]
    assert [join(parts) for parts in (["A.", "", "B."], ["你好。", "再见。"])] == [
        "A. B.",
        "你好。再见。",
    ]


@pytest.mark.parametrize(
    "parts",
    [
        ['"A dog runs.', 'A cat sleeps."'],
        ["He said: „Go.", "Run.“", "(She ran.", "It didn't rain.)"],
        ['"Stop!" he said.', "'No.", "Never.'"],
        ["« Allez.", "Cours. »", "Bon."],
        [
            '"',
        ],
        ['("Go!"),'],
    ],
)
def test_sentences_inside_quotes_and_brackets_are_split_too(parts):
    assert sentences(" ".join(parts), "en") == parts


def test_a_no_break_space_before_an_initial_is_harmless():
    assert "".join(sentences("B\u00a0B\u3000.«. Go.", "fi")).endswith("Go.")


def test_splitting_loses_no_character():
    rng = np.random.default_rng(0)
    for _ in range(500):
        text = "".join(rng.choice(list("aB 。」「.!?\"'()»é你"), 14))
        assert "".join(sentences(text, None)).replace(" ", "") == text.replace(" ", "")


def test_a_long_sentence_is_cut_at_a_clause_or_else_between_words():
    assert cut_points(["▁a", "▁b", ",", "▁c", "▁d", "▁e", "▁f"], 5) == [0, 3, 7]
    assert cut_points(["▁a", "▁b", "▁c", "▁d", "d", "▁e", "▁f", "▁g"], 5) == [0, 3, 8]


def test_dollars_and_underscores_in_a_plot_stay_text():
    picture = draw_attention(np.eye(2), ["▁$\\x_$", "</s>"], ["$^$", "</s>"])
    assert picture.startswith(b"\x89PNG")


def test_the_bootstrap_gives_sacrebleus_scores_intervals_and_p_values():
    rng = np.random.default_rng(0)
    references, *outputs = (
        [" ".join(rng.choice(list("abc"), 9)) for _ in range(100)] for _ in range(3)
    )
    metric, each = metrics.bleu("13a"), [[reference] for reference in references]
    scorers = [metric.measure(output, each) for output in outputs]
    draws = metrics.resampled(scorers, np.arange(100))
    ours, rows = np.array([metric(output, each) for output in outputs]), [{}, {}]
    scores._compare(rows, [[0], [1]], metric, ours, draws, 100)
    systems = list(zip("ab", outputs, strict=True))
    theirs = PairedTest(systems, {"BLEU": BLEU()}, [references], test_type="bs")()[1]["BLEU"]
    assert [row["bleu"] for row in rows] == pytest.approx([result.score for result in theirs])
    margins = [np.ptp(row["bleu_interval"]) / 2 for row in rows]
    assert margins == pytest.approx([result.ci for result in theirs], rel=0.02)
    assert rows[1]["bleu_p_value"] == pytest.approx(theirs[1].p_value, abs=0.002)
