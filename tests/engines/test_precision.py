"""int8 is the default for large models only."""

import pytest

from tests import toys
from transformer import InputError, Translator
from transformer.engines import copies
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel

SOURCES = [source for source, _ in toys.pairs(20, seed=3)]


def scores(translator):
    return [result.log_prob for result in translator.results(SOURCES)]


def test_a_small_model_stays_in_float32_and_a_large_one_takes_int8(trained, monkeypatch):
    exact, coarse = (Translator.load(trained, precision=name) for name in ("float32", "int8"))
    assert scores(Translator.load(trained)) == scores(exact) != scores(coarse)
    assert scores(coarse) == pytest.approx(scores(exact), abs=0.2)

    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    monkeypatch.setattr("ctranslate2.get_supported_compute_types", lambda _: {"int8", "float32"})
    large = Translator.load(trained)
    assert scores(large) == scores(coarse)
    assert large.score(["red dog."], ["rot Hund."]) == exact.score(["red dog."], ["rot Hund."])


def test_a_cpu_without_fast_int8_keeps_float32(trained, monkeypatch):
    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    monkeypatch.setattr("ctranslate2.get_supported_compute_types", lambda _: {"float32"})
    assert copies.chosen_precision(StoredModel.read(RunFolder(trained)), "cpu", "auto") == "float32"


def test_tensorflow_refuses_int8(trained):
    with pytest.raises(InputError, match="Only CTranslate2 computes in int8"):
        Translator.load(trained, engine="tensorflow", precision="int8").translate("red dog.")
