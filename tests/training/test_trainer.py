"""The contract that existing notebooks rely on."""

import csv

import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests import toys
from tests.toys import END, START
from transformer import InputError, Trainer, check_gradients
from transformer.layers.generate_mask import generate_mask

DATA = toys.batches()


@pytest.fixture(scope="module")
def copier(tmp_path_factory):
    return learn(tmp_path_factory.mktemp("copier"), reverse=False)


def learn(folder, reverse):
    trainer = toys.trainer(folder, 5, toys.model(d_model=32), "muon", learning_rate=0.01)
    trainer.fit(toys.batches(100, 32, reverse=reverse))
    return trainer


def share_right(trainer, reverse):
    source, target = toys.batches(1, 100, seed=9, reverse=reverse)[0]
    ids = trainer.predict(source, target[:, :1], False, 10, END).numpy()
    return np.mean(
        [
            np.trim_zeros(a).tolist() == np.trim_zeros(b).tolist()
            for a, b in zip(ids, target, strict=True)
        ]
    )


def naive_greedy(call, source, prefix, max_length):
    ids = list(prefix)
    while len(ids) < len(prefix) + max_length and END not in ids[len(prefix) :]:
        ids.append(int(np.argmax(call(source[None], np.array([ids]))[0, -1])))
    return ids


def test_the_model_learns_to_copy(copier):
    assert share_right(copier, reverse=False) >= 0.95


@pytest.mark.slow
def test_the_model_learns_to_reverse(tmp_path):
    assert share_right(learn(tmp_path, reverse=True), reverse=True) >= 0.9


def test_the_step_is_traced_once_and_three_saves_are_kept(copier):
    for batch in toys.batches(3, rows=1, longest=20):
        copier._step.run([batch], 0, rates=[0.0])
    assert copier._step.graph.experimental_get_tracing_count() == 1
    assert isinstance(copier.checkpoint, tf.train.Checkpoint)
    assert [path[-6:] for path in copier.checkpoint_manager.checkpoints] == [
        "ckpt-3",
        "ckpt-4",
        "ckpt-5",
    ]


def test_the_history_is_what_the_csv_holds(copier):
    with (copier._parts.checkpoints.folder.path / "history.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["epoch"], row["step"]) for row in rows] == [
        (str(n), str(n * 100)) for n in range(1, 6)
    ]
    assert rows == [
        {k: "" if v is None else str(v) for k, v in row.items()} for row in copier.history
    ]


@pytest.mark.parametrize("max_length", [0, 3, 20])
def test_predict_equals_uncached_decoding_one_by_one(copier, max_length):
    source, target = DATA[0]
    prefix = np.hstack([target[:, :1], target[:, 2:3]]).astype("int64")
    ids = copier.predict(source, prefix, False, max_length, END)
    expected = [
        naive_greedy(copier.model, *row, max_length) for row in zip(source, prefix, strict=True)
    ]
    assert ids.dtype == tf.int64
    assert np.array_equal(ids, toys.pad(expected))


def test_an_untrained_trainer_predicts_with_the_latest_save(copier, tmp_path):
    folder = copier._parts.checkpoints.folder.path
    before = toys.contents(folder)
    assert (
        share_right(toys.trainer(folder, net=toys.model(d_model=32, seed=7)), reverse=False) >= 0.95
    )
    assert toys.contents(folder) == before
    with pytest.warns(UserWarning, match="no checkpoint"):
        toys.trainer(tmp_path).predict([[3, 4]], [[START]], False, 2, END)


def test_predict_never_replaces_newer_weights(copier):
    trainer = toys.trainer(copier._parts.checkpoints.folder.path, net=toys.model(d_model=32))
    trainer.train_step(*DATA[0])
    before = toys.flat(trainer.model)
    trainer.predict([[3, 4]], [[START]], False, 2, END)
    assert np.array_equal(toys.flat(trainer.model), before)


@pytest.mark.parametrize("in_graph", [False, True])
def test_train_step_is_one_tape_update_with_metrics_weighted_by_tokens(tmp_path, in_graph):
    trainer, twin, seen = toys.trainer(tmp_path), toys.model(), []
    step = tf.function(trainer.train_step, [tf.TensorSpec([None, None], tf.int32)] * 2)
    for source, target in [*toys.batches(1, rows=7), *toys.batches(1, rows=1, seed=1)]:
        (step if in_graph else trainer.train_step)(source, target)
        with tf.GradientTape() as tape:
            logits = twin(source, target[:, :-1])
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(target[:, 1:], logits)[
                target[:, 1:] > 0
            ]
            loss = tf.reduce_mean(each)
        for weight, gradient in zip(twin.weights, tape.gradient(loss, twin.weights), strict=True):
            weight.assign_sub(0.1 * tf.convert_to_tensor(gradient))
        seen += zip(
            each.numpy(), (np.argmax(logits, -1) == target[:, 1:])[target[:, 1:] > 0], strict=True
        )
    np.testing.assert_allclose(toys.flat(trainer.model), toys.flat(twin), atol=1e-5)
    metrics = trainer.train_loss.result(), trainer.train_accuracy.result()
    np.testing.assert_allclose(metrics, np.mean(seen, 0), atol=1e-5)


def test_a_plain_keras_model_trains_from_a_dataset_and_predicts(tmp_path):
    source, target = (side.astype("int64") for side in toys.batches(1, 40)[0])
    dataset = tf.data.Dataset.from_tensor_slices((source, target)).batch(16)
    trainer = toys.trainer(tmp_path, 8, toys.plain(), keras.optimizers.Adam(0.05))
    history = trainer.fit(dataset, dataset)
    assert history[-1]["valid_loss"] < 0.9 * history[0]["valid_loss"]
    assert history[-1]["learning_rate"] == pytest.approx(0.05)

    def call(x, y):
        return trainer.model.call(x, y, False, *generate_mask(x, y))

    expected = [naive_greedy(call, row, [START], 6) for row in source[:5]]
    assert np.array_equal(
        trainer.predict(source[:5], target[:5, :1], False, 6, END), toys.pad(expected)
    )


def test_fit_uses_a_subclasss_overrides(tmp_path):
    class Mine(Trainer):
        steps = 0

        def loss_function(self, real, pred):
            return 0 * super().loss_function(real, pred) + 7

        def cal_acc(self, real, pred):
            return tf.constant(0.25)

        def train_step(self, inp, tar):
            self.steps += 1
            super().train_step(inp, tar)

    trainer = Mine(toys.model(), keras.optimizers.SGD(0.1), 2, tmp_path)
    row = trainer.fit(DATA)[-1]
    assert (trainer.steps, row["step"], row["train_loss"], row["train_accuracy"]) == (6, 6, 7, 0.25)
    assert np.array_equal(toys.flat(trainer.model), toys.flat(toys.model()))


def test_epochs_is_a_total(tmp_path, capsys):
    def trainer(epochs, **options):
        return toys.trainer(tmp_path, epochs, toys.plain(), quiet=False, **options)

    first = trainer(2).fit(DATA)
    with pytest.warns(UserWarning, match="raise the budget .*another folder, or overwrite=True"):
        assert trainer(2).fit(DATA) == first
    assert "Restored ckpt-2" in capsys.readouterr().err
    longer = trainer(3)
    assert longer.fit(DATA)[:2] == first
    longer.epochs = 4
    assert [row["step"] for row in longer.fit(DATA)] == [3, 6, 9, 12]
    assert len(trainer(1, overwrite=True).fit(DATA)) == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "empty"),
        (list(zip(*DATA[0], strict=True)), "not batched"),
        ([(np.array([["a"]]), np.array([["b", "c"]]))], "strings"),
        ([(DATA[0][0] + 50, DATA[0][1])], "outside the model's vocabulary of 12"),
        ([(DATA[0][0] * 1.0, DATA[0][1])], "integer ids"),
        ([DATA[0][0]], "not a pair"),
        (tf.data.Dataset.from_tensors(DATA[0]).repeat(), "repeats for ever"),
    ],
)
def test_bad_data_is_refused_before_anything_is_written(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        toys.trainer(tmp_path / "run").fit(data)
    assert not (tmp_path / "run").exists()


def test_a_spent_generator_and_a_foreign_models_wrong_id_are_errors(tmp_path):
    with pytest.raises(InputError, match="used up after one epoch"):
        toys.trainer(tmp_path / "a", 2, toys.plain()).fit(iter(DATA))
    with pytest.raises(InputError, match="outside the model's vocabulary"):
        toys.trainer(tmp_path / "b", 1, toys.plain()).fit([DATA[0], (DATA[0][0] + 50, DATA[0][1])])


def test_a_mistyped_option_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'patience'"):
        toys.trainer(tmp_path, patiense=3)


def test_check_gradients_passes_our_model_and_names_a_wrong_variable():
    @tf.custom_gradient
    def doubled_gradient(x):
        return tf.identity(x), lambda upstream: 2 * upstream

    class Wrong(toys.Plain):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.gain = self.add_weight(name="gain", shape=(), initializer="ones")

        def call(self, x, y, learning, own, ahead, across):
            gain = doubled_gradient(tf.convert_to_tensor(self.gain))
            return gain * super().call(x, y, learning, own, ahead, across)

    errors = check_gradients(toys.model(), DATA[0])
    assert errors["decoder.0.feed_forward_norm.scale"] < 1e-4
    with pytest.raises(AssertionError, match=r"for \S*gain \(off by 50.0%\)\.$"):
        check_gradients(Wrong(), DATA[0])


def test_fit_takes_a_pipeline_over_a_tensorflow_dataset(tmp_path):
    def ids(text):
        return tf.concat([[START], tf.strings.unicode_decode(text, "UTF-8") % 9 + 3, [END]], 0)

    with tfds.testing.mock_data(num_examples=12):
        builder = tfds.builder("ted_hrlr_translate/pt_to_en", data_dir=tmp_path / "tfds")
        text = builder.as_dataset(split="train", as_supervised=True)
    trainer = toys.trainer(tmp_path / "run", 2, toys.plain())
    with pytest.raises(InputError, match="holds strings"):
        trainer.fit(text.batch(4))
    history = trainer.fit(text.map(lambda pt, en: (ids(pt), ids(en))).padded_batch(4))
    assert [row["step"] for row in history] == [3, 6]
    assert history[1]["train_loss"] < history[0]["train_loss"]


def test_held_out_batches_of_padding_count_for_nothing_and_alone_are_refused(copier):
    padding = DATA[0][0], np.zeros_like(DATA[0][1])
    assert copier.evaluate([padding, *DATA])["loss"] == copier.evaluate(DATA)["loss"]
    with pytest.raises(InputError, match="only padding"):
        copier.evaluate([padding])
