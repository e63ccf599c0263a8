"""People edit the layers. Whatever translates must still be the model that was trained."""

import warnings

import pytest
import tensorflow as tf

from tests import toys
from transformer import InputError, Transformer, Translator, train
from transformer.layers import feed_forward
from transformer.layers.decoder import DecoderLayer
from transformer.layers.embedding import Embedding
from transformer.training.adapter import ModelAdapter
from transformer.training.step.fused_loss import checked_fused_loss
from transformer.training.step.objective import Criteria

PAIRS = toys.pairs(1000)
SOURCES, TARGETS = map(list, zip(*PAIRS[:30], strict=True))


def use_tanh(patch):
    patch.setitem(feed_forward._ACTIVATIONS, "relu", tf.tanh)


def edit_call_but_not_step(patch):
    stock = DecoderLayer.call

    def call(self, x, *arguments, **keywords):
        return -stock(self, x, *arguments, **keywords)

    patch.setattr(DecoderLayer, "call", call)


def train_edited(folder, epochs=10):
    options = {**toys.SMALL, "d_model": 32, "dropout": 0.0, "learning_rate": 0.01}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return train(
            PAIRS[30:],
            valid_data=PAIRS[:30],
            checkpoint_folder=folder,
            epochs=epochs,
            batch_tokens=256,
            quiet=True,
            **options,
        )


def test_a_stock_model_runs_in_ctranslate2_without_a_word(trained):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert Translator.load(trained).engine == "ctranslate2"
        assert Translator.load(trained, engine="tensorflow")._engine.graphs.is_cached


@pytest.mark.parametrize(
    ("edit", "words"),
    [(use_tanh, "TensorFlow runs it instead"), (edit_call_but_not_step, "`call` again")],
)
def test_an_edited_model_translates_as_it_validated(tmp_path, cli, edit, words):
    folder = tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch:
        edit(patch)
        best = max(row["valid_exact_match"] for row in train_edited(folder))
        assert best > 0.9
        with pytest.warns(UserWarning, match=words):
            translator = Translator.load(folder)
        for beam in (1, 4):
            right = map(str.__eq__, translator.translate(SOURCES, beam=beam), TARGETS)
            assert sum(right) / 30 == pytest.approx(best, abs=0.07)
        with pytest.raises(InputError, match="CTranslate2 cannot run"):
            Translator.load(folder, engine="ctranslate2")
        export = "export", "--model", folder, "--output", tmp_path / "export"
        status, _, error = cli(*export, "--format", "ctranslate2")
        assert (status, "CTranslate2 cannot run" in error) == (2, True)
        assert cli(*export)[0] == 0

    for reopen in (
        lambda: Translator.load(folder),
        lambda: Translator.load(tmp_path / "export"),
        lambda: Transformer.load(folder),
        lambda: train_edited(folder, epochs=11),
    ):
        with pytest.raises(InputError, match="code has changed"):
            reopen()


def test_a_run_still_translates_after_the_code_is_edited(trained, monkeypatch):
    use_tanh(monkeypatch)
    assert Translator.load(trained).translate("red dog.") == "rot Hund."
    with pytest.raises(InputError, match="code has changed"):
        Translator.load(trained, engine="tensorflow")


def test_weights_of_other_shapes_never_reach_ctranslate2(tmp_path, monkeypatch):
    stock = feed_forward.FeedForward.__init__

    def wider(self, d_model, d_ff, *arguments, **keywords):
        stock(self, d_model, 2 * d_ff, *arguments, **keywords)

    monkeypatch.setattr(feed_forward.FeedForward, "__init__", wider)
    train_edited(tmp_path, epochs=1)
    with pytest.warns(UserWarning, match="CTranslate2 cannot run"):
        assert Translator.load(tmp_path).engine == "tensorflow"


def test_the_fused_loss_is_used_only_where_it_agrees_with_call(monkeypatch):
    def fused(model):
        return checked_fused_loss(Criteria(ModelAdapter(model), smoothing=0.1), model.weights, None)

    assert fused(toys.model(dropout=0.3))
    stock = Embedding.logits
    monkeypatch.setattr(Embedding, "logits", lambda self, x: stock(self, x) / 2)
    assert not fused(toys.model())
