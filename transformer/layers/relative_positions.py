"""T5's positions: each head has a learnt liking for each distance between query and key."""

from typing import Any

import numpy as np
import tensorflow as tf

from transformer.config.architecture import Style
from transformer.layers.attention import HIDDEN
from transformer.layers.basic import Layer, read


class RelativePositions(Layer):
    """Adds `table[bucket(key - query), head]` to attention's logits (Raffel et al., 2020).

    It adds them to a stack's mask, which attention turns into a bias on its logits anyway.
    """

    def __init__(self, num_heads: int, style: Style, two_way: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = self.weight("table", (style.buckets, num_heads), "zeros")
        self._reach, self._buckets = style.max_distance, _buckets(style, two_way)

    def call(self, hidden: tf.Tensor, position: tf.Tensor | None = None) -> tf.Tensor:
        """Add the biases `[batch, heads, queries, keys]`.

        There is a query at every key, or only one at `position` if that is given.
        """
        keys = tf.range(tf.shape(hidden)[-1])
        queries = keys if position is None else tf.reshape(position, [1])
        offsets = tf.clip_by_value(keys - queries[:, None], -self._reach, self._reach)
        buckets = tf.gather(self._buckets, offsets + self._reach)
        bias = tf.transpose(tf.gather(read(self.table, self.variable_dtype), buckets), [2, 0, 1])
        return tf.cast(hidden, bias.dtype) + bias / HIDDEN


def _buckets(style: Style, two_way: bool) -> np.ndarray:
    """Return the bucket of each key's offset from its query: exact if near, logarithmic if far."""
    offsets = np.arange(-style.max_distance, style.max_distance + 1)
    count = style.buckets // 2 if two_way else style.buckets
    distance, exact = np.abs(offsets) if two_way else np.maximum(-offsets, 0), count // 2
    share = np.log(np.maximum(distance, 1) / exact) / np.log(style.max_distance / exact)
    far = np.minimum(exact + (share * (count - exact) + 1e-9).astype(int), count - 1)
    return np.where(distance < exact, distance, far) + count * (two_way & (offsets > 0))
