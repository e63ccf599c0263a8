"""One layer of the decoder, over a whole sentence or one cached position."""

from collections.abc import Callable

import keras
import tensorflow as tf

from transformer.layers.attention import KeyValues, hidden_by
from transformer.layers.basic import flat, shaped_like
from transformer.layers.block import Block, Sublayer, run_part
from transformer.layers.dropout import seed_for
from transformer.layers.generate_mask import future_mask


@keras.saving.register_keras_serializable("transformer")
class DecoderLayer(Block):
    """Masked self-attention, attention to the source, and the feed-forward network (section 3.1).

    Each is inside a residual connection.
    """

    has_cross_attention = True

    def call(
        self,
        x: tf.Tensor,
        memory: tf.Tensor,
        target_hidden: tf.Tensor | None = None,
        source_hidden: tf.Tensor | None = None,
        training: bool | None = None,
        seed: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Decode `x [batch, length, d_model]`, or `[tokens, d_model]`, into the same shape.

        `memory` is the encoder's output. `target_hidden` is `[batch, 1, length, length]`, and
        `source_hidden` is `[batch, 1, 1, source]`.

        In both masks 1 hides. By default they hide the future, and what Keras's mask does.
        """
        if target_hidden is None:
            target_hidden = future_mask(tf.shape(x)[1])
        if source_hidden is None:
            source_hidden = hidden_by(memory_mask, memory)
        batch = tf.shape(source_hidden if len(x.shape) == 2 else x)[0]
        if len(x.shape) == 3:  # flat activations cannot tell the size of the batch, so masks must
            rows = tf.zeros([batch, 1, 1, 1])
            target_hidden = tf.cast(target_hidden, rows.dtype) + rows
            source_hidden = tf.cast(source_hidden, rows.dtype) + rows

        def attend_to_target(y: tf.Tensor) -> tf.Tensor:
            return run_part(self.self_attention, batch, y, y, target_hidden)

        def attend_to_source(y: tf.Tensor) -> tf.Tensor:
            return run_part(self.cross_attention, batch, y, flat(memory), source_hidden)

        seed = seed_for(training, seed)
        y = self._sublayers(flat(x), attend_to_target, attend_to_source, batch, seed)
        return shaped_like(y, x)

    def step(
        self,
        x: tf.Tensor,
        position: tf.Tensor,
        remember: Callable[[KeyValues], KeyValues],
        memory: KeyValues,
        target_hidden: tf.Tensor,
        source_hidden: tf.Tensor,
    ) -> tf.Tensor:
        """Decode one position. `remember` adds its keys and values to those before it."""
        hypotheses = tf.shape(x)[0]

        def attend_to_past(y: tf.Tensor) -> tf.Tensor:
            past = remember(self.self_attention.project(y, hypotheses, position))
            return self.self_attention.attend(y, past, target_hidden, position)

        def attend_to_source(y: tf.Tensor) -> tf.Tensor:
            return self.cross_attention.attend(y, memory, source_hidden)

        return self._sublayers(x, attend_to_past, attend_to_source, hypotheses)

    def _sublayers(
        self,
        x: tf.Tensor,
        attend_to_target: Sublayer,
        attend_to_source: Sublayer,
        batch: tf.Tensor,
        seed: tf.Tensor | None = None,
    ) -> tf.Tensor:
        def transform(y: tf.Tensor) -> tf.Tensor:
            return run_part(self.feed_forward, batch, y)

        x = self.residual(x, attend_to_target, self.self_attention_norm, seed, 0)
        x = self.residual(x, attend_to_source, self.cross_attention_norm, seed, 1)
        return self.residual(x, transform, self.feed_forward_norm, seed, 2)
