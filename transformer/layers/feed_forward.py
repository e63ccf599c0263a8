"""The position-wise feed-forward network."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from transformer.config.architecture import Style
from transformer.layers.basic import OURS, Linear, Part

_ACTIVATIONS = {
    "relu": tf.nn.relu,
    "swish": tf.nn.silu,
    "gelu": tf.nn.gelu,
    "gelu_tanh": partial(tf.nn.gelu, approximate=True),
}


@keras.saving.register_keras_serializable("transformer")
class FeedForward(Part):
    """`activation(x W_1 + b_1) W_2 + b_2` at each position (section 3.3).

    The last axis goes from `d_model` to `d_ff` and back. If it is gated, the activation is
    multiplied by a second projection of `x`.
    """

    def __init__(self, d_model: int, d_ff: int, style: Style = OURS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.activation = _ACTIVATIONS[style.activation]
        self.inner = Linear(d_model, d_ff, style.biases, **self.part("inner"))
        self.gate = (
            Linear(d_model, d_ff, style.biases, **self.part("gate")) if style.gated else None
        )
        self.outer = Linear(d_ff, d_model, style.biases, **self.part("outer"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        inner = self.activation(self.inner(x))
        return self.outer(inner if self.gate is None else inner * self.gate(x))
