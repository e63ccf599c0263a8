"""Projection and normalisation: what the larger layers are made of."""

import inspect
from typing import Any

import keras
import tensorflow as tf

from transformer.config.architecture import Style

OURS = Style()


class Layer(keras.layers.Layer):
    """A Keras layer that has its weights from the start and computes in its input's dtype.

    So the model sets the precision in one place, for `call` and for cached decoding alike.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.built = self.supports_masking = True

    def part(self, name: str) -> dict[str, Any]:
        """Return the keywords for a sublayer.

        Its dotted name becomes that of its weights in files.
        """
        return {"name": f"{self.name}.{name}", "dtype": self.variable_dtype}

    def weight(self, name: str, shape: tuple[int, ...], initializer: Any) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer=initializer, autocast=False)


class Part(Layer):
    """A layer that people also use in their own models. It keeps the shape of its first input."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "Part":
        """Remember the constructor's arguments. Keras does not, because one of them is a Style."""
        layer = super().__new__(cls, *args, **kwargs)
        names = list(inspect.signature(cls.__init__).parameters)[1:]
        vars(layer)["_arguments"] = dict(zip(names, args, strict=False)) | kwargs
        return layer

    def get_config(self) -> dict[str, Any]:
        config = {**self._arguments, "name": self.name}
        return {**config, "style": vars(config["style"])} if "style" in config else config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Part":
        return cls(**{**config, "style": Style(**config["style"])} if "style" in config else config)

    def compute_output_spec(self, x: Any, *_: Any, **__: Any) -> keras.KerasTensor:
        return keras.KerasTensor(x.shape, x.dtype)


class Linear(Layer):
    """`x W + b`, from `[..., inputs]` to `[..., outputs]`."""

    def __init__(self, inputs: int, outputs: int, use_bias: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.weight("kernel", (inputs, outputs), "glorot_uniform")
        self.bias = self.weight("bias", (outputs,), "zeros") if use_bias else None

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = tf.matmul(flat(x), read(self.kernel, x.dtype))
        if self.bias is not None:
            y = tf.nn.bias_add(y, read(self.bias, x.dtype))
        return shaped_like(y, x)


class LayerNorm(Layer):
    """`(x - mean) / std * scale + offset` over the last axis, `d_model` (section 3.1).

    The kind "rms" has no offset, and does not subtract the mean.
    """

    def __init__(self, d_model: int, style: Style = OURS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = style.norm_epsilon
        self.scale = self.weight("scale", (d_model,), "ones")
        rms = style.norm_kind == "rms"
        self.offset = None if rms else self.weight("offset", (d_model,), "zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        y = widen(flat(x))
        # A product with this is each row's mean. Its gradient is cheaper than `reduce_mean`'s.
        to_mean = tf.constant(1 / y.shape[1], y.dtype, [y.shape[1], 1])
        if self.offset is not None:
            y -= y @ to_mean
        y *= tf.math.rsqrt(tf.square(y) @ to_mean + self.epsilon)
        y *= read(self.scale, y.dtype)
        if self.offset is not None:
            y = tf.nn.bias_add(y, read(self.offset, y.dtype))
        return shaped_like(tf.cast(y, x.dtype), x)


def flat(x: tf.Tensor) -> tf.Tensor:
    """Turn `[batch, length, width]` into `[tokens, width]`."""
    return x if len(x.shape) == 2 else tf.reshape(x, [-1, x.shape[-1]])


def shaped_like(y: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
    """Undo `flat(x)` for a result `y`, which may have another width."""
    if len(x.shape) == 2:
        return y
    return tf.reshape(y, [*tf.unstack(tf.shape(x)[:-1]), y.shape[-1]])


def in_batches(x: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    """Turn `[tokens, width]` into `[batch, length, width]`."""
    return tf.reshape(x, [batch, -1, x.shape[-1]])


def read(weight: keras.Variable, dtype: tf.DType) -> tf.Tensor:
    return tf.cast(tf.convert_to_tensor(weight.value), dtype)


def widen(x: tf.Tensor) -> tf.Tensor:
    """Cast to at least float32, because sums and exponentials overflow in half precision."""
    return tf.cast(x, tf.float32) if x.dtype.size < 4 else x
