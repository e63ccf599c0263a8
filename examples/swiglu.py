"""One changed layer: python train.py pairs.tsv --architecture examples/swiglu.py:build"""

import keras

from transformer import Transformer


class SwiGLU(keras.layers.Layer):
    def __init__(self, d_model, d_ff):
        super().__init__()
        hidden = 2 * d_ff // 3  # for as many weights as the stock layer has
        self.inner, self.gate = keras.layers.Dense(hidden, "silu"), keras.layers.Dense(hidden)
        self.outer = keras.layers.Dense(d_model)

    def call(self, x):  # [batch, length, d_model]
        return self.outer(self.inner(x) * self.gate(x))


def build(source_vocab_size, target_vocab_size, **settings):
    """`settings` are the sizes and the dropout that the stock model would get."""
    return Transformer(source_vocab_size, target_vocab_size, feed_forward=SwiGLU, **settings)
