"""--min-tokens, --max-tokens and --block-repeats."""

import pytest

from transformer import Translator

SOURCES = ["red dog.", "big big cat big big.", "small bird sings runs."]


@pytest.fixture(scope="module")
def engines(trained):
    return [
        Translator.load(trained, engine=e, protect=False) for e in ("ctranslate2", "tensorflow")
    ]


@pytest.mark.filterwarnings("ignore:Line")
@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize(
    "limits",
    [{"min_tokens": 7}, {"max_tokens": 2}, {"block_repeats": 1}, {"min_tokens": 9, "max_tokens": 9, "block_repeats": 2}],
)  # fmt: skip
def test_both_engines_keep_to_the_limits_with_the_same_result(engines, limits, beam):
    for source in SOURCES:
        (first,), (second,) = (one.hypotheses(source, beam=beam, **limits) for one in engines)
        assert first.tokens == second.tokens
        assert first.log_prob == pytest.approx(second.log_prob, abs=1e-3)
        assert limits.get("min_tokens", 1) <= len(first.tokens) <= limits.get("max_tokens", 99)
        if size := limits.get("block_repeats"):
            ngrams = [first.tokens[i : i + size] for i in range(len(first.tokens) - size + 1)]
            assert len(set(ngrams)) == len(ngrams)


def test_an_output_that_is_cut_as_asked_is_no_failure(cli, trained):
    assert cli("translate", "red dog.", "--max-tokens=1", "--model", trained)[:2] == (0, "rot\n")
