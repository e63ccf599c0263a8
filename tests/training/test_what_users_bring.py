"""Data, models and callbacks as Keras users have them."""

import csv
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer import InputError, Transformer
from transformer.layers.keras_model import in_order
from transformer.storage.run_folder import RunFolder

DATA = toys.batches(3)


def in_front(ids):
    return keras.utils.pad_sequences([row[row > 0] for row in ids], maxlen=ids.shape[1])


def shifted(batches):
    return [((source, target[:, :-1]), target[:, 1:]) for source, target in batches]


@pytest.mark.parametrize(
    "keys",
    [
        ("encode_input", "decode_input"),
        ("ids", "tgtids"),
        ("x", "ytarget"),
        ("srcids", "y"),
        ("sentence", "decoderInputs"),
        ("enc_in", "start"),
    ],
)
def test_a_name_tells_the_side_in_either_order(keys):
    assert in_order(dict.fromkeys(keys)) == in_order(dict.fromkeys(keys[::-1])) == list(keys)


@pytest.mark.parametrize(
    "keys", [("english", "french"), ("guitar", "notes"), ("decade", "sentence")]
)
def test_keys_that_do_not_tell_are_taken_in_order_and_named(keys):
    with pytest.warns(UserWarning, match=f"'{keys[0]}' is taken as the source"):
        assert in_order(dict.fromkeys(keys)) == list(keys)


def test_padding_in_front_trains_and_predicts_our_model_as_padding_behind(tmp_path):
    front = [(in_front(source), in_front(target)) for source, target in DATA]
    apart = [
        ((in_front(source), in_front(np.where(t == toys.END, 0, t))), in_front(t * (t != 1)))
        for source, t in DATA
    ]
    trainers = []
    for name, data in enumerate([DATA, front, shifted(front), apart]):
        trainers.append(trainer := toys.trainer(tmp_path / str(name)))
        trainer.fit(data)
        np.testing.assert_allclose(
            toys.flat(trainer.model), toys.flat(trainers[0].model), atol=1e-6
        )
    source, start = DATA[0][0], DATA[0][1][:, :1]
    ids = [trainer.predict(x, start, False, 4, toys.END) for x in (source, in_front(source))]
    assert np.array_equal(*ids)
    target = DATA[0][1]
    logits = trainer.model([in_front(source), in_front(target)]).numpy()[in_front(target) > 0]
    np.testing.assert_allclose(logits, trainer.model(source, target)[target > 0], atol=1e-5)


def test_a_users_model_refuses_targets_that_are_padded_in_front(tmp_path):
    data = [(source, in_front(target)) for source, target in DATA]
    with pytest.raises(InputError, match='padding="post"'):
        toys.trainer(tmp_path, net=toys.plain()).fit(data)


class Attending(keras.Model):
    def __init__(self, inverts):
        super().__init__()
        self.inverts, self.embed = inverts, keras.layers.Embedding(toys.VOCAB, 8)
        self.attend = keras.layers.MultiHeadAttention(2, 4)
        self.project = keras.layers.Dense(toys.VOCAB)

    def call(self, source, target, training, own, ahead, across):
        x, mask = self.embed(target), 1 - ahead if self.inverts else ahead
        return self.project(x + self.attend(x, x, attention_mask=mask[:, 0] > 0))


def test_a_model_that_reads_the_future_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"reads the future.*polarity"):
        toys.trainer(tmp_path, net=Attending(inverts=False)).fit(DATA)
    assert not list(tmp_path.iterdir())
    assert toys.trainer(tmp_path, net=Attending(inverts=True)).fit(DATA)


def test_rounding_that_depends_on_the_row_is_not_taken_for_reading_the_future(tmp_path):
    class RoundsLaterRowsDifferently(Attending):
        def call(self, source, target, training, own, ahead, across):
            logits = super().call(source, target, training, own, ahead, across)
            is_late = tf.range(tf.shape(logits)[0]) >= 2
            return logits * tf.where(is_late, 1.001, 1.0)[:, None, None]

    assert toys.trainer(tmp_path, net=RoundsLaterRowsDifferently(inverts=True)).fit(DATA)


class Keyed(keras.Model):
    """It looks its target up first, and has a table of 7 positions."""

    def __init__(self):
        super().__init__()
        self.embed, self.places = (keras.layers.Embedding(n, 8) for n in (toys.VOCAB, 7))
        self.project = keras.layers.Dense(toys.VOCAB)

    def call(self, inputs):
        target, source = (
            self.embed(ids) + self.places(tf.range(tf.shape(ids)[1]))
            for ids in (inputs["french"], inputs["english"])
        )
        return self.project(target + source[:, :1])


def test_a_model_of_dictionaries_is_restored_and_decodes_as_far_as_it_has_positions(tmp_path):
    data = [({"english": x[0], "french": x[1]}, y) for x, y in shifted(DATA)]
    first = toys.trainer(tmp_path, net=Keyed(), end_token=toys.END)
    first.fit(data, data)
    second, inputs = toys.trainer(tmp_path, net=Keyed()), ([[3, 4, 2]], [[1]], False, 50, 99)
    assert second.predict(*inputs).shape == (1, 8)
    assert np.array_equal(first.predict(*inputs), second.predict(*inputs))
    with pytest.raises(InputError, match="source has a length of 9, and the model takes at most 7"):
        second.predict([[3] * 9], *inputs[1:])


def test_a_declared_length_stops_decoding_and_is_named(tmp_path):
    inputs = [keras.Input((6,), dtype="int32") for _ in range(2)]
    source, target = (keras.layers.Embedding(toys.VOCAB, 8)(x) for x in inputs)
    net = keras.Model(inputs, keras.layers.Dense(toys.VOCAB)(source + target))
    trainer = toys.trainer(tmp_path, net=net)
    with pytest.raises(InputError, match="the model takes at most 6"):
        trainer.fit(toys.batches(1, longest=12))
    trainer.fit(DATA)
    assert trainer.predict([[3, 2]], [[1]], False, 50, 99).shape == (1, 7)


def test_weights_that_were_loaded_are_not_replaced_by_the_latest(tmp_path):
    wrong = [(source, np.where(target > 1, 3, target)) for source, target in DATA]
    trainer = toys.trainer(tmp_path, 3, optimizer=keras.optimizers.SGD(1.0))
    trainer.fit(wrong, DATA)
    best = Transformer.load(tmp_path)
    before = toys.flat(best)
    assert not np.array_equal(before, toys.flat(trainer.model))
    toys.trainer(tmp_path, net=best).predict([[3, 2]], [[1]], False, 2, toys.END)
    assert np.array_equal(toys.flat(best), before)


def test_a_pydataset_hears_of_the_end_of_each_epoch(tmp_path):
    class Shuffling(keras.utils.PyDataset):
        ends = 0

        def __len__(self):
            return len(DATA)

        def __getitem__(self, index):
            return shifted(DATA)[index]

        def on_epoch_end(self):
            self.ends += 1

    assert toys.trainer(tmp_path, 3).fit(data := Shuffling())[-1]["step"] == 9
    assert data.ends == 3


@pytest.mark.slow
def test_ragged_and_empty_batches_work_and_the_model_exports(tmp_path):
    net, ((source, given), wanted) = toys.model(), shifted(DATA)[0]
    given = np.where(wanted > 0, given, 0)
    net.compile("adam")
    expected = net.evaluate((source, given), wanted, verbose=0)
    ragged = [tf.RaggedTensor.from_tensor(x, padding=0) for x in (source, given, wanted)]
    data = tf.data.Dataset.from_tensors((tuple(ragged[:2]), ragged[2]))
    assert net.fit(data, verbose=0).history["loss"] == pytest.approx([expected], rel=1e-5)

    net.export(str(tmp_path / "exported"), verbose=False)
    exported = tf.saved_model.load(str(tmp_path / "exported"))
    served = exported.serve([source[:2], given[:2, :3]])
    np.testing.assert_allclose(served, net(source[:2], given[:2, :3]), atol=1e-5)

    empty = source[:, :0], DATA[0][1]
    assert np.isfinite(net(*empty)).all()
    assert np.isfinite(toys.trainer(tmp_path / "run").fit([empty])[0]["train_loss"])


def run_with_keras_callbacks(folder, *more):
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2),
        keras.callbacks.EarlyStopping(min_delta=99, patience=3),
        keras.callbacks.CSVLogger(folder.with_suffix(".csv")),
    ]
    trainer = toys.trainer(folder, 10, callbacks=[*callbacks, *more])
    trainer.fit(DATA, DATA)
    with folder.with_suffix(".csv").open() as file:
        logged = [(row["epoch"], row["learning_rate"]) for row in csv.DictReader(file)]
    return logged, toys.flat(trainer.model).tolist()


@pytest.mark.slow
def test_kerass_callbacks_go_on_after_ctrl_c_as_in_an_unbroken_run(tmp_path):
    unbroken = run_with_keras_callbacks(tmp_path / "a")
    assert len(unbroken[0]) == 4
    for step in 4, 9:  # within an epoch, and at the end of one
        ctrl_c = toys.At(step, lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            run_with_keras_callbacks(tmp_path / "b", ctrl_c)
    assert run_with_keras_callbacks(tmp_path / "b") == unbroken
    with pytest.warns(UserWarning, match="already finished: EarlyStopping asked to"):
        assert run_with_keras_callbacks(tmp_path / "b") == unbroken


def test_a_large_model_keeps_three_checkpoints_however_its_folder_is_given(tmp_path, monkeypatch):
    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    toys.trainer(RunFolder(tmp_path), 5).fit(DATA)
    trainer = toys.trainer(RunFolder(tmp_path), 2, save_every_steps=1, overwrite=True)
    assert len(trainer.fit(DATA)) == 2
    assert len(trainer.checkpoint_manager.checkpoints) == 3


def test_a_report_that_another_program_holds_does_not_end_training(tmp_path, monkeypatch):
    replace = type(tmp_path).replace

    def as_on_windows(draft, path):
        if path.name in ("history.csv", "curves.png"):
            raise PermissionError(13, "Access is denied")
        return replace(draft, path)

    monkeypatch.setattr(type(tmp_path), "replace", as_on_windows)
    with pytest.warns(UserWarning, match="not updated while another program holds it"):
        assert len(toys.trainer(tmp_path, 2).fit(DATA)) == 2
