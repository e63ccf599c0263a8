import pytest
from transformer.text.scoring import choose_tokenizer, error_rates, token_scores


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
