import csv
import math

import keras
import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from tests import toys
from transformer import Callback, InputError
from transformer.config.options import OPTIMIZERS, TrainerOptions
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import named_weights
from transformer.training import loop, schedule, validation
from transformer.training.reports.progress import verdict

DATA, VALID = toys.batches(4), toys.batches(2, seed=1)


def fit(folder, epochs=1, data=DATA, valid=None, optimizer=None, net=None, **options):
    """A trainer after `fit`. The plain model is the quicker to trace."""
    trainer = toys.trainer(folder, epochs, net or toys.plain(), optimizer, **options)
    trainer.fit(data, valid)
    return trainer


def change(folder, **options):
    """What one update does to the weights of the plain model."""
    trainer = toys.trainer(
        folder, 1, toys.plain(), options.pop("optimizer", keras.optimizers.SGD(1.0)), **options
    )
    trainer._build_step(DATA[0])
    before = toys.flat(trainer.model)
    trainer.train_step(*DATA[0])
    return toys.flat(trainer.model) - before


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def stored_weights(folder):
    return safetensors.numpy.load_file(folder / "model.safetensors")


def test_evaluate_equals_numpys_figures(tmp_path):
    trainer = fit(tmp_path, net=toys.model(), top_k=(1, 3))
    log_probs = [
        toys.log_softmax(trainer.model(s, t[:, :-1]).numpy())[t[:, 1:] > 0] for s, t in VALID
    ]
    log_probs, labels = np.vstack(log_probs), np.hstack([t[:, 1:][t[:, 1:] > 0] for _, t in VALID])
    right = log_probs[np.arange(len(labels)), labels]
    above = (log_probs > right[:, None]).sum(1)
    scores = trainer.evaluate(VALID)
    assert scores.pop("seconds_per_sentence") > 0
    assert scores == pytest.approx(
        {
            "loss": -right.mean(),
            "perplexity": math.exp(-right.mean()),
            "accuracy": np.mean(above == 0),
            "top_1_accuracy": np.mean(above == 0),
            "top_3_accuracy": np.mean(above < 3),
        },
        rel=1e-5,
    )


def test_text_metrics_come_from_greedy_decoding(tmp_path):
    class Echo(toys.Plain):
        def call(self, x, y, learning, own, ahead, across):
            copied = tf.pad(x, [[0, 0], [0, tf.shape(y)[1]]])[:, : tf.shape(y)[1]]
            return tf.one_hot(copied, toys.VOCAB) + 0 * self.project(self.embed(y))

    data = [
        (
            np.array([[3, 4, 5, 6, 2], [3, 4, 2, 0, 0]]),
            np.array([[1, 3, 4, 5, 6, 2], [1, 3, 7, 8, 2, 0]]),
        )
    ]
    row = fit(
        tmp_path,
        1,
        data,
        data,
        net=Echo(),
        end_token=2,
        detokenize=lambda ids: " ".join(map(str, ids)),
    ).history[0]
    names = "exact_match", "precision", "recall", "f1"
    assert [row[f"valid_{name}"] for name in names] == pytest.approx([1 / 2, 5 / 6, 5 / 7, 10 / 13])
    assert row["valid_bleu"] == pytest.approx(100 * math.exp(1 - 7 / 6) * (5 / 6 * 3 / 4) ** 0.25)


def test_a_run_is_reported_in_files_to_callbacks_and_not_at_all_when_quiet(tmp_path, capfd):
    events = []

    class Recorder(Callback):
        def on_validation(self, trainer, scores):
            events.append(scores["step"])

        def on_train_end(self, trainer):
            events.append("end")

    trainer = fit(
        tmp_path, 3, valid=VALID, valid_every_steps=5, valid_every_epochs=2, callbacks=[Recorder()]
    )
    assert events == [5, 8, 10, 12, "end"]
    assert [row["step"] for row in table(tmp_path / "validation.csv")] == ["5", "8", "10", "12"]
    assert [row["valid_loss"] is None for row in trainer.history] == [True, False, False]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    (log,) = (tmp_path / "tensorboard").iterdir()
    logged = tf.compat.v1.train.summary_iterator(str(log))
    assert [e.step for e in logged for v in e.summary.value if v.tag == "valid_loss"] == [
        5,
        8,
        10,
        12,
    ]
    assert capfd.readouterr() == ("", "")


def test_the_logging_interval_can_be_set_and_the_last_lines_say_why(tmp_path, capsys):
    trainer = fit(tmp_path, 9, max_steps=7, log_every_steps=3, quiet=False)
    lines = capsys.readouterr().err
    assert [n for n in range(9) if f", step {n}: loss" in lines] == [3, 6]
    assert "it reached 7 steps" in lines
    assert [(row["epoch"], row["step"]) for row in trainer.history] == [(1, 4), (2, 7)]


def test_a_target_patience_or_a_callback_stops_the_run(tmp_path):
    reached = fit(
        tmp_path / "a", 50, valid=DATA, optimizer=keras.optimizers.Adam(0.05), stop_at=2.0
    )
    assert [row["valid_loss"] <= 2 for row in reached.history[-2:]] == [False, True]
    assert len(fit(tmp_path / "b", 50, valid=VALID, patience=2, min_delta=5.0).history) == 3
    assert fit(tmp_path / "c", 50, callbacks=[toys.At(6, lambda t: t.stop())]).step == 6


def test_a_time_budget_sizes_the_schedule_and_counts_across_resumes(tmp_path, monkeypatch):
    class Clock(Callback):
        """A second to a step."""

        now = 0.0

        def monotonic(self):
            return self.now

        def on_step(self, trainer):
            self.now += 1
            rates.append(float(trainer.optimizer.learning_rate))

    rates, clock = [], Clock()
    monkeypatch.setattr(loop, "time", clock)
    options = {"optimizer": "sgd", "max_minutes": 1 / 3, "warmup_steps": 0, "learning_rate": 0.14}
    fit(tmp_path, None, callbacks=[clock, toys.At(9, lambda t: t.stop())], **options)
    fit(tmp_path, None, callbacks=[clock], **options)
    assert rates == pytest.approx([0.14] * 6 + [n / 100 for n in range(14, 0, -1)], abs=1e-6)


def test_without_a_budget_a_stalled_run_cools_down_and_ends(tmp_path):
    history = fit(
        tmp_path, None, valid=VALID, optimizer="sgd", warmup_steps=0, min_delta=5.0
    ).history
    assert history[-1]["step"] == 25  # five validations of four steps, and a quarter more
    assert [row["learning_rate"] for row in history[-3:]] == pytest.approx([0.1, 0.04, 0.02])


@pytest.mark.parametrize(
    ("settings", "step", "progress", "expected"),
    [
        ({}, 99, 0.01, 0.5),
        ({}, 4, 0.05, 0.5),  # a short run warms up over its first tenth
        ({}, 999, 0.65, 0.5),
        ({"schedule": "inverse_sqrt", "warmup_steps": 100}, 399, 0.9, 0.5),
        ({"schedule": "step", "decay_every": 300}, 650, 0.9, 0.25),
        ({"schedule": "step", "decay_every": 10, "min_learning_rate": 0.1}, 650, 0.9, 0.1),
        ({"schedule": "constant"}, 0, 0.0, 1.0),
    ],
)
def test_schedules(settings, step, progress, expected):
    assert schedule.learning_rate(
        TrainerOptions(**settings), 1.0, step, progress, progress
    ) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("losses", "words"),
    [
        ([3, 2.5, 2.2], "still improving"),
        ([3, 2, 2.4], "overfitting"),
        ([3, 0.177, 0.18, 0.182], "levelled off"),
    ],
)
def test_the_verdict_follows_the_validation_loss(losses, words):
    assert words in verdict([{"valid_loss": loss} for loss in losses])


def test_the_best_weights_outlive_the_last_three_saves_and_score_the_test_set(tmp_path):
    def spoil(trainer):
        trainer.model.project.bias.assign(np.arange(toys.VOCAB) * 9.0)

    trainer = toys.trainer(tmp_path, 6, toys.plain(), callbacks=[toys.At(9, spoil)])
    history = trainer.fit(DATA, VALID, test_data=VALID)
    best = min(history, key=lambda row: row["valid_loss"])
    assert best["epoch"] == 2
    assert history[-1]["test_loss"] == pytest.approx(best["valid_loss"])
    assert max(abs(array).max() for array in stored_weights(tmp_path).values()) < 5
    assert abs(toys.flat(trainer.model)).max() > 50


@pytest.mark.parametrize("trial_tokens", [40, 4000], ids=["on half the data", "on all of it"])
def test_the_average_is_kept_where_it_validates_better_and_training_is_unaffected(
    tmp_path, monkeypatch, trial_tokens
):
    monkeypatch.setattr(validation, "TRIAL_TOKENS", trial_tokens)

    def noisy(name, average):
        return fit(tmp_path / name, 2, DATA * 40, DATA, keras.optimizers.Adam(0.5), average=average)

    averaged, raw = noisy("a", True), noisy("b", False)
    assert averaged.history[-1]["averaged"] == 1
    assert averaged.history[-1]["valid_loss"] < raw.history[-1]["valid_loss"]
    assert np.array_equal(toys.flat(averaged.model), toys.flat(raw.model))
    loaded = toys.trainer(tmp_path / "c", 1, toys.plain(), init_from=tmp_path / "a").evaluate(DATA)
    assert loaded["loss"] == pytest.approx(min(row["valid_loss"] for row in averaged.history))


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_each_optimizer_learns(tmp_path, name):
    history = fit(tmp_path, 2, DATA * 5, optimizer=name).history
    assert history[1]["train_loss"] < history[0]["train_loss"]


def test_an_optimizers_own_settings_reach_it(tmp_path):
    trainer = toys.trainer(
        tmp_path, optimizer="sgd", optimizer_settings="momentum=0.5,nesterov=true"
    )
    assert (trainer.optimizer.momentum, trainer.optimizer.nesterov) == (0.5, True)
    with pytest.raises(InputError, match="beta_9"):
        toys.trainer(tmp_path, optimizer="adam", optimizer_settings={"beta_9": 1})


def test_muons_other_weights_follow_keras_adam(tmp_path):
    muon = change(tmp_path, optimizer="muon", weight_decay=0.0)
    adam = change(tmp_path, optimizer=keras.optimizers.Adam(0.005, 0.9, 0.98, 1e-9))
    kernel = np.s_[96:192]
    np.testing.assert_allclose(np.delete(muon, kernel), np.delete(adam, kernel), atol=1e-6)
    singular_values = np.linalg.svd(muon[kernel].reshape(8, 12), compute_uv=False)[:6]
    np.testing.assert_allclose(singular_values / (0.005 * 0.2 * 12**0.5), 1, atol=0.32)


def test_clipping_by_norm_and_by_value(tmp_path):
    free = change(tmp_path)
    np.testing.assert_allclose(
        change(tmp_path, clip_norm=0.01), free * 0.01 / np.linalg.norm(free), atol=1e-7
    )
    np.testing.assert_allclose(
        change(tmp_path, clip_value=0.001), free.clip(-0.001, 0.001), atol=1e-7
    )


def test_weight_decay_spares_biases_norms_and_what_is_frozen(tmp_path):
    start = {
        name: np.full(w.shape, 0.5, "float32") for name, w in named_weights(toys.model()).items()
    }
    model = toys.model()
    for name, weight in named_weights(model).items():
        weight.assign(start[name])
    options = {
        "weight_decay": 0.5,
        "loss_weights": {"loss": 0.0},
        "freeze": "encoder,embeddings,decoder.0.feed*",
    }
    fit(tmp_path, data=DATA[:1], net=model, **options)
    for name, weight in named_weights(model).items():
        decays = name.startswith("decoder") and name.endswith("kernel") and "feed" not in name
        assert np.array_equal(weight.numpy(), start[name] * np.float32(0.95 if decays else 1)), name
    with pytest.raises(InputError, match="'encodr' matches no weight"):
        fit(tmp_path, net=model, freeze="encodr")


def test_accumulation_equals_the_one_large_batch(tmp_path):
    models = [fit(tmp_path / str(n), net=toys.model(), micro_batches=n).model for n in (1, 4)]
    np.testing.assert_allclose(*map(toys.flat, models), atol=1e-5)


def test_a_regularizer_counts_once_and_is_reported_as_the_penalty(tmp_path):
    def run(name, strength, **options):
        net = toys.plain(regularizer=keras.regularizers.L2(strength))
        trainer = toys.trainer(tmp_path / name, 1, net, **options)
        trainer._build_step(DATA[0])
        return net.project.kernel.numpy(), trainer.fit(DATA[:1])[0], net.project.kernel.numpy()

    (start, free, without), (_, row, with_it) = run("a", 0.0), run("b", 0.5, micro_batches=4)
    assert row["penalty"] == pytest.approx(0.5 * (start**2).sum())
    assert row["train_loss"] == pytest.approx(free["train_loss"])
    np.testing.assert_allclose(with_it, without - 0.1 * start, atol=1e-6)


def test_each_output_of_a_dict_can_have_a_weighted_loss_and_a_metric(tmp_path):
    class TwoHeads(toys.Plain):
        def __init__(self):
            super().__init__()
            self.level = self.add_weight(name="level", shape=(), initializer="ones")

        def call(self, x, y, learning, own, ahead, across):
            logits = super().call(x, y, learning, own, ahead, across)
            return {"level": self.level * tf.ones(tf.shape(y)), "logits": logits}

    trainer = fit(
        tmp_path,
        data=DATA[:1],
        valid=VALID,
        net=TwoHeads(),
        losses={"level": lambda real, pred: (pred - 3) ** 2},
        loss_weights={"level": 0.5},
        metrics={"level/mean": lambda real, pred: pred},
    )
    row = trainer.history[0]
    assert (row["train_level"], row["train_level/mean"]) == (4, 1)
    assert row["train_total"] == pytest.approx(row["train_loss"] + 2)
    assert row["valid_level/mean"] == pytest.approx(1.2)  # 1 - 0.1 * 0.5 * 2 * (1 - 3)


def test_a_fine_tune_that_only_gets_worse_keeps_its_starting_weights(tmp_path):
    fit(tmp_path / "base", 5, valid=DATA, optimizer=keras.optimizers.Adam(0.05))
    before = toys.contents(tmp_path / "base")
    wrong = [(source, np.where(target > 0, 3, 0)) for source, target in DATA]
    with pytest.warns(UserWarning, match="never beat the starting weights"):
        fit(
            tmp_path / "tuned",
            3,
            wrong,
            DATA,
            keras.optimizers.SGD(1.0),
            init_from=tmp_path / "base",
        )
    np.testing.assert_equal(stored_weights(tmp_path / "tuned"), stored_weights(tmp_path / "base"))
    assert toys.contents(tmp_path / "base") == before


@pytest.mark.parametrize(("epochs", "steps"), [(None, [15, 20]), (99, [12, 20])])
def test_more_patience_continues_a_run_that_patience_ended(tmp_path, epochs, steps):
    options = {"valid": VALID, "optimizer": "sgd", "warmup_steps": 0, "min_delta": 5.0}
    assert [fit(tmp_path, epochs, patience=n, **options).step for n in (2, 4)] == steps


def test_a_perplexity_past_float32_is_reported_and_stops_nothing(tmp_path):
    net = toys.model()
    net.decoder_norm.scale.assign(net.decoder_norm.scale * 300)
    (row,) = toys.trainer(tmp_path, 1, net, keras.optimizers.SGD(0.0)).fit(*[toys.batches(1)] * 2)
    assert row["valid_perplexity"] > 1e39


def error_rate(real, pred):
    return tf.argmax(pred, -1, output_type=real.dtype) != real


def test_a_users_metric_is_watched_in_the_direction_that_they_give(tmp_path):
    options = {"metrics": {"error_rate": error_rate}, "monitor": "error_rate", "epochs": 4}
    data = toys.batches()
    with pytest.raises(InputError, match="monitor_mode"):
        toys.trainer(tmp_path, **options).fit(data, data)
    stopping = keras.callbacks.EarlyStopping("val_error_rate", patience=9)
    trainer = toys.trainer(tmp_path, monitor_mode="min", callbacks=[stopping], **options)
    errors = [row["valid_error_rate"] for row in trainer.fit(data, data)]
    best = RunFolder(tmp_path).read_weights().about["valid_error_rate"]
    assert best == pytest.approx(stopping.best) == min(errors) < max(errors)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monitor": "loss", "monitor_mode": "max"}, "loss is best at its min"),
        ({"callbacks": [keras.callbacks.EarlyStopping("val_error_rate")]}, 'mode="min"'),
    ],
)
def test_a_direction_is_neither_guessed_nor_contradicted(tmp_path, options, message):
    trainer = toys.trainer(tmp_path, metrics={"error_rate": error_rate}, **options)
    with pytest.raises(InputError, match=message):
        trainer.check(toys.batches(), toys.batches())


def test_a_finished_run_never_passes_for_a_trial_with_other_settings(tmp_path):
    def trial(rate=0.1, dropout=0.0, **options):
        net, optimizer = toys.model(dropout=dropout), keras.optimizers.SGD(rate)
        return toys.trainer(tmp_path, net=net, optimizer=optimizer, **options).fit(toys.batches(1))

    history = trial()
    for name, value in ("rate", 0.2), ("dropout", 0.3), ("label_smoothing", 0.1):
        with pytest.raises(InputError, match=f"finished run that differs in [^;]*{name}"):
            trial(**{name: value})
    with pytest.warns(UserWarning, match="already finished"):
        assert trial() == history
