import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer.layers.attention import MultiHeadAttention, rotate
from transformer.layers.basic import LayerNorm
from transformer.layers.decoder import DecoderLayer
from transformer.layers.dropout import dropout
from transformer.layers.embedding import Embedding
from transformer.layers.encoder import EncoderLayer
from transformer.layers.feed_forward import FeedForward
from transformer.layers.generate_mask import generate_mask
from transformer.storage.probe import Probe
from transformer.training.adapter import ModelAdapter
from transformer.training.decoders import Prober


def test_masks_hide_padding_and_the_future_also_in_a_graph():
    graph = tf.function(generate_mask, [tf.TensorSpec([None, None], tf.int64)] * 2)
    for make in (generate_mask, graph):
        own, ahead, across = make(np.array([[5, 6, 0, 0]]), np.array([[1, 7, 0]]))
        assert own.numpy().tolist() == across.numpy().tolist() == [[[[0, 0, 1, 1]]]]
        assert ahead.numpy().tolist() == [[[[0, 1, 1], [0, 0, 1], [0, 0, 1]]]]
        assert own.dtype == ahead.dtype == tf.float32


def test_layer_norm_gives_each_token_mean_0_and_deviation_1_before_its_scale_and_offset():
    norm = LayerNorm(2)
    norm.scale.assign([2.0, 3.0])
    norm.offset.assign([10.0, 20.0])
    np.testing.assert_allclose(norm(tf.constant([[1.0, 5.0], [7, -3]])), [[8, 23], [12, 17]], 1e-5)


@pytest.mark.parametrize("width", [64, 63])
def test_dropout_keeps_the_mean_and_follows_only_its_seed_and_site(width):
    ones, seed = tf.ones([500, width]), tf.constant([3, 4], tf.int64)
    dropped = dropout(ones, 0.3, seed, 0).numpy()
    assert (dropped == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.015)
    assert np.array_equal(dropped, dropout(ones, 0.3, seed, 0))
    assert not np.array_equal(dropped, dropout(ones, 0.3, seed, 1))
    assert np.array_equal(ones, dropout(ones, 0.3, None, 0))


def test_no_two_tokens_of_a_sentence_of_the_default_limit_share_a_dropout_mask():
    masks = dropout(tf.ones([1000, 128]), 0.5, tf.constant([3, 4], tf.int64), 0).numpy()
    for start in (0, 200, 700):
        assert len(np.unique(masks[start : start + 257], axis=0)) == 257


def test_positions_are_the_papers_and_have_no_ceiling():
    embedding = Embedding(4, 6)
    embedding.table.assign(np.zeros((4, 6)))
    angles = 20_000 / 10_000 ** (np.arange(3) * 2 / 6)
    expected = np.stack([np.sin(angles), np.cos(angles)], 1).ravel()
    np.testing.assert_allclose(
        embedding(tf.ones([1, 1], tf.int32), start=20_000)[0], expected, atol=5e-3
    )


def test_attention_equals_its_formula():
    rng, layer = np.random.default_rng(0), MultiHeadAttention(8, 2)
    x, memory = (rng.normal(size=(n, 8)).astype("float32") for n in (3, 4))
    q, k, v = (
        rows @ part.kernel.numpy()
        for rows, part in [(x, layer.query), (memory[:3], layer.key), (memory[:3], layer.value)]
    )
    heads = [
        np.exp(toys.log_softmax(q[:, h] @ k[:, h].T / 2)) @ v[:, h] for h in (slice(4), slice(4, 8))
    ]
    actual = layer(x, memory, tf.constant([[[[0.0, 0, 0, 1]]]]))
    np.testing.assert_allclose(actual, np.hstack(heads) @ layer.out.kernel.numpy(), atol=1e-5)


def test_exact_dropout_has_its_rate_and_never_repeats():
    masks = dropout(tf.ones([1000, 128]), 0.1, tf.constant([3, 4], tf.int64), 0, exact=True).numpy()
    assert (len(np.unique(masks, axis=0)), masks.max()) == (1000, pytest.approx(1 / 0.9))


def test_rotary_attention_depends_only_on_the_distance():
    rng = np.random.default_rng(0)
    query, key = (tf.constant(rng.normal(size=(1, 1, 1, 8)), tf.float32) for _ in range(2))

    def logit(query_at, key_at):
        return float(tf.reduce_sum(rotate(query, query_at) * rotate(key, key_at)))

    assert logit(7, 3) == pytest.approx(logit(104, 100), abs=1e-4)
    assert logit(7, 3) != pytest.approx(logit(7, 4), abs=1e-2)


def test_the_layers_make_a_functional_model_that_heeds_kerass_masks_and_training(tmp_path):
    inputs = [keras.Input((None,), dtype="int32") for _ in range(2)]
    source, target = (keras.layers.Embedding(12, 8, mask_zero=True)(ids) for ids in inputs)
    memory = EncoderLayer(8, 2, 16, dropout=0.5)(FeedForward(8, 16)(source))
    x = DecoderLayer(8, 2, 16)(target, memory) + MultiHeadAttention(8, 2)(target, memory)
    model = keras.Model(inputs, keras.layers.Dense(12)(x))

    def logits(source, target, net=model, **keywords):
        return net([np.array([source] * 2), np.array([target] * 2)], **keywords).numpy()[0, :2]

    expected = logits([3, 4], [1, 5])
    np.testing.assert_allclose(logits([3, 4, 0, 0], [1, 5, 6]), expected, atol=1e-6)
    assert not np.allclose(logits([3, 4], [1, 5], training=True), expected)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(logits([3, 4], [1, 5], loaded), expected, atol=1e-6)


def test_attention_is_replaced_by_a_subclass_or_by_any_layer():
    class Sharper(MultiHeadAttention):
        def distribution(self, queries, keys, hidden):
            return super().distribution(3 * queries, keys, hidden)

    class Keras(keras.layers.Layer):
        def __init__(self, d_model, num_heads):
            super().__init__()
            self.inner = keras.layers.MultiHeadAttention(num_heads, d_model // num_heads)

        def call(self, x, memory, hidden):
            return self.inner(x, memory, attention_mask=hidden[:, 0] == 0)

    (batch,), probe = toys.batches(1), Probe.random([toys.VOCAB] * 2, (5, 5))
    for attention, is_cached in (Sharper, True), (Keras, False):
        model = toys.model(attention=attention)
        assert not np.allclose(model(*batch), toys.model()(*batch))
        prober = Prober(ModelAdapter(model))
        assert prober.cache_reproduces(probe.answered(prober.logits(probe))) == is_cached
