"""Greedy search: take the likeliest id at each step."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from transformer.search import loop
from transformer.search.loop import Cache, Step


class _State(NamedTuple):
    position: tf.Tensor
    ids: tf.Tensor  # [batch, prefix + max_length], 0 where nothing is written
    log_probs: tf.Tensor  # [batch]
    finished: tf.Tensor  # [batch]
    rows: tf.Tensor  # the sentences that the cache still holds
    cache: Cache


def greedy_search(
    step: Step,
    cache: Cache,
    prefix: tf.Tensor,
    max_length: tf.Tensor | int,
    end: tf.Tensor | int,
    fixed: bool = False,
    choose: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] | None = None,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Continue each row of `prefix [batch, length]` until `end`, by at most `max_length` ids.

    Returns the ids with their prefix, filled with 0; the log-probability of each row's new ids;
    and how many columns were used. Finished rows cost nothing more, unless shapes are `fixed`.
    `choose(log_probs, position)` may pick other ids than the likeliest.
    """
    batch, given = tf.shape(prefix)[0], tf.shape(prefix)[1]

    def advance(state: _State) -> _State:
        position, ids, log_probs, finished, rows, cache = state
        logits, cache = step(tf.gather(ids[:, position], rows), position, cache)
        every_log_prob = tf.nn.log_softmax(logits)
        if choose is None:
            log_prob, best = tf.math.top_k(every_log_prob)
        else:
            best = choose(every_log_prob, position)
            log_prob = tf.gather(every_log_prob, best, batch_dims=1)

        def in_batch(values: tf.Tensor) -> tf.Tensor:
            spread = values[:, 0] if fixed else tf.scatter_nd(rows[:, None], values[:, 0], [batch])
            return tf.where(writing, spread, tf.zeros_like(spread))

        writing = ~finished & (position + 1 >= given)  # the prefix is fed, never replaced
        best = in_batch(best)
        ids += best[:, None] * tf.one_hot(position + 1, tf.shape(ids)[1], dtype=tf.int32)
        finished |= writing & (best == end)
        log_probs += in_batch(tf.cast(log_prob, tf.float32))
        if not fixed:
            rows, cache = loop.without_finished((rows, cache), tf.gather(finished, rows))
        return _State(position + 1, ids, log_probs, finished, rows, cache)

    def going(state: _State) -> tf.Tensor:
        return (state.position + 1 < given + max_length) & ~tf.reduce_all(state.finished)

    ids = tf.pad(prefix, [[0, 0], [0, max_length]])
    nothing = tf.zeros([batch])
    first = _State(0, ids, nothing, tf.cast(nothing, tf.bool), tf.range(batch), cache)
    last = loop.run(going, advance, first, fixed)
    return last.ids, last.log_probs, tf.maximum(last.position + 1, given)
