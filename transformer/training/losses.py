"""Cross-entropy and accuracy over non-padding tokens: plain, and fused for the CPU."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from transformer.layers.basic import widen

CHUNK_ROWS = 512
TURNS = 16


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


class Shortlist(NamedTuple):
    """The rows of the vocabulary that a step's softmax looks at, and how many each stands for."""

    ids: tf.Tensor
    weights: tf.Tensor
    places: tf.Tensor  # for each id that may be a label, where it is in `ids`


def shortlist(is_label: np.ndarray, step: tf.Tensor) -> Shortlist:
    """Every id that is ever a label, and one in `TURNS` of the others, by turns.

    A third or more of a joint vocabulary belongs to the source language. Those ids only need to
    be kept unlikely, and a share of them that counts `TURNS` times over does that just as well.
    """
    labels, others = np.flatnonzero(is_label), np.flatnonzero(~is_label)
    sampled = tf.constant(others)[step % TURNS :: TURNS]
    weights = tf.concat([tf.ones(len(labels)), tf.fill(tf.shape(sampled), float(TURNS))], 0)
    return Shortlist(tf.concat([labels, sampled], 0), weights, tf.constant(np.cumsum(is_label) - 1))


def fused_cross_entropy(
    states: tf.Tensor,
    table: tf.Tensor,
    labels: tf.Tensor,
    smoothing: float,
    among: Shortlist | None = None,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Project `states [tokens, d_model]` on `table [vocabulary, d_model]` and score `labels`.

    Returns three sums: the smoothed loss, the unsmoothed loss, and the right answers.
    """
    if among is None:
        rows, weights, places = table, tf.ones(table.shape[0], table.dtype), labels
    else:
        rows, weights = tf.gather(table, among.ids), among.weights
        places = tf.gather(among.places, labels)

    @tf.custom_gradient
    def against_all(states: tf.Tensor, rows: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], Callable]:
        """The terms that involve every row: the log-sum-exp, and smoothing's mean logit."""
        weighted = rows * weights[:, None]
        log_norm, correct, d_states, d_rows = _softmax_in_chunks(
            states, rows, weights, weighted, places
        )
        share = smoothing / table.shape[0]
        all_rows, all_states = (share * tf.reduce_sum(x, 0) for x in (weighted, states))

        def gradient(upstream: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return upstream * (d_states - all_rows), (upstream * weights)[:, None] * (
                d_rows - all_states
            )

        return (log_norm - tf.reduce_sum(states * all_rows), log_norm, correct), gradient

    smoothed, log_norm, correct = against_all(states, rows)
    right = tf.reduce_sum(states * tf.gather(table, labels))
    return smoothed - (1 - smoothing) * right, tf.stop_gradient(log_norm - right), correct


def _softmax_in_chunks(
    states: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor, weighted: tf.Tensor, places: tf.Tensor
) -> tuple[tf.Tensor, ...]:
    """The sum of the log-sum-exps, the right answers, and that sum's gradients.

    Logits are the largest tensor of a step by far. Here only a chunk of them exists at a time,
    in the processor's cache, and its gradient is taken while it is there.
    """
    tokens, columns = tf.shape(states)[0], tf.transpose(rows)
    count = tf.maximum((tokens + CHUNK_ROWS // 2) // CHUNK_ROWS, 1)

    def chunk(i: tf.Tensor, *done: tf.Tensor) -> tuple[tf.Tensor, ...]:
        log_norm, correct, d_states, d_rows = done
        part = slice(tokens * i // count, tokens * (i + 1) // count)
        logits = tf.matmul(states[part], columns)
        top = tf.reduce_max(logits, -1, keepdims=True)
        right = tf.gather(logits, places[part, None], batch_dims=1)
        with tf.control_dependencies([right]):  # so that the logits' buffer can be reused
            odds = tf.exp(logits - top)
        total = tf.matmul(odds, weights[:, None])
        # Dividing the small factors by `total` saves a pass over the large one.
        return (
            i + 1,
            log_norm + tf.reduce_sum(top + tf.math.log(total)),
            correct + tf.reduce_sum(tf.cast(right >= top, correct.dtype)),
            tf.concat([d_states, tf.matmul(odds, weighted) / total], 0),
            d_rows + tf.matmul(odds, states[part] / total, transpose_a=True),
        )

    zero = tf.zeros([], states.dtype)
    shapes: tuple = [], [], [], [None, rows.shape[1]], rows.shape
    return tf.while_loop(
        lambda i, *_: i < count,
        chunk,
        (0, zero, zero, states[:0], tf.zeros_like(rows)),
        shape_invariants=tuple(map(tf.TensorShape, shapes)),
        parallel_iterations=1,
    )[1:]
