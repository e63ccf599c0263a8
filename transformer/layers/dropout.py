"""Dropout as a pure function of a seed, so that a resumed run draws what an unbroken one would."""

import contextlib
import contextvars
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

SITES_PER_LAYER = 4  # a site is one use of dropout in a model. Each draws from a seed of its own.
MASK_ROWS = 257  # a prime, so that sentences which share a mask have it at different positions
_step_seed: contextvars.ContextVar[tuple[tf.Tensor, Iterator[int]] | None] = contextvars.ContextVar(
    "step_seed", default=None
)


def dropout(
    x: tf.Tensor, rate: float, seed: tf.Tensor | None, site: int, exact: bool = False
) -> tf.Tensor:
    """Zero a share of `x [tokens, width]`, by `seed` and `site`. Without a seed, do nothing.

    Random bits are dear on a CPU. So unless it is `exact`, the rate is rounded to 256ths, and
    outside XLA an element gets 8 bits and the mask repeats every `MASK_ROWS` tokens. No shorter
    sentence can tell, so the expected gradient is that of plain dropout.
    """
    threshold = min(round(rate * 256), 255)
    rate = rate if exact else threshold / 256
    if seed is None or rate == 0:
        return x
    seed = seed_at(seed, site)
    # XLA fuses the plain way into its neighbours. No public function tells whether it is tracing.
    if exact or tf.__internal__.get_enclosing_xla_context():
        return tf.nn.experimental.stateless_dropout(x, rate, seed)
    width = x.shape[-1]
    words = tf.random.stateless_uniform([MASK_ROWS, -(-width // 4)], seed, None, None, tf.int32)
    octets = tf.reshape(tf.bitcast(words, tf.uint8), [MASK_ROWS, -1])
    keep = (octets if width % 4 == 0 else octets[:, :width]) >= threshold
    mask = tf.cast(keep, x.dtype) * (256 / (256 - threshold))
    return x * tf.gather(mask, tf.range(tf.shape(x)[0]) % MASK_ROWS)


def kept_words(ids: tf.Tensor, rate: float, seed: tf.Tensor | None, side: int) -> tf.Tensor | None:
    """Return which of `ids` word dropout leaves in place; None for all of them."""
    if seed is None or not rate:
        return None
    return tf.random.stateless_uniform(tf.shape(ids), seed_at(seed, 2 + side)) >= rate


def number_sites(encoder: Sequence[Any], decoder: Sequence[Any]) -> None:
    """Give each layer dropout sites of its own. The embeddings have the first four."""
    for i, layer in enumerate(encoder):
        layer.first_site = SITES_PER_LAYER * (2 * i + 1)
    for i, layer in enumerate(decoder):
        layer.first_site = SITES_PER_LAYER * (2 * i + 2)


def seed_at(seed: tf.Tensor | None, site: int) -> tf.Tensor | None:
    """Return the seed that lies `site` places after `seed`."""
    return None if seed is None else seed + tf.constant([0, site], seed.dtype)


def seed_for(training: bool | None, seed: tf.Tensor | None) -> tf.Tensor | None:
    """Return the seed of a call's dropout: none, the given one, or a new one."""
    if not training:
        return None
    if seed is not None:
        return seed
    if (current := _step_seed.get()) is None:
        return tf.random.uniform([2], maxval=2**30, dtype=tf.int64)
    step_seed, counter = current
    own = seed_at(step_seed, next(counter))
    return tf.random.stateless_uniform([2], own, maxval=2**30, dtype=tf.int64)


@contextlib.contextmanager
def drawing_seeds_from(seed: tf.Tensor | None) -> Iterator[None]:
    """Make new seeds follow from a step's, for our layers in a model that hands none down."""
    token = _step_seed.set(None if seed is None else (seed, itertools.count()))
    try:
        yield
    finally:
        _step_seed.reset(token)
