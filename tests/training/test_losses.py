import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer.training import muon
from transformer.training.adapter import ModelAdapter
from transformer.training.step import fused_loss, losses
from transformer.training.step.objective import Criteria

SEED = tf.constant([1, 2], tf.int64)


def fused_objective(*arguments):
    loss = fused_loss.FusedLoss(*arguments)
    return lambda source, target, seed: loss(source, target[:, :-1], target[:, 1:], seed)


def differentiate(objective, variables):
    def gradients(source, target, seed, scale):
        with tf.GradientTape() as tape:
            sums = objective(source, target, seed)
            scaled = sums["objective"] * scale
        found = map(tf.convert_to_tensor, tape.gradient(scaled, variables))
        return list(found), sums

    return gradients


def test_loss_and_accuracy_equal_numpys(tmp_path):
    logits = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    real = np.array([[1, logits[0, 1].argmax() or 1, 0], [3, 4, 2]])
    picked = np.take_along_axis(toys.log_softmax(logits), real[..., None], 2)[..., 0]
    trainer = toys.trainer(tmp_path, label_smoothing=0.1)
    assert float(trainer.loss_function(real, logits)) == pytest.approx(-picked[real > 0].mean())
    reported = losses.cross_entropy(tf.constant(real), tf.constant(logits))
    assert float(reported) == pytest.approx(-picked[real > 0].mean())
    assert float(trainer.cal_acc(real, logits)) == pytest.approx(
        (logits.argmax(-1) == real)[real > 0].mean()
    )
    assert float(trainer.loss_function(real * 0, logits)) == 0


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_objective_and_its_gradient_equal_autodiff(smoothing, monkeypatch):
    monkeypatch.setattr(fused_loss, "CHUNK_TOKENS", 7)
    model, batch = toys.model(dropout=0.2, word_dropout=0.2), map(tf.constant, toys.batches(1)[0])
    arguments = *batch, SEED, 1.0
    objectives = (
        fused_objective(model, smoothing),
        Criteria(ModelAdapter(model), smoothing=smoothing).measure,
    )
    fused, plain = (differentiate(o, model.weights)(*arguments) for o in objectives)
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), fused, plain)


def test_a_sampled_softmax_is_exact_over_its_turns_and_its_gradient_equals_autodiff(monkeypatch):
    monkeypatch.setattr(fused_loss, "SURE_MASS", 1e-20)
    rng = np.random.default_rng(0)
    states, table = (tf.constant(rng.normal(size=s), tf.float32) for s in [(1, 4), (90, 4)])
    is_label, labels = np.arange(90) % 3 == 0, tf.constant([6])
    logits, masses = (states @ tf.transpose(table)).numpy()[0], []
    for turn in range(fused_loss.SAMPLING_STRIDE):
        among = fused_loss.sampling(is_label, tf.constant([turn, 0], tf.int64), True)
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([states, table])
            smoothed, loss, _ = fused_loss.fused_cross_entropy(states, table, labels, 0.1, among)
            every = (states @ tf.transpose(table))[0]
            some = tf.gather(every, among.ids)
            expected = tf.math.log(tf.reduce_sum(among.weights * tf.exp(some)))
            expected -= 0.9 * every[6] + 0.1 * tf.reduce_sum(among.weights * some) / 90
        for x in (states, table):
            ours, autodiff = (
                tf.convert_to_tensor(tape.gradient(y, x)) for y in (smoothed, expected)
            )
            np.testing.assert_allclose(ours, autodiff, atol=1e-5)
        masses.append(np.exp(loss + logits[6]))
    assert np.mean(masses) == pytest.approx(np.exp(logits).sum(), rel=1e-5)


def test_the_gradient_of_rows_drawn_by_their_mass_is_right_on_average():
    rng = np.random.default_rng(0)
    states, table = (tf.constant(rng.normal(size=s), tf.float32) for s in [(5, 4), (60, 4)])
    labels, every = tf.range(5), fused_loss.sampling(np.ones(60, bool), SEED, True)

    @tf.function(autograph=False)
    def gradient(among):
        with tf.GradientTape() as tape:
            tape.watch([states, table])
            loss = fused_loss.fused_cross_entropy(states, table, labels, 0.1, among)[0]
        return tf.concat(list(map(tf.convert_to_tensor, tape.gradient(loss, [states, table]))), 0)

    offsets = np.arange(0.001, 1, 0.002, dtype="float32")
    draws = np.array(
        [
            gradient(every._replace(random_offset=tf.constant(random_offset)))
            for random_offset in offsets
        ]
    )
    assert np.abs(draws[0] - gradient(None)).max() > 0.1
    np.testing.assert_allclose(draws.mean(0), gradient(None), atol=3e-3)


def test_without_dropout_the_sampled_gradient_does_not_depend_on_the_split():
    model, (source, target) = toys.model(), map(tf.constant, toys.batches(1, rows=2)[0])
    objective = fused_objective(model, 0.1, np.ones(toys.VOCAB, bool))

    gradients = differentiate(objective, model.weights)
    whole = gradients(source, target, SEED, 1.0)[0]
    halves = [gradients(source[i::2], target[i::2], SEED + i, 1.0)[0] for i in (0, 1)]
    for expected, one, other in zip(whole, *halves, strict=True):
        np.testing.assert_allclose(one + other, expected, atol=1e-4)


def test_a_light_row_keeps_its_chance_after_many_heavy_ones():
    mass = tf.constant([1.0] * 2000 + [1e-5 * fused_loss.SURE_MASS])
    drawn = [fused_loss.by_mass(mass, 1 - gap)[0].numpy().tolist() for gap in (5e-6, 2e-5)]
    assert drawn == [list(range(2001)), list(range(2000))]


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
@pytest.mark.parametrize("size", [1e-12, 1.0, 1e12])
def test_muon_turns_a_matrix_of_any_size_into_nearly_its_polar_factor(shape, size):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 0.1, shape[1])
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    result = muon.orthogonalize(tf.constant([matrix * size, matrix * 0], tf.float32)).numpy()
    assert np.linalg.norm(result[0] - u @ vt, 2) < 0.32
    assert not result[1].any()
