"""The default search gives the model's best answer, on a confident model of letters."""

import random

import pytest

from tests import toys
from transformer import Translator, train
from transformer.config.translation_options import DecodingOptions
from transformer.pipeline.translation.plain import translate
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel


def words(count, seed):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdef", k=rng.randint(2, 14))) for _ in range(count)]


@pytest.fixture(scope="module")
def speller(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speller")
    options = {**toys.SMALL, "d_model": 32, "dropout": 0.0, "learning_rate": 0.01, "epochs": 12}
    pairs = [(word, word.upper()) for word in words(2000, seed=0)]
    train(pairs, checkpoint_folder=folder, batch_tokens=256, quiet=True, **options)
    return folder


@pytest.mark.parametrize("engine", ["ctranslate2", "tensorflow"])
def test_the_default_never_scores_below_greedy_and_n_best_holds_its_answer(speller, engine):
    translator, sources = Translator.load(speller, engine=engine), words(150, seed=1)
    greedy, default = translator.results(sources, beam=1), translator.results(sources, n_best=4)
    assert sum(result.translation == result.source.upper() for result in greedy) > 100
    for plain, searched in zip(greedy, default, strict=True):
        assert searched.score >= plain.score - 1e-4
        if plain.score > searched.hypotheses[-1].score:
            assert plain.translation in [one.text for one in searched.hypotheses]


def test_a_long_answer_that_is_less_likely_than_many_stumps_is_still_found(trained):
    stumps = [([5] * length + [3], -7 - length / 10) for length in range(1, 20)]
    whole = [5] * 100 + [3], -10.0

    class Engine:
        def search(self, sources, search, count):
            return [[*stumps, whole][:count] for _ in sources]

    stored = StoredModel.read(RunFolder(trained))
    ((best,),) = translate(stored, Engine(), ["red dog."], DecodingOptions(), 1)
    assert len(best.tokens) == 100
