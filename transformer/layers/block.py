"""What encoder and decoder layers share: their sublayers, and the residual connection."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from transformer.config.architecture import Style
from transformer.layers.attention import MultiHeadAttention
from transformer.layers.basic import OURS, LayerNorm, Part, flat, in_batches
from transformer.layers.dropout import dropout
from transformer.layers.feed_forward import FeedForward

MakeLayer = Callable[..., keras.layers.Layer]
Sublayer = Callable[[tf.Tensor], tf.Tensor]


class Block(Part):
    """Self-attention, a feed-forward network, and the residual connection around each.

    `attention(d_model, num_heads)` and `feed_forward(d_model, d_ff)` make the sublayers.
    """

    has_cross_attention = False
    first_site = 0  # of its dropout: see `number_sites`

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_ff: int,
        dropout: float = 0.1,
        norm: str = "pre",
        style: Style = OURS,
        attention: MakeLayer | None = None,
        feed_forward: MakeLayer | None = None,
        exact_dropout: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.dropout, self.exact_dropout, self.pre_norm = dropout, exact_dropout, norm == "pre"

        def make(kind: MakeLayer, name: str, size: int, **more: Any) -> keras.layers.Layer:
            is_ours = isinstance(kind, type) and issubclass(kind, Part)
            if is_ours:
                return kind(d_model, size, style=style, **more, **self.part(name))
            return kind(d_model, size)

        attention, rotary = attention or MultiHeadAttention, style.positions == "rotary"
        self.self_attention = make(attention, "self_attention", num_heads, rotary=rotary)
        self.self_attention_norm = LayerNorm(d_model, style, **self.part("self_attention_norm"))
        self.feed_forward = make(feed_forward or FeedForward, "feed_forward", d_ff)
        self.feed_forward_norm = LayerNorm(d_model, style, **self.part("feed_forward_norm"))
        if self.has_cross_attention:
            self.cross_attention = make(attention, "cross_attention", num_heads)
            self.cross_attention_norm = LayerNorm(
                d_model, style, **self.part("cross_attention_norm")
            )

    def residual(
        self,
        x: tf.Tensor,
        sublayer: Sublayer,
        norm: LayerNorm,
        seed: tf.Tensor | None = None,
        site: int = 0,
    ) -> tf.Tensor:
        """Return `x + Dropout(Sublayer(Norm(x)))`.

        With post-norm it is the paper's `Norm(x + Dropout(Sublayer(x)))` (sections 3.1 and 5.4).
        `site` numbers a layer's dropouts, so that each draws other numbers from the seed.
        """
        y = sublayer(norm(x) if self.pre_norm else x)
        y = x + dropout(y, self.dropout, seed, self.first_site + site, self.exact_dropout)
        return y if self.pre_norm else norm(y)


def run_part(layer: keras.layers.Layer, batch: tf.Tensor, *inputs: tf.Tensor) -> tf.Tensor:
    """Call a sublayer on flat activations, and perhaps a mask.

    A layer with a `call` of its own gets the activations as `[batch, length, d_model]`.
    """
    if type(layer).call in (FeedForward.call, MultiHeadAttention.call):
        return layer(*inputs)
    shaped = [in_batches(x, batch) if len(x.shape) == 2 else x for x in inputs]
    return tf.cast(flat(layer(*shaped)), inputs[0].dtype)
