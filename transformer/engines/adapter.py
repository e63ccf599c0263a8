"""One way to call any model, whether it takes six arguments, two, a list or a dictionary."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import tensorflow as tf

from transformer.errors import InputError
from transformer.layers.basic import widen
from transformer.layers.generate_mask import generate_mask
from transformer.layers.keras_model import in_order
from transformer.model import Transformer
from transformer.storage.variables import named_weights


class ModelAdapter:
    """A Keras model, and what the code around it needs to know about it."""

    def __init__(self, model: keras.Model) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(f"model must be a Keras model, not a {type(model).__name__}.")
        self.model = model
        # A Transformer has an architecture. Unless a subclass has replaced its `call`, it also has
        # faster ways to compute that. Only our own class is known to suit XLA and any length.
        self.architecture = model.architecture if isinstance(model, Transformer) else None
        self.has_fast_paths = isinstance(model, Transformer) and model.has_named_weights
        self.is_stock = type(model) is Transformer
        self.input_keys: list[str] | None = None  # only its data tells a subclassed model's keys
        self._arguments = _argument_names(model)

    def outputs(
        self, source: tf.Tensor, target: tf.Tensor, training: bool, seed: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """Call the model. Its main output comes back under the key "logits"."""
        model, names = self.model, self._arguments
        if self.has_fast_paths:
            return {"logits": model(source, target, training=training, seed=seed)}
        if len(names) == 6:
            values = training, *generate_mask(source, target)
            outputs = model(source, target, **dict(zip(names[2:], values, strict=True)))
        elif len(names) == 2:
            outputs = model(source, target, training=training)
        else:
            outputs = model(self._as_one_input(source, target), training=training)

        if isinstance(outputs, tuple | list):
            outputs = outputs[0]
        if not isinstance(outputs, Mapping):
            outputs = {"logits": outputs}
        logits = outputs.get("logits", next(iter(outputs.values())))
        if len(names) == 1:  # its input may have been padded to a declared length
            logits = logits[:, : tf.shape(target)[1]]
        return {**outputs, "logits": logits}

    def logits(self, source: tf.Tensor, target: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return the logits `[batch, target, vocabulary]`, in at least float32."""
        return widen(self.outputs(source, target, training)["logits"])

    def note_keys(self, element: Any) -> None:
        """Remember the keys of an element of the data, if it has its inputs in a dictionary."""
        if isinstance(element, tuple | list) and isinstance(element[0], Mapping):
            self.input_keys = in_order(element[0])

    def readable_names(self) -> dict[str, str]:
        """Map each weight's name in files, which may be a mere number, to one for people."""
        weights = named_weights(self.model).items()
        return {name: name if self.has_fast_paths else weight.path for name, weight in weights}

    def set_precision(self, policy: str) -> None:
        for layer in self._layers_with_a_policy():
            layer.dtype_policy = policy

    @contextlib.contextmanager
    def in_float32(self) -> Iterator[None]:
        """Switch mixed precision off for a while."""
        mixed = [
            (layer, layer.dtype_policy)
            for layer in self._layers_with_a_policy()
            if layer.compute_dtype != layer.variable_dtype
        ]
        try:
            for layer, _ in mixed:
                layer.dtype_policy = "float32"
            yield
        finally:
            for layer, policy in mixed:
                layer.dtype_policy = policy

    def _layers_with_a_policy(self) -> list[keras.layers.Layer]:
        """Our layers compute in the dtype of their input, which the model sets."""
        return [self.model] if self.has_fast_paths else self.model._flatten_layers()

    def _as_one_input(self, source: tf.Tensor, target: tf.Tensor) -> Any:
        declared = getattr(self.model, "_inputs_struct", None)  # a functional model's inputs
        if declared is None:
            if self.input_keys:
                return dict(zip(self.input_keys, (source, target), strict=True))
            return [source, target]
        keys: Any = in_order(declared) if isinstance(declared, Mapping) else [0, 1]
        source = _to_length(source, declared[keys[0]].shape[1])
        target = _to_length(target, declared[keys[1]].shape[1])
        if isinstance(declared, Mapping):
            return {keys[0]: source, keys[1]: target}
        return type(declared)([source, target])


def _argument_names(model: keras.Model) -> list[str]:
    """Return the arguments of `call` that we fill. Keras takes all but two only by name."""
    parameters = inspect.signature(model.call).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(named) >= 6:
        return [p.name for p in named[:6]]
    needed = [p.name for p in named if p.default is p.empty and p.name != "training"]
    inputs = tf.nest.flatten(getattr(model, "_inputs_struct", [None, None]))
    if len(needed) not in (1, 2) or len(inputs) != 2 or isinstance(model, keras.Sequential):
        raise InputError(
            "The model must take a source and a target: as model([source, target_in]), in a "
            "dictionary, or with six arguments under any names: (inp, tar_inp, training, "
            "encoder_padding_mask, decoder_look_ahead_mask, decoder_padding_mask)."
        )
    return needed


def _to_length(ids: tf.Tensor, length: int | None) -> tf.Tensor:
    """Pad `ids` for an input that was declared with a length."""
    if length is None:
        return ids
    return tf.ensure_shape(tf.pad(ids, [(0, 0), (0, length - tf.shape(ids)[1])]), [None, length])
