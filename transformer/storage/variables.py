"""A Keras model's weights by the names that files use: listing, loading and trying out others."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from transformer.errors import InputError

if TYPE_CHECKING:
    import keras


def named_weights(model: "keras.Model") -> dict[str, "keras.Variable"]:
    """Return the weights under the names that files use: `layer.weight` for ours, else by position.

    Keras numbers the names that it makes up anew for each instance, and lets two layers have the
    same. So in a subclass of ours, such layers are numbered here, in their order.
    """
    if not getattr(model, "has_named_weights", False):
        return {f"{i}.{weight.name}": weight for i, weight in enumerate(model.weights)}
    made_up = {
        layer.name
        for layer in model._flatten_layers()
        if re.fullmatch(rf"{type(layer).__name__.lower()}\d*", layer.name.replace("_", ""))
    }
    named, seen = {}, Counter[str]()
    for weight in model.weights:
        layer, name = ["", *weight.path.split("/")][-2:]
        layer = re.sub(r"_\d+$", "", layer) if layer in made_up else layer
        name = re.sub(r"^variable_\d+$", "variable", name)
        plain = key = f"{layer}.{name}".lstrip(".")
        while key in named:
            seen[plain] += 1
            key = f"{layer}_{seen[plain]}.{name}"
        named[key] = weight
    return dict(sorted(named.items()))


def assign_weights(model: "keras.Model", arrays: Mapping[str, np.ndarray], origin: object) -> None:
    """Read the arrays one at a time, so that a large model is never in memory twice."""
    weights = named_weights(model)
    check_shapes(weights, {name: array.shape for name, array in arrays.items()}, origin)
    for name, weight in weights.items():
        weight.assign(arrays[name])


def check_shapes(variables: Mapping[str, Any], stored: Mapping[str, Any], origin: object) -> None:
    """Refuse to load from `origin` unless every variable, on either side, has its match."""
    for name in sorted({*variables, *stored}):
        here = list(variables[name].shape) if name in variables else "missing"
        there = list(stored[name]) if name in stored else "missing"
        if here != there:
            raise InputError(
                f"{origin} does not match this model: {name} is {there} there and {here} here. "
                "Build the model as it was, or use another folder."
            )


@contextlib.contextmanager
def swapped(model: "keras.Model", others: Mapping[str, Any]) -> Iterator[None]:
    """Give `model` the weights in `others`, and afterwards its own again, bit for bit."""
    weights = named_weights(model)
    own = {name: weights[name].numpy() for name in others}
    try:
        for name, value in others.items():
            weights[name].value.assign(value.numpy() if hasattr(value, "numpy") else value)
        yield
    finally:
        for name, value in own.items():
            weights[name].value.assign(value)
