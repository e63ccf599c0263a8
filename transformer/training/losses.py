"""Cross-entropy and accuracy over non-padding tokens: plain, and fused for the CPU."""

from collections.abc import Callable

import tensorflow as tf

from transformer.layers.basic import widen

CHUNK_ROWS = 256


def token_mean(values: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """The mean of `values` where `labels` is not padding; 0 where all of it is."""
    values = widen(values) if values.dtype.is_floating else tf.cast(values, tf.float32)
    real = tf.not_equal(labels, 0)
    total = tf.reduce_sum(tf.where(real, values, tf.zeros_like(values)))
    return total / tf.maximum(tf.reduce_sum(tf.cast(real, total.dtype)), 1)


def cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, widen(logits))
    return token_mean(losses, labels)


def uniform_cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Cross-entropy against the uniform distribution, which label smoothing mixes in."""
    logits = widen(logits)
    return token_mean(tf.reduce_logsumexp(logits, -1) - tf.reduce_mean(logits, -1), labels)


def accuracy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return token_mean(tf.argmax(logits, -1) == tf.cast(labels, tf.int64), labels)


def in_top_k(k: int, labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Whether fewer than `k` ids score above the right one, `[batch, length]`."""
    flat = tf.cast(tf.reshape(logits, [-1, tf.shape(logits)[-1]]), tf.float32)
    hits = tf.math.in_top_k(tf.reshape(labels, [-1]), flat, k)
    return tf.reshape(hits, [tf.shape(labels)[0], -1])


def fused_cross_entropy(
    states: tf.Tensor, table: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Project `states [tokens, d_model]` on `table [vocabulary, d_model]` and score `labels`.

    Returns three sums: the smoothed loss, which alone has a gradient, the unsmoothed loss, and
    the right answers. Logits are the largest tensor of a step by far. Here only a chunk of them
    exists at a time, in the processor's cache, and its gradient is taken while it is there.
    """

    @tf.custom_gradient
    def fused(states: tf.Tensor, table: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], Callable]:
        log_norms, correct, d_states, d_table = _softmax_in_chunks(states, table, labels)
        right, centre = tf.gather(table, labels), tf.reduce_mean(table, 0)
        wanted = (1 - smoothing) * right + smoothing * centre  # the smoothed label, embedded

        def gradient(upstream: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            spread = tf.reduce_sum(states, 0) * (smoothing / table.shape[0])
            pulled = tf.tensor_scatter_nd_sub(d_table, labels[:, None], (1 - smoothing) * states)
            return upstream * (d_states - wanted), upstream * (pulled - spread)

        smoothed = tf.reduce_sum(log_norms - tf.reduce_sum(states * wanted, -1))
        plain = tf.reduce_sum(log_norms - tf.reduce_sum(states * right, -1))
        return (smoothed, plain, correct), gradient

    return fused(states, table)


def _softmax_in_chunks(
    states: tf.Tensor, table: tf.Tensor, labels: tf.Tensor
) -> tuple[tf.Tensor, ...]:
    """Each row's log-sum-exp, the right answers, and the gradients of the log-sum-exps' sum."""
    rows = tf.shape(states)[0]
    count = tf.maximum((rows + CHUNK_ROWS // 2) // CHUNK_ROWS, 1)

    def chunk(i: tf.Tensor, *done: tf.Tensor) -> tuple[tf.Tensor, ...]:
        log_norms, correct, d_states, d_table = done
        part = slice(rows * i // count, rows * (i + 1) // count)
        logits = tf.matmul(states[part], table, transpose_b=True)
        top = tf.reduce_max(logits, -1, keepdims=True)
        right = tf.gather(logits, labels[part, None], batch_dims=1)
        with tf.control_dependencies([right]):  # so that the logits' buffer can be reused
            odds = tf.exp(logits - top)
        total = tf.reduce_sum(odds, -1, keepdims=True)
        # Dividing the small factors by `total` saves a pass over the large one.
        return (
            i + 1,
            tf.concat([log_norms, (top + tf.math.log(total))[:, 0]], 0),
            correct + tf.reduce_sum(tf.cast(right >= top, correct.dtype)),
            tf.concat([d_states, tf.matmul(odds, table) / total], 0),
            d_table + tf.matmul(odds, states[part] / total, transpose_a=True),
        )

    start = 0, states[:0, 0], tf.zeros([], states.dtype), states[:0], tf.zeros_like(table)
    shapes = [], [None], [], [None, table.shape[1]], table.shape
    return tf.while_loop(
        lambda i, *_: i < count,
        chunk,
        start,
        shape_invariants=tuple(map(tf.TensorShape, shapes)),
        parallel_iterations=1,
    )[1:]
