"""int8 is the default only for a large model that it hardly changes."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests import toys
from transformer import InputError, Translator
from transformer.pipeline.engines import conversion, copies
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.storage.weights import write_weights

SOURCES = [source for source, _ in toys.pairs(20, seed=3)]


def scores(translator):
    return [result.log_prob for result in translator.results(SOURCES)]


def test_a_small_model_stays_in_float32_and_a_large_one_takes_int8(trained, monkeypatch):
    exact, coarse = (Translator.load(trained, precision=name) for name in ("float32", "int8"))
    assert scores(Translator.load(trained)) == scores(exact) != scores(coarse)
    assert scores(coarse) == pytest.approx(scores(exact), abs=0.1)

    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    monkeypatch.setattr("ctranslate2.get_supported_compute_types", lambda _: {"int8", "float32"})
    large = Translator.load(trained)
    assert scores(large) == scores(coarse)
    assert large.score(["red dog."], ["rot Hund."]) == exact.score(["red dog."], ["rot Hund."])


def test_a_model_with_outliers_stays_in_float32(copy, monkeypatch):
    folder = RunFolder(copy)
    weights = folder.read_weights()
    arrays = dict(weights)
    for stack in "encoder", "decoder":  # the same function, with one unit 1,000 times as large
        path = f"{stack}.0.feed_forward"
        arrays[f"{path}.inner.kernel"][:, :4] *= 1000
        arrays[f"{path}.inner.bias"][:4] *= 1000
        arrays[f"{path}.outer.kernel"][:4] /= 1000
    write_weights(folder.weights, arrays, weights.about, weights.probe)
    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    exact, coarse = (scores(Translator.load(copy, precision=name)) for name in ("float32", "int8"))
    assert coarse != pytest.approx(exact, abs=0.5)
    assert scores(Translator.load(copy)) == exact


def test_a_cpu_without_fast_int8_keeps_float32(trained, monkeypatch):
    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    monkeypatch.setattr("ctranslate2.get_supported_compute_types", lambda _: {"float32"})
    assert copies.chosen_precision(StoredModel.read(RunFolder(trained)), "cpu", "auto") == "float32"


def test_tensorflow_refuses_int8(trained):
    with pytest.raises(InputError, match="Only CTranslate2 computes in int8"):
        Translator.load(trained, engine="tensorflow", precision="int8").translate("red dog.")


def test_int8_weights_cannot_overflow_a_sum_of_two_products_in_16_bits():
    matrix = np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32)
    matrix[0], matrix[1] = 0, 1
    layer = SimpleNamespace()
    conversion._set_matrix(layer, matrix, in_int8=True)
    weights = layer.weight.astype(int)
    assert 255 * np.abs(weights[:, :-1] + weights[:, 1:]).max() < 2**15
    assert weights / layer.weight_scale[:, None] == pytest.approx(matrix, abs=0.03)


def test_a_large_export_keeps_the_precision_that_it_was_given(trained, cli, tmp_path, monkeypatch):
    export = tmp_path / "export"
    assert cli("export", f"--model={trained}", f"--output={export}", "--format=ctranslate2")[0] == 0
    exact = scores(Translator.load(export, precision="float32"))
    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    assert scores(Translator.load(export)) == exact
    with pytest.raises(InputError, match="export it again with --quantize int8"):
        Translator.load(export, precision="int8")
