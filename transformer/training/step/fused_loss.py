"""The output projection and its cross-entropy in one, for the CPU; `losses` is the plain way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

CHUNK_TOKENS = 512
TURNS = 16
SURE_MASS = 0.2  # a row with this much is in every chunk's gradient, and a lighter one by chance


class Sampling(NamedTuple):
    """The rows of the vocabulary that a step's softmax looks at, and how many each stands for."""

    ids: tf.Tensor | None  # None for all
    weights: tf.Tensor
    places: tf.Tensor  # for each id that may be a label, where it is in `ids`
    luck: tf.Tensor | None  # from 0 to 1, for `by_mass`; None takes every row's gradient


def sampling(is_label: np.ndarray, seed: tf.Tensor, by_chance: bool) -> Sampling:
    """Choose every id that is ever a label, and one in `TURNS` of the others, by turns.

    A third or more of a joint vocabulary belongs to the source language. Those ids only need to be
    kept unlikely, and a share of them that counts `TURNS` times over does that just as well.
    """
    labels, others = np.flatnonzero(is_label), np.flatnonzero(~is_label)
    sampled = tf.constant(others)[seed[0] % TURNS :: TURNS]
    return Sampling(
        tf.concat([labels, sampled], 0) if len(others) else None,
        tf.concat([tf.ones(len(labels)), tf.fill(tf.shape(sampled), float(TURNS))], 0),
        tf.constant(np.cumsum(is_label) - 1),
        tf.random.stateless_uniform([], ~seed) if by_chance else None,
    )


def by_mass(mass: tf.Tensor, luck: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Draw the rows that enter a gradient, given each one's probability summed over the tokens.

    Returns them with their chances: divided by those, the gradient is right on average. Most rows
    have almost no mass, so this spares most of two large products, and it adds far less noise
    than the labels do, which are themselves one draw for each token.
    """
    chance = tf.minimum(mass / SURE_MASS, 1)
    # With the chances laid end to end, a row is drawn if it covers a whole number.
    ends = tf.cumsum(tf.cast(tf.concat([[luck], chance], 0), tf.float64))
    drawn = tf.where(tf.floor(ends[1:]) > ends[:-1])[:, 0]
    return drawn, tf.gather(chance, drawn)


def fused_cross_entropy(
    states: tf.Tensor,
    table: tf.Tensor,
    labels: tf.Tensor,
    smoothing: float,
    among: Sampling | None = None,
    bias: tf.Tensor | None = None,
    frozen: bool = False,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Project `states [tokens, d_model]` on `table [vocabulary, d_model]` and score `labels`.

    Returns three sums: the smoothed loss, the unsmoothed loss, and the right answers. The logits'
    `bias` gets no gradient, and nor does a `frozen` table.
    """
    rows, weights, places, offsets = table, tf.ones(table.shape[0], table.dtype), labels, bias
    if among is not None and among.ids is not None:
        rows, weights = tf.gather(table, among.ids), among.weights
        places = tf.gather(among.places, labels)
        offsets = None if bias is None else tf.gather(bias, among.ids)

    @tf.custom_gradient
    def against_all(states: tf.Tensor, rows: tf.Tensor) -> tuple[tuple[tf.Tensor, ...], Callable]:
        """Return the terms that involve every row: the log-sum-exp, and smoothing's mean logit."""
        log_norm, correct, d_states, d_rows = _softmax_in_chunks(
            states, rows, weights, places, None if among is None else among.luck, offsets, frozen
        )
        shares = weights[:, None] * (smoothing / table.shape[0])
        mean_row = tf.matmul(shares, rows, transpose_a=True)

        def gradient(upstream: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
            if frozen:
                return upstream * (d_states - mean_row), None
            d_mean = tf.matmul(shares, tf.reduce_sum(states, 0, keepdims=True))
            return upstream * (d_states - mean_row), upstream * (d_rows - d_mean)

        return (log_norm - tf.reduce_sum(states * mean_row), log_norm, correct), gradient

    smoothed, log_norm, correct = against_all(states, rows)
    right = tf.reduce_sum(states * tf.gather(table, labels))
    if bias is not None:
        right += tf.reduce_sum(tf.gather(bias, labels))
        smoothed -= smoothing * tf.reduce_mean(bias) * tf.cast(tf.size(labels), bias.dtype)
    return smoothed - (1 - smoothing) * right, tf.stop_gradient(log_norm - right), correct


def _softmax_in_chunks(
    states: tf.Tensor,
    rows: tf.Tensor,
    weights: tf.Tensor,
    places: tf.Tensor,
    luck: tf.Tensor | None,
    bias: tf.Tensor | None,
    frozen: bool,
) -> tuple[tf.Tensor, ...]:
    """Return the sum of the log-sum-exps, the right answers, and that sum's gradients.

    Logits are the largest tensor of a step by far. Here only a chunk of them exists at a time, in
    the processor's cache, and its gradient is taken while it is there.
    """
    # A frozen table is a pretrained one, and so too large to be worth transposing at every step.
    tokens, columns = tf.shape(states)[0], rows if frozen else tf.transpose(rows)
    count = tf.maximum((tokens + CHUNK_TOKENS // 2) // CHUNK_TOKENS, 1)

    def chunk(i: tf.Tensor, *done: tf.Tensor) -> tuple[tf.Tensor, ...]:
        log_norm, correct, d_states, d_rows = done
        part = slice(tokens * i // count, tokens * (i + 1) // count)
        x = states[part]
        logits = tf.matmul(x, columns, transpose_b=frozen)  # [chunk, rows]
        logits = logits if bias is None else tf.nn.bias_add(logits, bias)
        top = tf.reduce_max(logits, -1, keepdims=True)
        right = tf.gather(logits, places[part, None], batch_dims=1)
        with tf.control_dependencies([right]):  # so that the logits' buffer can be reused
            odds = tf.exp(logits - top)
        total = tf.matmul(odds, weights[:, None])
        if luck is None and frozen:  # `_gradients` would copy the large table
            to_states = tf.matmul(odds * weights, rows) / total
        elif luck is None:
            to_states, to_rows = _gradients(x, rows, weights, odds, total)
            d_rows += to_rows
        else:
            drawn, chance = by_mass(tf.matmul(1 / total, odds, transpose_a=True)[0] * weights, luck)
            some, factors = tf.gather(rows, drawn), tf.gather(weights, drawn) / chance
            logits = tf.matmul(x, some, transpose_b=True)  # quicker than a gather
            odds = tf.exp((logits if bias is None else logits + tf.gather(bias, drawn)) - top)
            to_states, to_rows = _gradients(x, some, factors, odds, total)
            if not frozen:
                d_rows = tf.tensor_scatter_nd_add(d_rows, drawn[:, None], to_rows)
        return (
            i + 1,
            log_norm + tf.reduce_sum(top + tf.math.log(total)),
            correct + tf.reduce_sum(tf.cast(right >= top, correct.dtype)),
            tf.concat([d_states, to_states], 0),
            d_rows,
        )

    zero = tf.zeros([], states.dtype)
    d_rows = zero if frozen else tf.zeros_like(rows)
    shapes: tuple = [], [], [], [None, rows.shape[1]], d_rows.shape
    return tf.while_loop(
        lambda i, *_: i < count,
        chunk,
        (0, zero, zero, states[:0], d_rows),
        shape_invariants=tuple(map(tf.TensorShape, shapes)),
        parallel_iterations=1,
    )[1:]


def _gradients(
    states: tf.Tensor, rows: tf.Tensor, weights: tf.Tensor, odds: tf.Tensor, total: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the log-sum-exps' gradients, where the softmax is `odds * weights / total`.

    Scaling the small factors saves a pass over `odds [tokens, rows]`.
    """
    to_states = tf.matmul(odds, rows * weights[:, None]) / total
    return to_states, tf.matmul(odds, states / total, transpose_a=True) * weights[:, None]
