"""One way to call any model, whether it takes six arguments, two, a list or a dictionary.

Only this file asks whether a model is our own Transformer. The others ask it what the model can do.
"""

import contextlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.errors import InputError
from transformer.layers.basic import widen
from transformer.layers.dropout import drawing_seeds_from
from transformer.layers.generate_mask import generate_mask
from transformer.layers.keras_model import WeightSample, in_order, leading_padding, rolled
from transformer.model import SOURCE, TARGET, Transformer
from transformer.storage.probe import Probe
from transformer.storage.variables import named_weights

_LEAST_PROBABILITY = 1e-30
_TOO_LONG_ERRORS = tf.errors.InvalidArgumentError, ValueError


class ModelAdapter:
    """A Keras model, and all that the code around it needs to know about it."""

    def __init__(self, model: keras.Model) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(f"model must be a Keras model, not a {type(model).__name__}.")
        self.model = model
        is_transformer = isinstance(model, Transformer)
        self.architecture = model.architecture if is_transformer else None
        self.weight_count = model.architecture.weight_count if is_transformer else 0  # 0: unknown
        # The fused loss and the cached decoder go around `call`, unless a subclass has its own.
        has_our_call = is_transformer and model.has_named_weights
        self.for_fast_paths: Transformer | None = model if has_our_call else None
        self.d_model = model.architecture.d_model if has_our_call else None
        # Other layers may have a table of positions, or refuse XLA, as cuDNN's LSTM does.
        self._is_stock = is_stock = type(model) is Transformer and model.has_only_our_layers()
        self.takes_any_length = self.suits_xla = self.is_tuned_by_hand = is_stock
        self.custom_name = None if is_stock else type(model).__name__
        self.input_keys: list[str] | None = None  # of a subclassed model that takes a dictionary
        self._arguments = _argument_names(model)

        # Of any but the stock model, `build` finds these out.
        self.is_built = is_stock
        self.vocab_sizes: tuple[int | None, int | None] = (
            self.architecture.vocab_sizes if self.architecture else (None, None)
        )
        self.gives_probabilities = False  # it ends in a softmax
        self._lengths_that_work = [1, 1]
        self._length_limits: list[int | None] = [None, None]
        self._first_weights = model.first_weights if is_transformer else WeightSample(model)

    def build(self, source_length: int = 1, target_length: int = 1) -> None:
        """Call the model once, which creates its lazy weights and shows what it gives."""
        if self.is_built:
            return
        had_weights = bool(self.model.weights)
        with self.model.distribute_strategy.scope():
            outputs = self._first_call(source_length, target_length)
        self.vocab_sizes = self.vocab_sizes[SOURCE], outputs.shape[-1]
        sums_to_one = np.allclose(outputs.sum(-1), 1, atol=0.02)
        self.gives_probabilities = bool(outputs.min() >= 0 and sums_to_one)
        if not had_weights:
            self._first_weights = WeightSample(self.model)
        self.is_built = True

    def outputs(
        self, source: tf.Tensor, target: tf.Tensor, training: bool, seed: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        """Call the model. Its main output comes back under the key "logits"."""
        model, names = self.model, self._arguments
        with drawing_seeds_from(seed):
            if self.for_fast_paths:
                outputs = model(source, target, training=training, seed=seed)
            elif len(names) == 6:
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
        return self.as_logits(self.outputs(source, target, training)["logits"])

    def as_logits(self, output: tf.Tensor) -> tf.Tensor:
        output = widen(output)
        return tf.math.log(output + _LEAST_PROBABILITY) if self.gives_probabilities else output

    def longest(self, side: int, wanted: int) -> int:
        """Return `wanted`, or the most ids that the model takes on that side if those are fewer.

        Nothing declares the size of a table of positions, so it is found by trying.
        """
        works, limit = self._lengths_that_work[side], self._length_limits[side]
        if self.takes_any_length or wanted <= works:
            return wanted
        if limit is None and self._takes(side, wanted):
            self._lengths_that_work[side] = wanted
            return wanted
        fails = wanted if limit is None else limit + 1
        while fails - works > 1:
            middle = (works + fails) // 2
            works, fails = (middle, fails) if self._takes(side, middle) else (works, middle)
        self._lengths_that_work[side] = self._length_limits[side] = works
        return works

    def probe(self, length: int) -> Probe:
        """Return random ids on which to compare a fast path with `call`, at most that long."""
        sizes = [size or 1 for size in self.vocab_sizes]
        return Probe.random(sizes, [self.longest(side, length) - 1 for side in (SOURCE, TARGET)])

    def padded_as_needed(self, ids: np.ndarray, side: int) -> np.ndarray:
        """Return ids with their padding behind, for our model. Another gets them as they are."""
        if ids[:, 0].all():
            return ids
        shifts = leading_padding(ids)
        if self.architecture:
            return rolled(ids, shifts).numpy()
        leading = shifts.numpy()[ids.any(1)]
        # A single 0 before every row is no padding, but some models' start token.
        if side == TARGET and leading.any() and (leading != 1).any():
            raise InputError(
                "The targets are padded in front, so the model would learn positions at which it "
                'never decodes. Pad them behind: pad_sequences(..., padding="post").'
            )
        return ids

    def check_length(self, side: int, length: int) -> None:
        if (limit := self.longest(side, length)) < length:
            raise InputError(
                f"A {('source', 'target')[side]} has a length of {length}, and the model takes at "
                f"most {limit}. Give it more positions or Input((None,)), or leave long pairs out."
            )

    def has_first_weights(self) -> bool:
        """Return whether no weights have been trained or loaded since the model was made."""
        return self._first_weights.is_unchanged()

    def readable_names(self) -> dict[str, str]:
        """Map each weight's name in files, which may be a mere number, to one for people."""
        weights = named_weights(self.model).items()
        return {name: name if self.for_fast_paths else weight.path for name, weight in weights}

    def choose_precision(self, asked: str | None, fastest: str) -> None:
        """Choose for our model, unless its builder did. Another model changes only on request."""
        # Models with unscaled attention were trained in bfloat16, so their states can be large.
        overflows = self.architecture and self.architecture.style.attention_scale == 1
        if asked == "float16" and overflows:
            raise InputError(
                "T5's states are too large for float16. Use --precision bfloat16 or float32."
            )
        if asked is None and self.for_fast_paths and self.model.compute_dtype == "float32":
            asked = "float32" if fastest == "float16" and overflows else fastest
        for layer in self._layers_with_a_policy() if asked else ():
            layer.dtype_policy = asked if asked == "float32" else f"mixed_{asked}"

    @contextlib.contextmanager
    def in_float32(self) -> Iterator[None]:
        """Switch mixed precision off for a while, and a GPU's rounding of matrix products too."""
        config = tf.config.experimental
        was_rounding = config.tensor_float_32_execution_enabled()
        mixed = [
            (layer, layer.dtype_policy)
            for layer in self._layers_with_a_policy()
            if layer.compute_dtype != layer.variable_dtype
        ]
        try:
            config.enable_tensor_float_32_execution(False)
            for layer, _ in mixed:
                layer.dtype_policy = "float32"
            yield
        finally:
            config.enable_tensor_float_32_execution(was_rounding)
            for layer, policy in mixed:
                layer.dtype_policy = policy

    def _layers_with_a_policy(self) -> list[keras.layers.Layer]:
        """Return the layers whose precision must be set one by one.

        The stock layers compute in the dtype of their input, which the model sets.
        """
        return [self.model] if self._is_stock else self.model._flatten_layers()

    def _first_call(self, source_length: int, target_length: int) -> np.ndarray:
        try:
            outputs = self._call_on_ones(source_length, target_length)
        except _TOO_LONG_ERRORS:  # if the length is the cause, `check_length` will say so
            return self._call_on_ones(1, 1)
        except (TypeError, AttributeError):
            if len(self._arguments) > 1 or self.input_keys:
                raise
            self.input_keys = _keys_looked_up(self.model)
            return self._call_on_ones(1, 1)
        self._lengths_that_work = [source_length, target_length]
        return outputs

    def _takes(self, side: int, length: int) -> bool:
        lengths = list(self._lengths_that_work)
        lengths[side] = length
        try:
            self._call_on_ones(*lengths)
        except _TOO_LONG_ERRORS:
            return False
        return True

    def _call_on_ones(self, source_length: int, target_length: int) -> np.ndarray:
        source, target = (tf.ones([1, n], tf.int32) for n in (source_length, target_length))
        return widen(self.outputs(source, target, training=False)["logits"]).numpy()

    def _as_one_input(self, source: tf.Tensor, target: tf.Tensor) -> Any:
        if not isinstance(self.model, keras.Function):  # subclassed, not functional
            if self.input_keys:
                return dict(zip(self.input_keys, (source, target), strict=True))
            return [source, target]
        declared = self.model.input
        keys: Any = in_order(declared) if isinstance(declared, Mapping) else [SOURCE, TARGET]
        source = _to_length(source, declared[keys[SOURCE]].shape[1])
        target = _to_length(target, declared[keys[TARGET]].shape[1])
        if isinstance(declared, Mapping):
            return {keys[SOURCE]: source, keys[TARGET]: target}
        return type(declared)([source, target])


def _argument_names(model: keras.Model) -> list[str]:
    """Return the arguments of `call` that we fill. Keras takes all but two only by name."""
    parameters = inspect.signature(model.call).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(named) >= 6:
        return [p.name for p in named[:6]]
    if isinstance(model, Transformer):
        return ["inp", "tar_inp"]
    needed = [p.name for p in named if p.default is p.empty and p.name != "training"]
    has_two_inputs = not isinstance(model, keras.Function) or len(model.inputs) == 2
    if len(needed) not in (1, 2) or not has_two_inputs or isinstance(model, keras.Sequential):
        raise InputError(
            "The model must take a source and a target: as model([source, target_in]), in a "
            "dictionary, or with six arguments under any names: (inp, tar_inp, training, "
            "encoder_padding_mask, decoder_look_ahead_mask, decoder_padding_mask)."
        )
    return needed


def _keys_looked_up(model: keras.Model) -> list[str] | None:
    """Return the keys of a model that takes a dictionary, where no data has shown them."""

    class Recorder(dict):
        def __missing__(self, key: str) -> tf.Tensor:
            return self.setdefault(key, tf.ones([1, 1], tf.int32))

    inputs = Recorder()
    with contextlib.suppress(Exception):  # the call that follows reports any other fault
        model.call(inputs)
    return in_order(inputs) if len(inputs) == 2 else None


def _to_length(ids: tf.Tensor, length: int | None) -> tf.Tensor:
    """Pad `ids` for an input that was declared with a length."""
    if length is None:
        return ids
    return tf.ensure_shape(tf.pad(ids, [(0, 0), (0, length - tf.shape(ids)[1])]), [None, length])
