"""What lets the Transformer serve as any Keras model: `compile`, `fit` and `summary`."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.console import warn
from transformer.errors import InputError, require_private

_AFTER_IDS = "training", "encoder_padding_mask", "decoder_look_ahead_mask", "decoder_padding_mask"
# The shortest stems count only as whole words, because "sentence" and "start" hold them too.
_SOURCE_WORD = re.compile(r"enc|.*(src|source|encod).*")
_TARGET_WORD = re.compile(r"tar|dec|.*(tgt|trg|targ|decod).*")


class KerasModel(keras.Model):
    """`fit` takes `((source, target_in), target_out)`, and padding counts for nothing."""

    def __call__(self, inp: Any, tar_inp: Any = None, *args: Any, **kwargs: Any) -> tf.Tensor:
        # Keras allows only tensors by position, and `training` is none.
        kwargs |= dict(zip(_AFTER_IDS[: len(args)], args, strict=True))
        if tar_inp is not None:
            return super().__call__(_dense(inp), _dense(tar_inp), **kwargs)
        source, target = map(_dense, sides(inp))
        if isinstance(source, keras.KerasTensor):  # a functional model is being put together
            return super().__call__(source, target, **kwargs)
        # `fit` hands its batches over as they are, and `pad_sequences` pads them in front.
        source_shift, target_shift = leading_padding(source), leading_padding(target)
        source, target = rolled(source, source_shift), rolled(target, target_shift)
        return rolled(super().__call__(source, target, **kwargs), -target_shift)

    def export(self, filepath: Any, *args: Any, input_signature: Any = None, **kwargs: Any) -> Any:
        """Export a function of `[source, target_in]`, each of any size."""
        ids = [keras.InputSpec("int32", (None, None), name=name) for name in ("source", "target")]
        return super().export(filepath, *args, input_signature=input_signature or [ids], **kwargs)

    def compile(self, optimizer: Any = "adam", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """Compile as Keras does, with a cross-entropy that takes logits and ignores padding.

        By name, the cross-entropy would take our logits for probabilities.
        """
        if loss is None or loss == "sparse_categorical_crossentropy":
            loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        elif isinstance(loss, keras.losses.Loss) and loss.get_config().get("from_logits") is False:
            raise InputError("This model gives logits: give the loss from_logits=True.")
        require_private(keras.layers.Masking()(tf.ones([1, 1, 1])), "_keras_mask")  # see `_masked`
        super().compile(optimizer, loss, *args, **kwargs)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> tf.Tensor:
        y = None if y is None else _dense(y)
        return super().compute_loss(x, y, _masked(y_pred, y), *args, **kwargs)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        y = None if y is None else _dense(y)
        return super().compute_metrics(x, y, _masked(y_pred, y), sample_weight)

    def summary(self, *_: Any, print_fn: Callable[[str], Any] | None = None, **__: Any) -> None:
        """Print the sizes, and each layer's weights."""
        shape, rows = (
            self.architecture,
            [(layer.name, layer.count_params()) for layer in self.layers],
        )
        trainable = sum(weight.shape.num_elements() for weight in self.trainable_weights)
        rows += [("total", self.count_params()), ("trainable", trainable)]
        lines = [
            f"{type(self).__name__}: {shape.num_layers}+{shape.num_decoder_layers} layers, width "
            f"{shape.d_model}, feed-forward {shape.d_ff}, {shape.num_heads} heads",
            f"source ids below {shape.vocab_sizes[0]:,} and target ids, each [batch, length] -> "
            f"logits [batch, length, {shape.vocab_sizes[1]}]",
            *(f"  {name:24}{count:>14,}" for name, count in rows),
        ]
        (print_fn or print)("\n".join(lines))


def sides(inputs: Any) -> tuple[Any, Any]:
    """Return the source and the target's input, of a pair or a dictionary."""
    if not isinstance(inputs, tuple | list | Mapping) or len(inputs) != 2:
        raise InputError(
            "The model takes two inputs: give batches of ((source, target_in), target_out)."
        )
    source, target = map(inputs.get, in_order(inputs)) if isinstance(inputs, Mapping) else inputs
    return source, target


def in_order(inputs: Mapping[str, Any]) -> list[str]:
    """Return the source's key and the target's: by the words in them, or else as they come."""

    def lateness(key: str) -> int:
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key)]
        return any(map(_TARGET_WORD.fullmatch, words)) - any(map(_SOURCE_WORD.fullmatch, words))

    keys = sorted(inputs, key=lateness)
    if len(keys) == 2 and lateness(keys[0]) == lateness(keys[1]):
        warn(
            f"Their names do not tell the inputs apart, so {keys[0]!r} is taken as the source and "
            f"{keys[1]!r} as the target. To choose, put 'source' or 'target' into a name."
        )
    return keys


class WeightSample:
    """A few of a model's weights, enough to tell later whether any were trained or loaded."""

    def __init__(self, model: keras.Model) -> None:
        matrices = [weight for weight in model.weights if len(weight.shape) > 1]
        self._weights = matrices[:1] + matrices[-1:]
        self._values = self._read()

    def is_unchanged(self) -> bool:
        return self._read() == self._values

    def _read(self) -> list[bytes]:
        return [np.asarray(weight.value[-64:]).tobytes() for weight in self._weights]


def _dense(ids: Any) -> Any:
    """Return ids as a padded tensor that has at least one column."""
    if isinstance(ids, tf.RaggedTensor):
        ids = ids.to_tensor()
        return tf.pad(ids, [(0, 0), (0, tf.maximum(1 - tf.shape(ids)[1], 0))])
    ids = tf.constant(ids) if isinstance(ids, list) else ids
    if len(ids.shape) == 2 and ids.shape[1] == 0:
        return tf.zeros([tf.shape(ids)[0], 1], tf.int32)
    return ids


def leading_padding(ids: tf.Tensor) -> tf.Tensor:
    """Return the number of zeros in front of each row of `ids [batch, length]`."""
    return tf.argmax(tf.cast(tf.not_equal(ids, 0), tf.int32), 1, output_type=tf.int32)


def rolled(x: tf.Tensor, shifts: tf.Tensor) -> tf.Tensor:
    """Move each row left by its shift. What falls off in front comes in behind."""
    length = tf.shape(x)[1]
    return tf.gather(x, (tf.range(length) + shifts[:, None]) % length, batch_dims=1)


def _masked(logits: Any, labels: Any) -> Any:
    if labels is not None:
        logits._keras_mask = keras.ops.not_equal(labels, 0)
    return logits
