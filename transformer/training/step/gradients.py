"""The second part of a step: the gradient of the objective, added up over micro-batches."""

from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

from transformer.training.step.objective import Objective, Sums

Totals = tuple[list[tf.Tensor], Sums]
# gradients(source, target, seed, loss_scale) -> (a summed gradient per variable, sums)
Gradients = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor], Totals]
SEEDS_PER_PART = 4096  # one for each dropout in the model


def differentiate(objective: Objective, variables: Sequence[keras.Variable]) -> Gradients:
    def gradients(
        source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, scale: tf.Tensor
    ) -> Totals:
        with tf.GradientTape() as tape:
            loss, sums = objective(source, target, seed)
            scaled = loss * tf.cast(scale, loss.dtype)
        found = tape.gradient(scaled, [v.value for v in variables], unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in found], {**sums, "objective": loss}

    return gradients


def ignoring_empty(gradients: Gradients) -> Gradients:
    """A part with no labels adds nothing, even if a user's loss divides by its zero tokens."""

    def guarded(*arguments: tf.Tensor) -> Totals:
        totals = gradients(*arguments)
        labelled = totals[1]["tokens"] > 0
        return tf.nest.map_structure(lambda x: tf.where(labelled, x, tf.zeros_like(x)), totals)

    return guarded


def in_parts(gradients: Gradients, parts: int, side_by_side: bool, stride: int = 1) -> Gradients:
    """Deal the rows out to `parts` micro-batches. Each takes `stride` seeds' room.

    Side by side, the parts keep a CPU's cores busy. One after the other, they save memory.
    """
    if parts == 1:
        return gradients

    def summed(source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, scale: tf.Tensor) -> Totals:
        once = tf.function(gradients, autograph=False)  # traced once for all the parts
        sources, targets = (tf.stack([x[i::parts] for i in range(parts)]) for x in (source, target))

        def part(i: tf.Tensor | int) -> Totals:
            offset = tf.cast(tf.stack([0, i * stride * SEEDS_PER_PART]), tf.int64)
            return once(sources[i], targets[i], seed + offset, scale)

        def add(i: tf.Tensor | int, total: Totals) -> tuple[tf.Tensor | int, Totals]:
            return i + 1, tf.nest.map_structure(tf.add, total, part(i))  # in a fixed order

        total = part(0)
        if not side_by_side:
            return tf.while_loop(lambda i, _: i < parts, add, (1, total), parallel_iterations=1)[1]
        for i in range(1, parts):
            _, total = add(i, total)
        return total

    return summed
