"""Adam for weights that were trained elsewhere, whatever their scale."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from transformer.errors import require_private

LEAST_SIZE = 0.01  # so that weights which start at zero can move
MOST_MEASURED = 2**14  # elements of each weight: enough to know its size


class RelativeAdam(keras.optimizers.Optimizer):
    """Each weight's rate is multiplied by its root mean square, as in Adafactor.

    A pretrained model's matrices differ in size a hundredfold, among themselves and between
    families, so no plain rate suits them all.
    """

    def __init__(
        self,
        learning_rate: float = 0.003,
        beta_1: float = 0.9,
        beta_2: float = 0.98,
        epsilon: float = 1e-9,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        require_private(keras.optimizers.Optimizer, "_backend_update_step")  # overridden below
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momenta = [self.add_variable_from_reference(v, "momentum") for v in variables]
        self._velocities = [self.add_variable_from_reference(v, "velocity") for v in variables]

    def _backend_update_step(self, grads: list, variables: list, learning_rate: Any) -> None:
        rate, step = tf.cast(learning_rate, tf.float32), tf.cast(self.iterations, tf.float32) + 1
        powers = self.beta_1**step, self.beta_2**step
        rest = tuple(map(tf.constant, (self.beta_1, self.beta_2, self.epsilon)))
        updates = [
            (*powers, rate * _size(variable.value), *rest, gradient)
            for gradient, variable in zip(grads, variables, strict=True)
        ]
        super()._backend_update_step(updates, variables, learning_rate)

    def update_step(self, update: tuple, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        adam_step(variable, self._momenta[index], self._velocities[index], update)


def adam_step(variable: tf.Variable, momentum: Any, velocity: Any, update: tuple) -> None:
    """Make Adam's update in one pass over memory, where Keras's Adam takes ten."""
    names = "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad".split()
    values = variable.handle, momentum.value.handle, velocity.value.handle, *update
    tf.raw_ops.ResourceApplyAdam(**dict(zip(names, values, strict=True)))


def _size(variable: tf.Variable) -> tf.Tensor:
    flat = tf.reshape(variable, [-1])
    sample = flat[:: flat.shape[0] // MOST_MEASURED | 1]  # an odd stride meets every column
    return tf.maximum(tf.sqrt(tf.reduce_mean(sample * sample)), LEAST_SIZE)
