"""Muon for the layers' matrices, and Adam for everything else."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from transformer.errors import require_private
from transformer.training.relative_adam import adam_step

STACK = 12  # matrices in one batched product: few enough to share out evenly to cores
# A step maps each singular value s to a*s + b*s**3 + c*s**5. Each of these is a minimax fit to 1
# on what the one before leaves, so that three take all of [0.01, 1] into [0.7, 1.3]. On real
# momenta that comes nearly as close as the usual five equal steps (cosine 0.95 against 0.97).
_QUINTICS = (7.218, -19.547, 13.731), (3.917, -3.354, 0.755), (2.674, -1.938, 0.428)


class Muon(keras.optimizers.Optimizer):
    """Steps along the nearest orthogonal matrix to each matrix's momentum.

    Keras's own Muon orthogonalises one matrix at a time, and its defaults and its choice of
    variables differ between the versions that we support.
    """

    def __init__(
        self,
        learning_rate: float = 0.005,
        momentum: float = 0.95,
        beta_1: float = 0.9,
        beta_2: float = 0.98,
        epsilon: float = 1e-9,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        require_private(keras.optimizers.Optimizer, "_backend_update_step")  # overridden below
        self.momentum = momentum
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        slot = self.add_variable_from_reference
        self._momenta = [slot(v, "momentum") for v in variables]
        self._velocities = [None if _is_matrix(v) else slot(v, "velocity") for v in variables]

    def _backend_update_step(self, grads: list, variables: list, learning_rate: Any) -> None:
        """Work out what the variables share, then let Keras call `update_step` on each."""
        rate, step = tf.cast(learning_rate, tf.float32), tf.cast(self.iterations, tf.float32) + 1
        adam = self.beta_1**step, self.beta_2**step, rate, self.beta_1, self.beta_2, self.epsilon
        adam = tuple(map(tf.convert_to_tensor, adam))
        updates = [(*adam, gradient) for gradient in grads]
        by_shape = defaultdict(list)
        for i, variable in enumerate(variables):
            if _is_matrix(variable):
                by_shape[tuple(variable.shape)].append(i)
        for shape, alike in by_shape.items():
            for start in range(0, len(alike), STACK):
                stack = alike[start : start + STACK]
                gradients = tf.stack([grads[i] for i in stack])
                slots = [self._momenta[self._get_variable_index(variables[i])].value for i in stack]
                momenta = self.momentum * tf.stack(slots) + gradients
                directions = orthogonalize(gradients + self.momentum * momenta)
                # This scale gives the step the size of Adam's, so that one rate serves both.
                steps = directions * (rate * 0.2 * max(shape) ** 0.5)
                for i, *pair in zip(stack, tf.unstack(momenta), tf.unstack(steps), strict=True):
                    updates[i] = tuple(pair)
        super()._backend_update_step(updates, variables, learning_rate)

    def update_step(self, update: tuple, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        momentum, velocity = self._momenta[index], self._velocities[index]
        if velocity is None:
            self.assign(momentum, update[0])
            self.assign_sub(variable, update[1])
            return
        adam_step(variable, momentum, velocity, update)


def orthogonalize(matrices: tf.Tensor) -> tf.Tensor:
    """Push the singular values of each matrix towards 1, by Newton-Schulz iteration."""
    tall = matrices.shape[-2] > matrices.shape[-1]
    x = tf.linalg.matrix_transpose(matrices) if tall else matrices
    x /= tf.maximum(tf.reduce_max(tf.abs(x), [-2, -1], keepdims=True), 1e-30)
    identity = tf.eye(x.shape[-2])
    for i, (a, b, c) in enumerate(_QUINTICS):
        gram = tf.matmul(x, x, transpose_b=True)
        if i == 0:  # scale the singular values to at most 1; the Gram matrix gives a tight bound
            scale = tf.math.rsqrt(tf.maximum(tf.reduce_sum(gram * gram, [-2, -1], True), 1))
            a, b, c = a * scale**0.5, b * scale**1.5, c * scale**2.5
        x = tf.matmul(a * identity + tf.matmul(gram, b * identity + c * gram), x)
    return tf.linalg.matrix_transpose(x) if tall else x


def _is_matrix(variable: keras.Variable) -> bool:
    """Return whether this is a layer's matrix, and not a table with a row for each id."""
    shape = variable.shape
    table = "embed" in variable.path.lower() or variable.path.endswith(".positions/table")
    return len(shape) == 2 and max(shape) <= 8 * min(shape) and not table
