"""One layer of the encoder."""

import keras
import tensorflow as tf

from transformer.layers.attention import hidden_by
from transformer.layers.basic import flat, shaped_like
from transformer.layers.block import Block, run_part
from transformer.layers.dropout import seed_for


@keras.saving.register_keras_serializable("transformer")
class EncoderLayer(Block):
    """Self-attention and the feed-forward network, each in a residual connection (section 3.1)."""

    def call(
        self,
        x: tf.Tensor,
        hidden: tf.Tensor | None = None,
        training: bool | None = None,
        seed: tf.Tensor | None = None,
        mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Encode `x [batch, length, d_model]`, or `[tokens, d_model]`, into the same shape.

        `hidden [batch, 1, 1, length]` is 1 at padding. Without it, Keras's `mask` serves.
        """
        if hidden is None:
            hidden = hidden_by(mask, x)
        seed, batch = seed_for(training, seed), tf.shape(hidden if len(x.shape) == 2 else x)[0]

        def attend(y: tf.Tensor) -> tf.Tensor:
            return run_part(self.self_attention, batch, y, y, hidden)

        def transform(y: tf.Tensor) -> tf.Tensor:
            return run_part(self.feed_forward, batch, y)

        y = self.residual(flat(x), attend, self.self_attention_norm, seed, 0)
        y = self.residual(y, transform, self.feed_forward_norm, seed, 1)
        return shaped_like(y, x)
