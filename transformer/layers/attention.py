"""Multi-head attention."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from transformer.config.architecture import Style
from transformer.layers.basic import OURS, Linear, Part, flat, shaped_like, widen

HIDDEN = -1e9  # added to a float32 logit, it leaves that position no weight
_recorded: contextvars.ContextVar[list | None] = contextvars.ContextVar("recorded", default=None)


class KeyValues(NamedTuple):
    keys: tf.Tensor  # [batch, heads, length, depth]
    values: tf.Tensor


@keras.saving.register_keras_serializable("transformer")
class MultiHeadAttention(Part):
    """`Concat(head_1, ..., head_h) W_O`, where a head is `softmax(Q Kᵀ / √depth) V` (section 3.2).

    Q is a projection of `x`, and K and V are projections of `memory`. `x`, `memory` and the result
    are `[batch, length, d_model]`, or `[tokens, d_model]` inside `Transformer`. To try another kind
    of attention, override `distribution`.
    """

    def __init__(
        self, d_model: int, num_heads: int, style: Style = OURS, rotary: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.depth = num_heads, style.head_size or d_model // num_heads
        self.scale, self.rotary = style.attention_scale or self.depth**-0.5, rotary
        inner = num_heads * self.depth
        self.query = Linear(d_model, inner, style.biases, **self.part("query"))
        # A bias on the keys would shift all of a query's logits alike, which softmax ignores.
        self.key = Linear(d_model, inner, use_bias=False, **self.part("key"))
        self.value = Linear(d_model, inner, style.biases, **self.part("value"))
        self.out = Linear(inner, d_model, style.biases, **self.part("output"))

    def call(
        self,
        x: tf.Tensor,
        memory: tf.Tensor,
        hidden: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Let `x` look at `memory`, but not where `hidden [batch, 1, queries or 1, keys]` is 1.

        Keras fills in `memory_mask` after an `Embedding(mask_zero=True)`.
        """
        if hidden is None:
            hidden = hidden_by(memory_mask, memory)
        batch = tf.shape(hidden if len(x.shape) == 2 else x)[0]
        return shaped_like(self.attend(flat(x), self.project(flat(memory), batch), hidden), x)

    def project(self, memory: tf.Tensor, batch: tf.Tensor, start: tf.Tensor | int = 0) -> KeyValues:
        """Return the keys and values of `memory [tokens, d_model]`, from position `start` on."""
        keys, values = (self._split(part(memory), batch) for part in (self.key, self.value))
        return KeyValues(rotate(keys, start) if self.rotary else keys, values)

    def attend(
        self, x: tf.Tensor, memory: KeyValues, hidden: tf.Tensor, start: tf.Tensor | int = 0
    ) -> tf.Tensor:
        """Return what the queries of `x [tokens, d_model]` read in `memory`, in the same shape."""
        queries = self._split(self.query(x) * self.scale, tf.shape(memory.keys)[0])
        if self.rotary:
            queries = rotate(queries, start)
        weights = tf.cast(self.distribution(queries, memory.keys, hidden), x.dtype)
        if (recorded := _recorded.get()) is not None:
            recorded.append((self.name, weights))
        heads = tf.transpose(tf.matmul(weights, memory.values), [0, 2, 1, 3])
        return self.out(tf.reshape(heads, [-1, self.num_heads * self.depth]))

    def distribution(self, queries: tf.Tensor, keys: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        """Return the weights `[batch, heads, queries, keys]`. The queries are already scaled."""
        logits = widen(tf.matmul(queries, keys, transpose_b=True))
        return tf.nn.softmax(logits + tf.cast(hidden, logits.dtype) * HIDDEN)

    def _split(self, x: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
        """Turn `[tokens, heads * depth]` into `[batch, heads, length, depth]`."""
        return tf.transpose(tf.reshape(x, [batch, -1, self.num_heads, self.depth]), [0, 2, 1, 3])


def rotate(x: tf.Tensor, start: tf.Tensor | int) -> tf.Tensor:
    """Give `[batch, heads, length, depth]` rotary positions (Su et al., 2021).

    Channel i and channel i + depth / 2 are a pair, which turns by an angle that grows with the
    position. The product of a query and a key then depends only on their distance.
    """
    half = x.shape[-1] // 2
    rates = (10000.0 ** (-np.arange(half) / half)).astype(np.float32)
    positions = tf.cast(start + tf.range(tf.shape(x)[2]), tf.float32)
    angles = positions[:, None] * np.concatenate([-rates, rates])  # [length, depth]
    cos, sin = tf.cast(tf.cos(angles), x.dtype), tf.cast(tf.sin(angles), x.dtype)
    first, second = tf.split(x, 2, -1)
    return x * cos + tf.concat([second, first], -1) * sin


def hidden_by(keras_mask: tf.Tensor | None, x: tf.Tensor) -> tf.Tensor:
    """Turn Keras's mask of `x [batch, length, width]`, in which True is kept, into ours."""
    kept = tf.ones(tf.shape(x)[:2]) if keras_mask is None else tf.cast(keras_mask, tf.float32)
    return 1 - kept[:, None, None, :]


@contextlib.contextmanager
def recording_attention() -> Iterator[list[tuple[str, tf.Tensor]]]:
    """Yield a list that collects the name and the weights of each attention that is called."""
    recorded: list[tuple[str, tf.Tensor]] = []
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)
