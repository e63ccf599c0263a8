import collections
import math

import pytest

from tests.pretrained import layouts
from transformer import InputError, Translator

TEXTS = ["red dog runs.", "big cat."] * 20


@pytest.fixture(scope="module", params=["ctranslate2", "tensorflow"])
def translator(request, trained):
    return Translator.load(trained, engine=request.param, protect=False)


def drawn(translator, texts=TEXTS, **options):
    return [result.translation for result in translator.results(texts, **options)]


def test_the_seed_fixes_what_is_drawn(translator):
    first = drawn(translator, temperature=2, seed=1)
    assert len(set(first)) > 10
    assert first == drawn(translator, temperature=2, seed=1)
    assert first != drawn(translator, temperature=2, seed=2)
    assert drawn(translator, temperature=2) != drawn(translator, temperature=2)


def test_each_limit_narrows_sampling_down_to_greedy_search(translator):
    greedy = drawn(translator, beam=1)
    assert drawn(translator, temperature=0.01) == greedy
    assert drawn(translator, temperature=2, top_k=1) == greedy
    assert drawn(translator, temperature=2, top_p=0.001) == greedy


def test_an_output_is_drawn_as_often_as_its_probability_says(translator):
    results = translator.results(["red dog runs."] * 500, temperature=1, seed=0)
    ((text, count),) = collections.Counter(r.translation for r in results).most_common(1)
    log_prob = translator.score("red dog runs.", text)
    assert count / 500 == pytest.approx(math.exp(log_prob), abs=0.07)
    assert max(r.log_prob for r in results) == pytest.approx(log_prob, abs=1e-3)


def test_the_flags_that_make_no_sense_together_are_refused(cli, trained):
    for flags, message in (
        (["--seed=1"], "--seed needs"),
        (["--top-k=5", "--beam=3"], "leave --beam"),
    ):
        assert message in cli("translate", "dog", "--model", trained, *flags)[2]
    assert cli("translate", "red dog.", "--model", trained, "--top-k=1")[1] == "rot Hund.\n"


def test_a_prefix_gives_t5_another_task_and_no_other_model(trained, tmp_path):
    translator = Translator.from_pretrained(layouts.made(tmp_path, "t5"), prefix="bird: ")
    assert (translator.task, "".join(translator.tokens("dog"))[:5]) == ("text", "▁bird")
    with pytest.raises(InputError, match="is no T5"):
        Translator.load(trained, prefix="summarize: ")
