"""Finite differences against the tape, for people who write their own layers."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.errors import InputError
from transformer.storage.variables import named_weights
from transformer.training.adapter import ModelAdapter
from transformer.training.checks import as_batch
from transformer.training.step.objective import Criteria

_STEP = 1e-6
_NOISE = 1e-4  # differences between slopes smaller than this are measured against it


def check_gradients(model: keras.Model, batch: Any, *, tolerance: float = 1e-3) -> dict[str, float]:
    """Compare the tape's gradient of the loss on `(inp, tar)` with finite differences, in float64.

    Returns each trainable variable's relative error, or raises an AssertionError that names those
    beyond `tolerance`. The work is done on a copy, without dropout; `model` stays as it is.
    """
    source, target = map(tf.constant, as_batch(batch))
    if not model.built:
        Criteria(ModelAdapter(model)).measure(source, target)
    with _float64():
        twin = _copy(model)
        criteria = Criteria(ModelAdapter(twin))
        criteria.measure(source, target)
    if any(weight.dtype != "float64" for weight in twin.trainable_weights):
        raise InputError(
            "check_gradients needs float64, but a layer of this model fixes its dtype."
        )
    twin.set_weights(model.get_weights())

    @tf.function(autograph=False)
    def loss() -> tf.Tensor:
        sums = criteria.measure(source, target)
        return sums["objective"] / sums["tokens"]

    with tf.GradientTape() as tape:
        value = loss.python_function()
    gradients = tape.gradient(value, [w.value for w in twin.weights], unconnected_gradients="zero")
    readable = ModelAdapter(model).readable_names()
    names = {id(weight): readable[key] for key, weight in named_weights(model).items()}
    random, errors = np.random.default_rng(0), {}
    for original, weight, gradient in zip(model.weights, twin.weights, gradients, strict=True):
        if original.trainable:
            name = names[id(original)]
            gradient = tf.convert_to_tensor(gradient).numpy()
            # Along the gradient a wrong size shows; along a random direction, a missing part.
            directions = gradient, random.normal(size=gradient.shape)
            errors[name] = max(_error(loss, weight, gradient, d) for d in directions)
    if wrong := {name: error for name, error in errors.items() if not error <= tolerance}:
        listed = ", ".join(f"{name} (off by {error:.1%})" for name, error in wrong.items())
        raise AssertionError(f"The gradient disagrees with finite differences for {listed}.")
    return errors


def _error(loss: Any, weight: keras.Variable, gradient: np.ndarray, direction: np.ndarray) -> float:
    direction = direction / (np.linalg.norm(direction) or 1)
    start, values = weight.numpy(), []
    for step in (_STEP, -_STEP):
        weight.assign(start + step * direction)
        values.append(float(loss()))
    weight.assign(start)
    measured, claimed = (values[0] - values[1]) / (2 * _STEP), float(np.sum(gradient * direction))
    return abs(measured - claimed) / max(abs(measured), abs(claimed), _NOISE)


def _copy(model: keras.Model) -> keras.Model:
    """Return a new model like `model`, in the global dtype."""
    try:
        config = {key: value for key, value in model.get_config().items() if key != "dtype"}
        accepted = inspect.signature(type(model)).parameters
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values()):
            config = {key: value for key, value in config.items() if key in accepted}
        return type(model).from_config(config)
    except (NotImplementedError, TypeError) as error:
        raise InputError(
            "check_gradients builds the model again in float64, so its get_config must return its "
            f"constructor's arguments: {error}"
        ) from error


@contextlib.contextmanager
def _float64() -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float64")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
