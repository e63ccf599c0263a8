"""What every search shares: the step function's type, and a loop whose tensors change size."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf


class Cache(NamedTuple):
    """What decoding keeps between steps: two nests of tensors, each with rows on axis 0.

    `source` has a row per sentence. `target` has a row per hypothesis, a sentence's side by side.
    """

    source: Any
    target: Any


# step(ids [hypotheses], position, cache) -> (logits [hypotheses, vocabulary], cache)
Step = Callable[[tf.Tensor, tf.Tensor, Cache], tuple[tf.Tensor, Cache]]
State = TypeVar("State")


def run(
    going: Callable[[State], tf.Tensor],
    advance: Callable[[State], State],
    state: State,
    fixed: bool = False,
) -> State:
    """Run `while going(state): state = advance(state)` in the graph.

    Unless shapes are `fixed`, a size that is unknown or 0 at the start is free to change.
    """

    def loosened(tensor: tf.Tensor) -> tf.TensorShape:
        sizes = [size or None for size in tensor.shape]
        return tf.TensorShape([None, *sizes[1:]] if sizes else [])

    state = tf.nest.map_structure(tf.convert_to_tensor, state)
    shapes = None if fixed else [tf.nest.map_structure(loosened, state)]
    return tf.while_loop(going, lambda s: [advance(s)], [state], shape_invariants=shapes)[0]


def take(nest: State, rows: tf.Tensor) -> State:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def without_finished(nest: State, finished: tf.Tensor) -> State:
    """Drop the rows that are `finished`; on a step where none is, copy nothing."""
    rows = tf.where(~finished)[:, 0]
    return tf.cond(tf.reduce_any(finished), lambda: take(nest, rows), lambda: nest)
