"""Ids to vectors, with sinusoidal positions, and vectors back to logits."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.config.architecture import Style, position_waves
from transformer.layers.basic import OURS, Layer, read, widen


@keras.saving.register_keras_serializable("transformer")
class Embedding(Layer):
    """`table[id] * √d_model`, plus the position's sines and cosines (sections 3.4 and 3.5).

    Channel 2i of position p gets `sin(p / 10000^(2i / d_model))`, and channel 2i + 1 its cosine.
    """

    def __init__(
        self,
        vocab_size: int,
        d_model: int,
        style: Style = OURS,
        adds_positions: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = False
        self.d_model, self.positions = d_model, style.positions
        self.adds_positions = adds_positions and style.adds_positions
        self.scale = style.embedding_scale or d_model**0.5
        initializer = keras.initializers.RandomNormal(stddev=d_model**-0.5)
        self.table = self.weight("table", (vocab_size, d_model), initializer)

    def call(
        self, ids: tf.Tensor, start: tf.Tensor | int = 0, kept: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Turn `[batch, length]` ids, the first at position `start`, into `[tokens, d_model]`.

        Where `kept` is False, only the position shows.
        """
        # Gathering from the variable itself would make TensorFlow copy it at every other read.
        x = tf.gather(read(self.table, self.variable_dtype), ids) * self.scale
        if kept is not None:
            x *= tf.cast(kept, x.dtype)[:, :, None]
        if self.adds_positions:
            positions = tf.cast(start + tf.range(tf.shape(ids)[1]), x.dtype)
            waves = position_waves(self.d_model, self.positions)
            rates, phases = (np.asarray(a, self.variable_dtype) for a in waves)
            x += tf.sin(positions[:, None] * rates + phases)  # a phase of π/2 gives a cosine
        return tf.reshape(x, [-1, self.d_model])

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        """Return `x tableᵀ`: from `[tokens, d_model]` to `[tokens, vocabulary]`."""
        return widen(tf.matmul(x, read(self.table, x.dtype), transpose_b=True))


class LogitsBias(Layer):
    """An imported model's fixed liking for each id, and its ban on those that are no text."""

    def __init__(self, vocab_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.bias = self.weight("bias", (vocab_size,), "zeros")
        self.bias.trainable = False

    def call(self, logits: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(logits, read(self.bias, logits.dtype))
