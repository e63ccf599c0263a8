"""Projection, normalisation and dropout: what the larger layers are made of."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from transformer.architecture import NORM_EPSILON


class Layer(keras.layers.Layer):
    """A Keras layer that has its weights from the start and computes in its input's dtype.

    So the model sets the precision in one place, for `call` and for cached decoding alike.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.built = True

    def part(self, name: str) -> dict[str, Any]:
        """Keywords for a sublayer. Its dotted name becomes that of its weights in files."""
        return {"name": f"{self.name}.{name}", "dtype": self.variable_dtype}

    def weight(self, name: str, shape: tuple[int, ...], initializer: Any) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer=initializer, autocast=False)


class Linear(Layer):
    def __init__(self, inputs: int, outputs: int, use_bias: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.weight("kernel", (inputs, outputs), "glorot_uniform")
        self.bias = self.weight("bias", (outputs,), "zeros") if use_bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = tf.matmul(x, read(self.kernel, x.dtype))
        return y if self.bias is None else tf.nn.bias_add(y, read(self.bias, x.dtype))


class LayerNorm(Layer):
    def __init__(self, d_model: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = self.weight("scale", (d_model,), "ones")
        self.offset = self.weight("offset", (d_model,), "zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        wide = widen(x)
        y = layer_norm(wide, read(self.scale, wide.dtype), read(self.offset, wide.dtype))
        return tf.cast(y, x.dtype)


@tf.custom_gradient
def layer_norm(x: tf.Tensor, scale: tf.Tensor, offset: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """Normalise each row. The closed-form gradient passes over memory half as often as autodiff."""
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    inverse_std = tf.math.rsqrt(tf.reduce_mean(centred * centred, -1, keepdims=True) + NORM_EPSILON)
    normal = centred * inverse_std

    def gradient(dy: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        dy = tf.convert_to_tensor(dy)
        along = dy * normal
        weights = scale[:, None] / scale.shape[0]  # a product with this is a scaled row mean
        dx = dy * scale - tf.matmul(dy, weights) - normal * tf.matmul(along, weights)
        return dx * inverse_std, tf.reduce_sum(along, 0), tf.reduce_sum(dy, 0)

    return tf.nn.bias_add(normal * scale, offset), gradient


def dropout(x: tf.Tensor, rate: float, seed: tf.Tensor | None, site: int) -> tf.Tensor:
    """Zero a share of `x`, as a pure function of `seed` and `site`. Without a seed, do nothing.

    Outside XLA an element costs 8 random bits instead of 32, so the rate is rounded to 256ths.
    """
    threshold = min(round(rate * 256), 255)
    if seed is None or threshold == 0:
        return x
    width = x.shape[-1]
    shape, own = [tf.shape(x)[0], -(-width // 4)], seed + tf.constant([0, site], seed.dtype)
    if tf.__internal__.get_enclosing_xla_context():  # XLA fuses the usual way into its neighbours
        return tf.nn.experimental.stateless_dropout(x, threshold / 256, own)
    words = tf.random.stateless_uniform(shape, own, None, None, tf.int32)
    octets = tf.reshape(tf.bitcast(words, tf.uint8), [-1, words.shape[-1] * 4])
    keep = (octets if width % 4 == 0 else octets[:, :width]) >= threshold
    return x * (tf.cast(keep, x.dtype) * (256 / (256 - threshold)))


def spared(ids: tf.Tensor, rate: float, seed: tf.Tensor | None, site: int) -> tf.Tensor | None:
    """Which of `ids` word dropout leaves in place; None for all of them."""
    if seed is None or not rate:
        return None
    own = seed + tf.constant([0, site], seed.dtype)
    return tf.random.stateless_uniform(tf.shape(ids), own) >= rate


def read(weight: keras.Variable, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.convert_to_tensor(weight.value), dtype)


def widen(x: tf.Tensor) -> tf.Tensor:
    """At least float32: sums and exponentials overflow in half precision."""
    return tf.cast(x, tf.float32) if x.dtype.size < 4 else x
