"""The position-wise feed-forward network."""

from typing import Any

import keras
import tensorflow as tf

from transformer.layers.basic import Layer, Linear


@keras.saving.register_keras_serializable("transformer")
class FeedForward(Layer):
    def __init__(self, d_model: int, d_ff: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.inner = Linear(d_model, d_ff, **self.part("inner"))
        self.outer = Linear(d_ff, d_model, **self.part("outer"))

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.outer(tf.nn.relu(self.inner(x)))
