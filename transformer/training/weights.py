"""Other weights than the current ones: a moving average, and trying a set for a while."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from transformer.model import named_weights

AVERAGE_EVERY = 8  # steps: neighbouring weights differ too little to be worth the time
LONGEST_WINDOW = 2000  # steps


class Average:
    """A moving average of the trained weights, over about the last tenth of the steps."""

    def __init__(self, model: keras.Model, trained: Sequence[keras.Variable]) -> None:
        chosen = set(map(id, trained))
        self._weights = {n: w.value for n, w in named_weights(model).items() if id(w) in chosen}
        self.variables = {
            name: tf.Variable(weight.numpy(), trainable=False)
            for name, weight in self._weights.items()
        }
        self._move = tf.function(self._moved, [tf.TensorSpec([])], autograph=False)

    def reset(self) -> None:
        for name, average in self.variables.items():
            average.assign(self._weights[name].numpy())

    def update(self, step: int) -> None:
        if step % AVERAGE_EVERY == 0:
            self._move(max(10 / (step / AVERAGE_EVERY + 9), AVERAGE_EVERY / LONGEST_WINDOW))

    def _moved(self, share: tf.Tensor) -> None:
        for name, average in self.variables.items():
            average.assign_add((self._weights[name] - average) * tf.cast(share, average.dtype))


@contextlib.contextmanager
def swapped(model: keras.Model, others: Mapping[str, Any]) -> Iterator[None]:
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
