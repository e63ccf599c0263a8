"""A user's model, or a user's Trainer, gets every tool that ours does."""

import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer import InputError, Trainer, Transformer, Translator, prepare, train
from transformer.layers.attention import MultiHeadAttention
from transformer.pipeline.plan import make_plan
from transformer.storage.run_folder import RunFolder

PAIRS = toys.pairs(1000)
QUICK = {"batch_tokens": 256, "learning_rate": 0.01, "quiet": True, "valid_every_epochs": 10}
SHAPE = {**toys.SMALL, "d_model": 32, "dropout": 0.0}
pytestmark = pytest.mark.filterwarnings("ignore:.*TensorFlow runs", "ignore:Line")


@pytest.mark.slow
def test_a_changed_layer_trains_translates_and_is_caught_when_its_file_changes(tmp_path, cli):
    file, folder = shutil.copy(toys.ROOT / "examples/swiglu.py", tmp_path), tmp_path / "run"
    data, code = toys.write_pairs(tmp_path / "pairs.tsv", PAIRS), f"--architecture={file}:build"
    flags = [f"--{name}={value}" for name, value in (QUICK | SHAPE).items() if name != "quiet"]
    status, _, said = cli(
        "train", data, code, "--epochs=10", f"--checkpoint-folder={folder}", *flags
    )
    assert (status, f"--architecture {file}:build" in said.splitlines()[-1]) == (0, True), said
    assert str(tmp_path) not in json.dumps(
        json.loads((folder / "config.json").read_text())["custom"]
    )

    assert cli("translate", "red dog.", "--model", folder, code)[:2] == (0, "rot Hund.\n")
    assert Translator.load(folder, architecture=f"{file}:build")._engine.graphs.is_cached
    for command in ["translate", "x"], ["evaluate"], ["train"]:
        status, _, error = cli(*command, "--checkpoint-folder", folder)
        assert (status, "Give --architecture swiglu.py:build" in error) == (2, True)
    (tmp_path / "swiglu.py").write_text(
        (tmp_path / "swiglu.py").read_text().replace("silu", "tanh")
    )
    assert "code has changed" in cli("translate", "x", "--model", folder, code)[2]


@pytest.mark.slow
def test_an_lstm_resumes_exactly_and_is_searched_scored_and_exported(tmp_path, cli):
    code = f"{toys.ROOT}/examples/lstm.py:build"
    options = {**QUICK, "architecture": code, "epochs": 5}
    train(PAIRS, checkpoint_folder=tmp_path / "a", **options)
    with pytest.raises(toys.Crash):
        train(PAIRS, checkpoint_folder=tmp_path / "b", callbacks=[toys.At(30)], **options)
    train(PAIRS, checkpoint_folder=tmp_path / "b", **options)
    checksums = {RunFolder(tmp_path / name).read_weights().checksum for name in "ab"}
    assert len(checksums) == 1

    model = "--model", tmp_path / "a", "--architecture", code
    assert json.loads(cli("evaluate", *model, "--json")[1])["exact_match"] > 0.5
    assert cli("export", *model, "--format=savedmodel", "--output", tmp_path / "tf")[0] == 0
    sources = [source for source, _ in PAIRS[:5]]
    expected = cli("translate", *model, "--no-protect", *sources)[1].splitlines()
    assert toys.as_the_card_says(tmp_path / "tf", sources)[0] == expected
    tuned = {**options, "epochs": 1, "init_from": tmp_path / "a"}
    assert train(PAIRS[:200], checkpoint_folder=tmp_path / "c", **tuned)[0]["valid_chrf"] > 50


def test_a_flag_that_the_function_would_ignore_is_refused(tmp_path):
    with pytest.raises(InputError, match="--d-model would have no effect"):
        train(PAIRS, checkpoint_folder=tmp_path, architecture=lambda s, t: None, d_model=64)
    with pytest.raises(InputError, match=r"as in mine\.py:name"):
        train(PAIRS, checkpoint_folder=tmp_path, architecture="os:system")


class ByHand(Trainer):
    @tf.function(reduce_retracing=True)
    def train_step(self, inp, tar):
        with tf.GradientTape() as tape:
            loss = self.loss_function(tar[:, 1:], self.model(inp, tar[:, :-1], True))
        variables = self.model.trainable_variables
        self.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        self.train_loss(loss)


def test_a_trainer_on_prepared_text_leaves_a_folder_that_translates(tmp_path):
    data = prepare(PAIRS, batch_tokens=256, quiet=True)
    model = Transformer(data.source_vocab_size, data.target_vocab_size, **SHAPE, seed=0)
    trainer = ByHand(model, keras.optimizers.Adam(0.01), 10, tmp_path, quiet=True)
    assert trainer.fit(data.train, data.valid)[-1]["valid_bleu"] > 80
    translator = Translator.load(tmp_path)
    assert (translator.engine, translator.translate("red dog.")) == ("ctranslate2", "rot Hund.")
    ids = trainer.predict(data.encode(["red dog."]), [[data.start_token]], False, 9, data.end_token)
    assert data.decode(ids) == ["rot Hund."]

    other = prepare(PAIRS[:500], batch_tokens=256, quiet=True)
    with pytest.raises(InputError, match="holds a run on other data"):
        Trainer(Transformer(other.source_vocab_size, **SHAPE), "adam", 11, tmp_path).fit(
            other.train
        )
    with pytest.raises(InputError, match=r"data\.source_vocab_size"):
        Trainer(toys.model(), "adam", 1, tmp_path / "small").fit(data.train)
    with pytest.raises(InputError, match="d_model does not concern the data"):
        prepare(PAIRS, d_model=8)


@pytest.mark.slow
def test_a_model_with_a_table_of_positions_translates_within_it(tmp_path):
    class Learnt(keras.layers.Layer):
        def __init__(self, d_model):
            super().__init__()
            self.table = keras.layers.Embedding(12, d_model)

        def call(self, x, positions):
            return x + self.table(positions)

    def build(*sizes, **settings):
        return Transformer(*sizes, positions=Learnt, **settings)

    options = {**QUICK, **SHAPE, "protect": False, "max_steps": 2}
    train(PAIRS[:200], checkpoint_folder=tmp_path, architecture=build, **options)
    (result,) = Translator.load(tmp_path, architecture=build).results("red dog " * 20)
    assert any("pieces" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "style",
    [
        {"activation": "swish", "gated": True, "norm_kind": "rms", "positions": "rotary"},
        pytest.param({"activation": "gelu", "positions": "relative"}, marks=pytest.mark.slow),
    ],
)
def test_each_style_runs_in_ctranslate2_and_from_the_cache(tmp_path, style):
    train(PAIRS[:300], checkpoint_folder=tmp_path, epochs=2, **QUICK, **SHAPE, **style)
    assert vars(Transformer.load(tmp_path).architecture.style).items() >= style.items()
    fast, cached = (Translator.load(tmp_path, engine=e) for e in ("ctranslate2", "tensorflow"))
    assert cached._engine.graphs.is_cached
    assert fast.translate("red dog runs.") == cached.translate("red dog runs.")


@pytest.mark.slow
def test_the_papers_recipe_does_not_depend_on_the_number_of_cores(tmp_path, monkeypatch):
    weights = []
    for cores in 1, 3:
        monkeypatch.setattr("transformer.machine.streams", lambda cores=cores: cores)
        folder = tmp_path / str(cores)
        train(
            PAIRS[:300],
            checkpoint_folder=folder,
            recipe="paper",
            epochs=1,
            quiet=True,
            **toys.SMALL,
        )
        weights.append(toys.flat(Transformer.load(folder)))
    assert np.array_equal(*weights)
    assert not RunFolder(folder).read_record().protect


def test_a_budget_in_minutes_times_the_users_own_model(tmp_path, monkeypatch):
    timed = []
    monkeypatch.setattr(Trainer, "train_step", lambda self, *batch: timed.append(self.model))

    def build(source_size, target_size):
        return Transformer(source_size, target_size, **toys.SMALL, name="mine")

    options = {"max_minutes": 1, "dry_run": True, "quiet": True}
    train(toys.pairs(100), architecture=build, checkpoint_folder=tmp_path, **options)
    assert {model.name for model in timed} == {"mine"}


class Sharper(MultiHeadAttention):
    def distribution(self, queries, keys, hidden):
        return super().distribution(2 * queries, keys, hidden)


class Unchanged(keras.layers.Layer):
    def __init__(self, *sizes):
        super().__init__()

    def call(self, x, *others):
        return x


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ({"attention": Sharper}, "rotary"),
        ({"attention": Unchanged}, "interleaved"),
        ({"positions": Unchanged}, "interleaved"),
    ],
)
def test_a_model_gets_the_baselines_rotary_positions_if_it_can_use_them(tmp_path, part, expected):
    def build(*sizes, **settings):
        return Transformer(*sizes, **part, **settings)

    words = [
        (f"w{chr(97 + i % 26)}{chr(97 + i // 26)}", f"v{chr(97 + i % 26)}") for i in range(200)
    ]
    plan = make_plan(
        {"data": words, "architecture": build, "checkpoint_folder": tmp_path, **toys.SMALL}
    )
    assert plan.record.custom.settings["style"]["positions"] == expected
