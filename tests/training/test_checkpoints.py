"""A run is never lost."""

import errno
import os
import resource
import shutil
import signal

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer import InputError, train
from transformer.storage.run_folder import RunFolder

DATA = toys.batches(4)
TIMES = {"seconds", "tokens_per_second"}


def trainer(folder, epochs=3, **options):
    return toys.trainer(folder, epochs, toys.plain(dropout=0.3), "adam", average=True, **options)


def outcome(trainer):
    history = trainer.fit(DATA, DATA)
    return toys.flat(trainer.model), [
        {k: v for k, v in row.items() if k not in TIMES} for row in history
    ]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, outcome(trainer(folder))


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved")


@pytest.mark.parametrize("step", [1, 4, 7, 12])
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path, finished, step):
    with pytest.raises(toys.Crash):
        outcome(trainer(tmp_path, save_every_steps=3, callbacks=[toys.At(step)]))
    np.testing.assert_equal(outcome(trainer(tmp_path)), finished[1])


def press_ctrl_c(trainer):
    os.kill(os.getpid(), signal.SIGINT)


def raise_interrupt(trainer):
    raise KeyboardInterrupt


@pytest.mark.parametrize("interrupt", [press_ctrl_c, raise_interrupt])
@pytest.mark.parametrize("step", [6, 8])
def test_an_interrupt_saves_its_step_and_says_how_to_go_on(
    tmp_path, finished, capsys, interrupt, step
):
    with pytest.raises(KeyboardInterrupt):
        outcome(trainer(tmp_path, quiet=False, callbacks=[toys.At(step, interrupt)]))
    assert "Run the same again to resume" in capsys.readouterr().err
    np.testing.assert_equal(outcome(trainer(tmp_path, quiet=False)), finished[1])
    assert f": step {step}," in capsys.readouterr().err
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_saves_come_by_time(tmp_path):
    timed = trainer(tmp_path, 1, save_every_minutes=1e-9)
    timed.fit(DATA)
    assert timed.checkpoint_manager.latest_checkpoint.endswith("ckpt-4")


def flip_bytes(path):
    content = path.read_bytes()
    path.write_bytes(bytes(byte ^ 1 for byte in content[:64]) + content[64:])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("ckpt-3.data-00000-of-00001", flip_bytes),
        ("ckpt-3.data-00000-of-00001", lambda path: path.write_bytes(path.read_bytes()[:99])),
        ("ckpt-3.index", lambda path: path.write_bytes(b"")),
        ("ckpt-3.index", os.remove),
        ("checkpoint", lambda path: path.write_bytes(b"\xff\x00rubbish")),
        ("checkpoint", lambda path: path.write_bytes(b"")),
        ("checkpoint", os.remove),
    ],
)
def test_a_damaged_save_or_index_costs_at_most_one_save_and_says_so(folder, finished, name, damage):
    damage(folder / name)
    resumed = trainer(folder)
    with pytest.warns(UserWarning, match="damaged|already finished") as caught:
        np.testing.assert_equal(outcome(resumed), finished[1])
    assert "damaged" in str(caught[0].message)
    assert len(resumed.checkpoint_manager.checkpoints) == 3


def test_a_run_whose_saves_are_all_gone_never_starts_afresh(folder):
    for path in folder.glob("ckpt-*.data*"):
        path.unlink()
    before = toys.contents(folder)
    with (
        pytest.warns(UserWarning, match="damaged"),
        pytest.raises(InputError, match="no checkpoint that can be read"),
    ):
        outcome(trainer(folder))
    assert toys.contents(folder) == before


def test_a_full_disk_stops_the_run_and_spares_the_saves(tmp_path, finished):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = toys.At(6, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1])))
    try:
        with pytest.raises(InputError, match=r"(?s)Cannot save.*earlier checkpoints are safe"):
            outcome(trainer(tmp_path, callbacks=[fill]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_equal(outcome(trainer(tmp_path)), finished[1])
    assert not [path for path in tmp_path.iterdir() if "temp" in path.name]


def test_a_save_of_another_model_or_optimizer_is_an_error(folder):
    with pytest.raises(InputError, match=r"The model in .* does not match"):
        toys.trainer(folder, 9).fit(DATA)
    with pytest.raises(InputError, match=r"The optimizer in .* does not match"):
        toys.trainer(folder, 9, toys.plain()).fit(DATA)


def test_the_rate_resumes_unless_the_caller_gives_a_new_one(tmp_path):
    def last_rate(epochs, rate, **options):
        resumed = toys.trainer(
            tmp_path, epochs, toys.plain(), keras.optimizers.SGD(rate), **options
        )
        return resumed.fit(DATA)[-1]["learning_rate"]

    last_rate(1, 0.5, callbacks=[toys.At(2, lambda t: t.optimizer.learning_rate.assign(0.25))])
    assert (last_rate(2, 0.5), last_rate(3, 0.125)) == (0.25, 0.125)


def test_the_checkpoint_restores_by_tensorflows_own_means(tmp_path):
    first, second = toys.trainer(tmp_path), toys.trainer(tmp_path, net=toys.model(seed=5))
    first.train_step(*DATA[0])
    second.checkpoint.restore(first.checkpoint_manager.save()).expect_partial()
    assert np.array_equal(toys.flat(first.model), toys.flat(second.model))


def test_a_folder_that_tensorflow_would_read_as_a_pattern_is_refused(tmp_path):
    with pytest.raises(InputError, match="as a pattern"):
        trainer(tmp_path / "run [v2]")


def test_a_second_training_in_a_folder_is_refused(folder):
    with RunFolder(folder).training(), pytest.raises(InputError, match="Another training"):
        outcome(trainer(folder, 9))


def test_a_folder_without_file_locks_still_trains(tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    monkeypatch.setattr("portalocker.portalocker.LOCKER", unsupported)
    with pytest.warns(UserWarning, match="no file locks"):
        assert len(trainer(tmp_path, 1).fit(DATA)) == 1


def test_overwrite_deletes_only_our_files(folder):
    for name in ("notes.txt", "ckpt-best.h5"):
        (folder / name).write_text("mine")
    trainer(folder, 1, overwrite=True).fit(DATA)
    assert {path.name for path in folder.glob("*[tx5]") if path.is_file()} >= {
        "notes.txt",
        "ckpt-best.h5",
    }
    assert [path.name for path in folder.glob("*.index")] == ["ckpt-1.index"]


class Fragile(toys.Plain):
    """Its logits are NaN for a batch that starts with id 1."""

    def call(self, x, y, learning, own, ahead, across):
        poison = tf.where(x[0, 0] == 1, np.nan, 1.0)
        return poison * super().call(x, y, learning, own, ahead, across)


POISON = np.ones_like(DATA[0][0]), DATA[0][1]


def test_a_non_finite_step_is_skipped_and_counted(tmp_path):
    clean = toys.trainer(tmp_path / "a", 1, toys.plain(Fragile), keras.optimizers.Adam(0.1))
    expected = clean.fit(DATA)[0]
    hit = toys.trainer(tmp_path / "b", 1, toys.plain(Fragile), keras.optimizers.Adam(0.1))
    row = hit.fit([*DATA[:2], POISON, *DATA[2:]])[0]
    assert (row["skipped_steps"], row["step"], row["train_loss"]) == (1, 5, expected["train_loss"])
    assert np.array_equal(toys.flat(hit.model), toys.flat(clean.model))


def test_several_in_a_row_stop_the_run_and_such_weights_are_never_saved(tmp_path):
    with pytest.raises(InputError, match=r"5 steps in a row.*Lower --learning-rate"):
        toys.trainer(tmp_path, 1, Fragile()).fit([POISON] * 9)
    ruin = toys.At(4, lambda t: t.model.project.bias.assign(np.full(toys.VOCAB, np.inf)))
    with pytest.raises(InputError, match="no longer finite"):
        toys.trainer(tmp_path, 1, Fragile(), callbacks=[ruin]).fit(DATA)
    assert not list(tmp_path.glob("ckpt-*"))


def test_a_rate_set_between_two_fits_is_used_and_a_scheduled_peak_is_given_back(tmp_path):
    own = toys.trainer(tmp_path / "a", 1, toys.plain(), keras.optimizers.SGD(0.5))
    own.fit(DATA)
    own.optimizer.learning_rate, own.epochs = 0.25, 2
    assert own.fit(DATA)[-1]["learning_rate"] == 0.25
    cooled = toys.trainer(
        tmp_path / "b", 2, toys.plain(), keras.optimizers.SGD(0.5), schedule="linear"
    )
    assert cooled.fit(DATA)[-1]["learning_rate"] < 0.1
    assert float(cooled.optimizer.learning_rate) == 0.5


def test_a_resume_may_measure_more_than_the_run_did(folder):
    history = trainer(folder, 4, end_token=toys.END).fit(DATA, DATA)
    assert [row["valid_f1"] is None for row in history] == [True, True, True, False]
    assert "valid_f1" in (folder / "validation.csv").read_text()


def test_a_keras_callback_is_refused_before_anything_is_overwritten(folder, copy):
    options = {"overwrite": True, "callbacks": [keras.callbacks.EarlyStopping("val_lose")]}
    before = toys.contents(folder), toys.contents(copy)
    with pytest.raises(InputError, match="EarlyStopping cannot work"):
        trainer(folder, **options).fit(DATA)
    with pytest.raises(InputError, match="EarlyStopping cannot work"):
        train(toys.pairs(), checkpoint_folder=copy, **toys.SMALL, **options)
    assert (toys.contents(folder), toys.contents(copy)) == before


def test_overwrite_spares_a_tokenizer_beside_the_run_and_refuses_anothers_saves(folder, tmp_path):
    (folder / "tokenizer.model").write_text("mine")
    trainer(folder, 1, overwrite=True).fit(DATA)
    assert (folder / "tokenizer.model").read_text() == "mine"
    tf.train.Checkpoint(x=tf.Variable(1)).save(str(tmp_path / "theirs" / "ckpt"))
    before = toys.contents(tmp_path / "theirs")
    with pytest.raises(InputError, match="belongs to no run of ours"):
        trainer(tmp_path / "theirs", overwrite=True).fit(DATA)
    assert toys.contents(tmp_path / "theirs") == before


def test_a_callback_that_prints_into_a_closed_pipe_stops_nothing(tmp_path, finished):
    def print_in_vain(trainer):
        raise BrokenPipeError

    np.testing.assert_equal(
        outcome(trainer(tmp_path, callbacks=[toys.At(6, print_in_vain)])), finished[1]
    )


@pytest.mark.filterwarnings("ignore:.*already finished")
@pytest.mark.parametrize(
    ("epochs", "rebuilt"), [(3, "ckpt-1 "), (5, "ckpt-3 .*step 4, are in no checkpoint")]
)
def test_lost_weights_are_rebuilt_from_the_best_save_that_is_left(tmp_path, epochs, rebuilt):
    class Worsens(toys.Callback):
        def on_step(self, trainer):
            trainer.model.project.bias.assign_add(np.eye(toys.VOCAB)[0] * 2)

        def on_epoch_end(self, trainer, row):
            biases.append(trainer.model.project.bias.numpy())

    def fit():
        toys.trainer(tmp_path, epochs, toys.plain(), callbacks=[Worsens()]).fit(DATA, DATA)
        return RunFolder(tmp_path).read_weights()

    biases = []
    assert fit().about["epoch"] == 1
    (tmp_path / "model.safetensors").unlink()
    with pytest.warns(UserWarning, match=f"rebuilt from {rebuilt}"):
        weights = fit()
    assert np.array_equal(weights["2.bias"], biases[epochs - 3])
    assert weights.about["epoch"] == fit().about["epoch"] == epochs - 2
