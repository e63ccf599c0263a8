import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from transformer import InputError
from transformer.text.metrics import (
    BUILT_IN,
    ROUGE,
    choose_tokenizer,
    exact_match,
    usual_metrics,
    with_asked,
)
from transformer.text.segments import Several
from transformer.training.validation import token_scores


def error_rates(outputs, references):
    return {name: BUILT_IN[name](outputs, references) for name in ("wer", "cer")}


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Ein Hund rennt.", "13a"),
        (None, "一只狗在跑。", "zh"),
        ("zh-Hant", "OK", "zh"),
        (None, "犬が走っている。", "char"),
        (None, "สุนัขวิ่ง", "char"),
        (None, "개가 달린다.", "char"),
    ],
)
def test_bleus_tokenizer_follows_the_language_or_the_script(language, text, expected):
    assert choose_tokenizer(language, [text]) == expected


def test_a_repeated_token_is_right_only_as_often_as_the_reference_has_it():
    assert token_scores([[1, 1, 1, 2]], [[1, 2]]) == pytest.approx(
        {"precision": 0.5, "recall": 1, "f1": 2 / 3}
    )


def test_error_rates_count_the_edits_to_the_nearest_reference():
    rates = error_rates(["a b c", "", "x"], [["z z z z", "a b d e"], ["ab"], [""]])
    assert rates == pytest.approx({"wer": (2 + 1 + 1) / (4 + 1), "cer": (3 + 2 + 1) / (7 + 2)})


def test_any_space_parts_words():
    assert error_rates(["5\u00a0km\u202f!"], [["5 km !"]]) == {"wer": 0, "cer": 0}


def test_rouge_is_its_librarys_on_english():
    output = "Police shut 2 roads.\nThe storm's damage was light."
    reference = "The storm did light damage.\nTwo roads were shut by police!"
    expected = RougeScorer([metric.name for metric in ROUGE]).score(reference, output)
    for metric in ROUGE:
        value = pytest.approx(100 * expected[metric.name].fmeasure)
        assert metric([output], [[reference]]) == value
        assert metric([output.replace("\n", " ")], [["no", reference.replace("\n", " ")]]) == value


@pytest.mark.parametrize(("output", "reference"), [("Собака спит", "собака бежит"), ("猫跑", "狗跑"), ("कुत्ता दौड़ता", "कुत्ता सोता")])  # fmt: skip
def test_rouge_finds_the_words_of_any_script(output, reference):
    assert BUILT_IN["rouge1"]([output], [[reference]]) == 50


def test_exact_match_may_look_among_the_best_outputs():
    outputs, references = [Several("abc"), Several("xyz")], [["c"], ["q", "x"]]
    assert [exact_match(among)(outputs, references) for among in (1, 2, 3)] == [0.5, 0.5, 1]


def test_metrics_are_asked_for_by_name_or_as_functions(write):
    file = write(
        "mine.py", "def ends(outputs, references):\n    return len(outputs[0] + references[0])"
    )
    metrics = with_asked([BUILT_IN["cer"]], [f"CER, rouge,{file}:ends"])
    assert [one.name for one in metrics] == ["cer", "rouge1", "rouge2", "rougeLsum", "ends"]
    assert metrics[-1](["ab"], [["c", "de"]]) == 3
    with pytest.raises(InputError, match="--metrics takes bleu"):
        with_asked([], "meteor")


@pytest.mark.parametrize(
    ("task", "targets", "names"),
    [
        ("translation", "sentences", "chrf bleu exact_match"),
        ("text", "sentences", "chrf bleu exact_match rouge1 rouge2 rougeLsum"),
        ("text", "words", "exact_match cer"),
        ("text", "symbols", "exact_match wer"),
    ],
)
def test_the_usual_metrics_follow_the_task(task, targets, names):
    assert [metric.name for metric in usual_metrics(task, targets)] == names.split()


def test_ten_right_answers_out_of_ten_leave_doubt():
    interval = BUILT_IN["exact_match"].interval
    assert interval(1.0, np.ones(200), 10) == pytest.approx([0.6915, 1], abs=1e-4)
    assert interval(0.0, np.zeros(200), 10) == pytest.approx([0, 0.3085], abs=1e-4)
