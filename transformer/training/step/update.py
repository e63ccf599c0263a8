"""The second half of a step: from each replica's summed gradients to new weights."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

import keras
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.errors import require_private
from transformer.training.placement import Placement
from transformer.training.step.objective import Sums

Totals = tuple[list[tf.Tensor], Sums]  # each variable's summed gradient, and the figures
Update = Callable[[Totals, tf.Tensor], Sums]  # of the totals and the loss scale


def make_update(
    optimizer: keras.optimizers.Optimizer,
    variables: Sequence[keras.Variable],
    options: TrainerOptions,
    placement: Placement,
) -> Update:
    """Return a function that applies the batch's mean gradient on each replica, if it is finite."""
    apply = _apply_and_undo if placement.compiles_the_update else _apply_if

    def update(totals: Totals, scale: tf.Tensor) -> Sums:
        if placement.replicas > 1:
            totals = tf.distribute.get_replica_context().all_reduce("SUM", totals)
        gradients, sums = totals
        factor = 1 / (tf.maximum(sums["tokens"], 1) * tf.cast(scale, sums["tokens"].dtype))
        gradients = [gradient * tf.cast(factor, gradient.dtype) for gradient in gradients]
        norm = tf.linalg.global_norm(gradients)
        finite = tf.math.is_finite(norm) & tf.math.is_finite(sums["objective"])
        if options.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, options.clip_norm, norm)
        if limit := options.clip_value:
            gradients = [tf.clip_by_value(gradient, -limit, limit) for gradient in gradients]
        apply(optimizer, variables, finite & (sums["tokens"] > 0), gradients)
        return {**sums, "gradient_norm": norm, "finite": finite}

    return update


def _apply_if(
    optimizer: keras.optimizers.Optimizer, variables: Sequence, wanted: tf.Tensor, gradients: list
) -> None:
    """Apply the gradients if they are `wanted`.

    An optimizer meets the other replicas, which it may not do in one replica's own branch.
    """

    def together(strategy: tf.distribute.Strategy, wanted: tf.Tensor, gradients: list) -> None:
        def apply() -> None:
            with _already_summed(optimizer):
                strategy.extended.call_for_each_replica(
                    lambda gradients: optimizer.apply(gradients, variables), (gradients,)
                )

        tf.cond(strategy.experimental_local_results(wanted)[0], apply, lambda: None)

    tf.distribute.get_replica_context().merge_call(together, (wanted, gradients))


def _apply_and_undo(
    optimizer: keras.optimizers.Optimizer, variables: Sequence, wanted: tf.Tensor, gradients: list
) -> None:
    """Apply the gradients, and undo that unless they are `wanted`.

    This has no branch, for which a GPU would have to send its answer to the host.
    """
    changed = [variable.value for variable in (*variables, *optimizer.variables)]
    before = [tf.identity(variable) for variable in changed]
    with _already_summed(optimizer):
        optimizer.apply(gradients, variables)
    for variable, old in zip(changed, before, strict=True):
        variable.assign(tf.where(wanted, variable, old))


@contextlib.contextmanager
def _already_summed(optimizer: keras.optimizers.Optimizer) -> Iterator[None]:
    """Switch off Keras's own sum over the replicas, which comes after its clipping.

    We have summed already. With its sum out of the way, its clipping sees the global gradient.
    """
    require_private(optimizer, "_all_reduce_sum_gradients")
    vars(optimizer)["_all_reduce_sum_gradients"] = lambda pairs: pairs
    try:
        yield
    finally:
        del vars(optimizer)["_all_reduce_sum_gradients"]
