"""The output projection and its cross-entropy in one, for the CPU. It holds few logits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from transformer.layers.basic import read
from transformer.layers.dropout import drawing_seeds_from
from transformer.layers.generate_mask import generate_mask
from transformer.model import Transformer
from transformer.text.ids import pad
from transformer.training.step.objective import Criteria, Sums, penalty

CHUNK_TOKENS = 512
SAMPLING_STRIDE = 16
SURE_MASS = 0.2  # a row with this much is in every chunk's gradient, and a lighter one by chance
STREAMS_FOR_EXACT_DROPOUT = 4  # each stream draws its own, so their number is fixed


@dataclass(frozen=True, eq=False)
class FusedLoss:
    """Gives the sums that `Criteria` gives, from the decoder's output.

    With `is_label`, which says of each id whether the data ever predicts it, the value and its
    gradient are close estimates that take less time. If every id counts, the value is exact, and
    the gradient right on average. `frozen` spares the gradient of the output's table.
    """

    model: Transformer
    smoothing: float
    is_label: np.ndarray | None = None
    frozen: bool = False

    @property
    def streams(self) -> int | None:
        """The parts of a batch, if they must not depend on the number of cores."""
        return STREAMS_FOR_EXACT_DROPOUT if self.model.exact_dropout else None

    def __call__(
        self, source: tf.Tensor, inputs: tf.Tensor, labels: tf.Tensor, seed: tf.Tensor
    ) -> Sums:
        model, labels = self.model, tf.reshape(labels, [-1])
        with drawing_seeds_from(seed):
            states = model.states(source, inputs, generate_mask(source, inputs), seed)
        # Without dropout nothing is left to chance, so that any split of a batch gives one update.
        by_chance = model.dropout > 0
        real, bias = tf.where(labels != 0), getattr(model.logits_bias, "bias", None)
        total, loss, correct = fused_cross_entropy(
            tf.gather_nd(states, real),
            read(model.embeddings[-1].table, states.dtype),
            tf.gather_nd(labels, real),
            self.smoothing,
            None if self.is_label is None else sampling(self.is_label, seed, by_chance),
            None if bias is None else read(bias, states.dtype),
            self.frozen,
        )
        tokens = tf.cast(tf.size(real), states.dtype)
        sums = {"loss": loss, "accuracy": correct, "penalty": penalty(model, states.dtype) * tokens}
        return {**sums, "objective": total + sums["penalty"], "tokens": tokens}


def checked_fused_loss(
    criteria: Criteria, variables: Sequence[keras.Variable], is_label: np.ndarray | None
) -> FusedLoss | None:
    """Return the fused loss, if it computes for this model what the plain one does.

    It goes around `call`, which may have been edited. So both get the same small batch, and must
    give the same loss from the same variables.
    """
    model = criteria.adapter.for_fast_paths
    if model is None or not criteria.is_plain or model.compute_dtype != "float32":
        return None
    probe, seed = criteria.adapter.probe(7), tf.constant([0, 0], tf.int64)
    source, target = tf.constant(pad(probe.sources)), tf.constant(pad(probe.targets))
    # Keras's own random layers would move on with each call, and a run would not resume exactly.
    with keras.StatelessScope(), tf.GradientTape() as plain_tape:
        plain = criteria.measure(source, target, seed)["objective"]
    try:
        with keras.StatelessScope(), tf.GradientTape() as fused_tape:
            trial = FusedLoss(model, criteria.smoothing, frozen=True)  # which saves memory
            fused = trial(source, target[:, :-1], target[:, 1:], seed)["objective"]
    except Exception:  # an edited model can fail in any way
        return None
    used = [{one.ref() for one in tape.watched_variables()} for tape in (plain_tape, fused_tape)]
    if used[0] != used[1] or not math.isclose(fused, plain, rel_tol=1e-4):
        return None
    is_frozen = not any(variable is model.embeddings[-1].table for variable in variables)
    return FusedLoss(model, criteria.smoothing, is_label, is_frozen)


class Sampling(NamedTuple):
    """The rows of the vocabulary that a step's softmax looks at, and how many each stands for."""

    ids: tf.Tensor | None  # None for all
    weights: tf.Tensor
    places: tf.Tensor  # for each id that may be a label, where it is in `ids`
    random_offset: tf.Tensor | None  # from 0 to 1, for `by_mass`; None takes every row's gradient


def sampling(is_label: np.ndarray, seed: tf.Tensor, by_chance: bool) -> Sampling:
    """Choose every id that is ever a label, and one in `SAMPLING_STRIDE` of the others, by turns.

    A third or more of a joint vocabulary belongs to the source language. Those ids only need to be
    kept unlikely, and a share of them that counts so many times over does that just as well.
    """
    labels, others = np.flatnonzero(is_label), np.flatnonzero(~is_label)
    sampled = tf.constant(others)[seed[0] % SAMPLING_STRIDE :: SAMPLING_STRIDE]
    return Sampling(
        tf.concat([labels, sampled], 0) if len(others) else None,
        tf.concat([tf.ones(len(labels)), tf.fill(tf.shape(sampled), float(SAMPLING_STRIDE))], 0),
        tf.constant(np.cumsum(is_label) - 1),
        tf.random.stateless_uniform([], ~seed) if by_chance else None,
    )


def by_mass(mass: tf.Tensor, random_offset: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Draw the rows that enter a gradient, given each one's probability summed over the tokens.

    Returns them with their chances: divided by those, the gradient is right on average. Most rows
    have almost no mass, so this spares most of two large products, and it adds far less noise
    than the labels do, which are themselves one draw for each token.
    """
    chance = tf.minimum(mass / SURE_MASS, 1)
    # With the chances laid end to end, a row is drawn if it covers a whole number.
    ends = tf.cumsum(tf.cast(tf.concat([[random_offset], chance], 0), tf.float64))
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

    # The terms that involve every row are the log-sum-exp, and smoothing's mean logit. Their
    # gradients come with their values, so the tape sees only a linear function with those slopes.
    x, w = tf.stop_gradient(states), tf.stop_gradient(rows)
    random_offset = None if among is None else among.random_offset
    log_norm, correct, d_states, d_rows = map(
        tf.stop_gradient, _softmax_in_chunks(x, w, weights, places, random_offset, offsets, frozen)
    )
    shares = weights[:, None] * (smoothing / table.shape[0])
    mean_row = tf.matmul(shares, w, transpose_a=True)
    linear = tf.reduce_sum(states * (d_states - mean_row))
    if not frozen:
        d_mean = tf.matmul(shares, tf.reduce_sum(x, 0, keepdims=True))
        linear += tf.reduce_sum(rows * (d_rows - d_mean))
    smoothed = log_norm - tf.reduce_sum(x * mean_row) + (linear - tf.stop_gradient(linear))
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
    random_offset: tf.Tensor | None,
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
        if random_offset is None and frozen:  # `_gradients` would copy the large table
            to_states = tf.matmul(odds * weights, rows) / total
        elif random_offset is None:
            to_states, to_rows = _gradients(x, rows, weights, odds, total)
            d_rows += to_rows
        else:
            drawn, chance = by_mass(
                tf.matmul(1 / total, odds, transpose_a=True)[0] * weights, random_offset
            )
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
