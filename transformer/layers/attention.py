"""Multi-head attention."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from transformer.config.architecture import Style
from transformer.layers.basic import OURS, Layer, Linear, widen

HIDDEN = -1e9  # added to a float32 logit, it leaves that position no weight
_recorded: contextvars.ContextVar[list | None] = contextvars.ContextVar("recorded", default=None)


class KeyValues(NamedTuple):
    keys: tf.Tensor  # [batch, heads, length, depth]
    values: tf.Tensor


@keras.saving.register_keras_serializable("transformer")
class MultiHeadAttention(Layer):
    def __init__(self, d_model: int, num_heads: int, style: Style = OURS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.depth = num_heads, style.head_size or d_model // num_heads
        self.scale, inner = style.attention_scale or self.depth**-0.5, num_heads * self.depth
        self.query = Linear(d_model, inner, style.biases, **self.part("query"))
        # A bias on the keys would shift all of a query's logits alike, which softmax ignores.
        self.key = Linear(d_model, inner, use_bias=False, **self.part("key"))
        self.value = Linear(d_model, inner, style.biases, **self.part("value"))
        self.out = Linear(inner, d_model, style.biases, **self.part("output"))

    def call(self, x: tf.Tensor, memory: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        """Let `x` look at `memory`, but not where `hidden [batch, 1, queries or 1, keys]` is 1."""
        return self.attend(x, self.project(memory, tf.shape(hidden)[0]), hidden)

    def project(self, memory: tf.Tensor, batch: tf.Tensor) -> KeyValues:
        return KeyValues(*(self._split(part(memory), batch) for part in (self.key, self.value)))

    def attend(self, x: tf.Tensor, memory: KeyValues, hidden: tf.Tensor) -> tf.Tensor:
        weights = tf.cast(self.distribution(x, memory.keys, hidden), x.dtype)
        if (recorded := _recorded.get()) is not None:
            recorded.append((self.name, weights))
        heads = tf.transpose(tf.matmul(weights, memory.values), [0, 2, 1, 3])
        return self.out(tf.reshape(heads, [-1, self.num_heads * self.depth]))

    def distribution(self, x: tf.Tensor, keys: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        """The attention weights, `[batch, heads, queries, keys]`."""
        queries = self._split(self.query(x) * self.scale, tf.shape(keys)[0])
        logits = widen(tf.matmul(queries, keys, transpose_b=True))
        return tf.nn.softmax(logits + tf.cast(hidden, logits.dtype) * HIDDEN)

    def _split(self, x: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
        return tf.transpose(tf.reshape(x, [batch, -1, self.num_heads, self.depth]), [0, 2, 1, 3])


@contextlib.contextmanager
def recording_attention() -> Iterator[list[tuple[str, tf.Tensor]]]:
    """Yield a list that collects the name and the weights of each attention that is called."""
    recorded: list[tuple[str, tf.Tensor]] = []
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)
