import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer.training import losses, muon
from transformer.training.gradients import differentiate
from transformer.training.objective import Criteria, fused_objective, plain_objective

SEED = tf.constant([1, 2], tf.int64)


def test_loss_and_accuracy_equal_numpys(tmp_path):
    logits = np.random.default_rng(0).normal(size=(2, 3, 5)).astype("float32")
    real = np.array([[1, logits[0, 1].argmax() or 1, 0], [3, 4, 2]])
    picked = np.take_along_axis(toys.log_softmax(logits), real[..., None], 2)[..., 0]
    trainer = toys.trainer(tmp_path, label_smoothing=0.1)
    assert float(trainer.loss_function(real, logits)) == pytest.approx(-picked[real > 0].mean())
    assert float(trainer.cal_acc(real, logits)) == pytest.approx(
        (logits.argmax(-1) == real)[real > 0].mean()
    )
    assert float(trainer.loss_function(real * 0, logits)) == 0


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_fused_objective_and_its_gradient_equal_autodiff(smoothing, monkeypatch):
    monkeypatch.setattr(losses, "CHUNK_ROWS", 7)
    model, batch = toys.model(dropout=0.2), map(tf.constant, toys.batches(1)[0])
    arguments = *batch, SEED, 1.0
    objectives = (
        fused_objective(model, smoothing),
        plain_objective(model, Criteria(smoothing=smoothing)),
    )
    fused, plain = (differentiate(o, model.weights)(*arguments) for o in objectives)
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), fused, plain)


def test_a_shortlist_is_exact_over_its_turns_and_its_gradient_equals_autodiff():
    rng = np.random.default_rng(0)
    states, table = (tf.constant(rng.normal(size=s), tf.float32) for s in [(1, 4), (90, 4)])
    is_label, labels = np.arange(90) % 3 == 0, tf.constant([6])
    logits, masses = (states @ tf.transpose(table)).numpy()[0], []
    for turn in range(losses.TURNS):
        among = losses.shortlist(is_label, tf.constant(turn, tf.int64))
        with tf.GradientTape(persistent=True) as tape:
            tape.watch([states, table])
            smoothed, loss, _ = losses.fused_cross_entropy(states, table, labels, 0.1, among)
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


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
@pytest.mark.parametrize("size", [1e-12, 1.0, 1e12])
def test_muon_turns_a_matrix_of_any_size_into_nearly_its_polar_factor(shape, size):
    matrix = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 0.1, shape[1])
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    result = muon.orthogonalize(tf.constant([matrix * size, matrix * 0], tf.float32)).numpy()
    assert np.linalg.norm(result[0] - u @ vt, 2) < 0.32
    assert not result[1].any()
