"""Limits on an output, which wrap a step function: a least length, and no n-gram twice."""

from typing import NamedTuple

import tensorflow as tf

from transformer.search.loop import Cache, Step

BLOCKED = -1e9  # added to a logit


class Limits(NamedTuple):
    min_length: tf.Tensor  # ids before the end
    max_length: tf.Tensor
    blocked_ngram: tf.Tensor  # its size; 0 blocks none


def limited(step: Step, cache: Cache, end: int, limits: Limits) -> tuple[Step, Cache]:
    """Return a step that keeps to the limits, and its cache, which also holds the ids so far."""

    def limited_step(ids: tf.Tensor, position: tf.Tensor, cache: Cache) -> tuple[tf.Tensor, Cache]:
        own, fed = cache.target
        logits, (source, own) = step(ids, position, Cache(cache.source, own))
        fed = tf.concat([fed, ids[:, None]], 1)
        too_soon = tf.cast(position < limits.min_length, logits.dtype)
        logits += tf.one_hot(end, tf.shape(logits)[1]) * too_soon * BLOCKED
        size = limits.blocked_ngram
        logits = tf.cond(
            (size > 0) & (position >= size),
            lambda: _without_repeats(logits, fed[:, 1:], size),  # the first id is the start
            lambda: logits,
        )
        return logits, Cache(source, (own, fed))

    rows = tf.shape(tf.nest.flatten(cache.target)[0])[0]
    return limited_step, Cache(cache.source, (cache.target, tf.zeros([rows, 0], tf.int32)))


def _without_repeats(logits: tf.Tensor, written: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Block each id that would complete an n-gram that `written [rows, length]` has already."""
    length = tf.shape(written)[1]
    places = tf.range(length - size + 1)[:, None] + tf.range(size)
    ngrams = tf.gather(written, places, axis=1)  # [rows, n-grams, size]
    last_ids = written[:, None, length - size + 1 :]
    matches = tf.where(tf.reduce_all(ngrams[:, :, :-1] == last_ids, 2))  # of row and n-gram
    next_ids = tf.cast(tf.gather_nd(ngrams[:, :, -1], matches), matches.dtype)
    blocked = tf.stack([matches[:, 0], next_ids], 1)
    return tf.tensor_scatter_nd_update(logits, blocked, tf.fill(tf.shape(next_ids), BLOCKED))
