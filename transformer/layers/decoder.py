"""One layer of the decoder, over a whole sentence or one cached position."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from transformer.config.architecture import Style
from transformer.layers.attention import KeyValues, MultiHeadAttention
from transformer.layers.basic import OURS, LayerNorm
from transformer.layers.encoder import Block

Sublayer = Callable[[tf.Tensor], tf.Tensor]


@keras.saving.register_keras_serializable("transformer")
class DecoderLayer(Block):
    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_ff: int,
        dropout: float = 0.1,
        norm: str = "pre",
        style: Style = OURS,
        **kwargs: Any,
    ) -> None:
        super().__init__(d_model, num_heads, d_ff, dropout, norm, style, **kwargs)
        self.cross_attention = MultiHeadAttention(
            d_model, num_heads, style, **self.part("cross_attention")
        )
        self.cross_attention_norm = LayerNorm(d_model, style, **self.part("cross_attention_norm"))

    def call(
        self,
        x: tf.Tensor,
        memory: tf.Tensor,
        target_hidden: tf.Tensor,
        source_hidden: tf.Tensor,
        seed: tf.Tensor | None = None,
    ) -> tf.Tensor:
        return self._sublayers(
            x,
            lambda y: self.self_attention(y, y, target_hidden),
            lambda y: self.cross_attention(y, memory, source_hidden),
            seed,
        )

    def step(
        self,
        x: tf.Tensor,
        remember: Callable[[KeyValues], KeyValues],
        memory: KeyValues,
        target_hidden: tf.Tensor,
        source_hidden: tf.Tensor,
    ) -> tf.Tensor:
        """Decode one position. `remember` adds its keys and values to those before it."""

        def attend_to_past(y: tf.Tensor) -> tf.Tensor:
            past = remember(self.self_attention.project(y, tf.shape(y)[0]))
            return self.self_attention.attend(y, past, target_hidden)

        return self._sublayers(
            x, attend_to_past, lambda y: self.cross_attention.attend(y, memory, source_hidden)
        )

    def _sublayers(
        self, x: tf.Tensor, to_target: Sublayer, to_source: Sublayer, seed: tf.Tensor | None = None
    ) -> tf.Tensor:
        x = self.residual(x, to_target, self.self_attention_norm, seed, 0)
        x = self.residual(x, to_source, self.cross_attention_norm, seed, 1)
        return self.residual(x, self.feed_forward, self.feed_forward_norm, seed, 2)
