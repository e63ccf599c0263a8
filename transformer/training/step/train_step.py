"""What wraps the Trainer's tape: a graph that takes NumPy batches, and the optimizer's update.

On a CPU, `run` calls `_update`, which has `_summed_gradients` call the tape for each stream: a
share of the rows, computed beside the others. The other methods each add one thing that a large
run needs: micro-batches, replicas, or XLA.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.training.loop import Parts
from transformer.training.placement import explained_errors, without_grappler
from transformer.training.shapes import Batch
from transformer.training.step.objective import Sums
from transformer.training.step.update import Totals, make_update

SEEDS_PER_PART = 4096  # one for each dropout in the model


class TrainStep:
    def __init__(
        self,
        tape: Callable[..., Totals],
        variables: Sequence[keras.Variable],
        parts: Parts,
        options: TrainerOptions,
        dtype: np.dtype,
        streams: int,
        is_fused: bool,
    ) -> None:
        """`tape` is `Trainer._gradients`. `streams` parts of a batch are computed side by side."""
        placement = self._placement = parts.placement
        self._rate, self._meters, self._dtype = parts.rate, parts.meters, dtype
        self._streams, self._micro_batches, self._is_fused = (
            streams,
            options.micro_batches,
            is_fused,
        )
        self._parts = options.micro_batches * streams  # of each replica's rows
        self._shapes = placement.shapes(self._parts * placement.replicas)
        self._seed = options.seed * 2654435761 % 2**30  # so that near seeds share no dropout
        self._apply = make_update(parts.rate.optimizer, variables, options, placement)

        # As a function of its own, the tape is traced once for all the parts.
        self._tape = tf.function(tape, autograph=False) if self._parts > 1 else tape
        self._batch_gradients = (
            self._accumulated if self._micro_batches > 1 else self._summed_gradients
        )
        self._on_replica = self._update_replica
        if placement.compiles_the_update:
            self._on_replica = placement.compile(self._on_replica)
        else:
            self._batch_gradients = placement.compile(self._batch_gradients)
        ids = tf.TensorSpec([None, None, None], dtype)
        self._signature = ids, ids, tf.TensorSpec([], tf.int64), tf.TensorSpec([None])
        self.graph = placement.graph(
            self._several_updates if placement.fixed_shapes else self._update, self._signature
        )

    def run(self, batches: Sequence[Batch], step: int, rates: Sequence[float] | None) -> None:
        """Make an update from each batch. Without `rates`, the optimizer keeps its own."""
        padded = [self._shapes(batch) for batch in batches]
        all_rates = np.array(rates or [np.nan] * len(batches), np.float32)
        rewriting = without_grappler if self._is_fused else contextlib.nullcontext
        done = 0
        for _, alike in itertools.groupby(padded, lambda batch: (batch[0].shape, batch[1].shape)):
            sources, targets = (np.stack(x).astype(self._dtype) for x in zip(*alike, strict=True))
            inputs = sources, targets, np.int64(step + done), all_rates[done : done + len(sources)]
            compiling = self._placement.compiling("training", sources, targets)
            with explained_errors(), rewriting(), compiling:
                self._graph_for(sources, targets)(*map(tf.constant, inputs))  # runs `_update`
            done += len(sources)

    def _update(
        self, sources: tf.Tensor, targets: tf.Tensor, step: tf.Tensor, rates: tf.Tensor
    ) -> None:
        """Make one update, from one batch `[1, rows, length]`.

        `_batch_gradients` is `_summed_gradients`, unless there are micro-batches. `_apply` divides
        by the number of tokens, clips, and calls the optimizer.
        """
        self._rate.set_in_graph(rates[0])
        loss_scale = self._meters.loss_scale()
        # Both halves of a seed stay below 2**31, because XLA keeps only 32 bits of each.
        inputs = sources[0], targets[0], tf.stack([step, self._seed]), loss_scale
        if self._placement.is_one_plain_device:
            sums = self._apply(self._batch_gradients(*inputs), loss_scale)
        else:
            sums = self._update_replicas(*inputs)
        self._meters.add(sums)

    def _summed_gradients(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Totals:
        """Deal the rows out to the streams, and add their gradients, always in the same order."""
        totals = []
        for stream in range(self._streams):
            rows = source[stream :: self._streams], target[stream :: self._streams]
            part = self._tape(*rows, _seed_of_part(seed, stream), loss_scale)
            totals.append(part if self._is_fused else _zero_without_labels(part))
        return functools.reduce(_added, totals)

    def _accumulated(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Totals:
        """Add the gradients of the micro-batches, which follow each other to save memory."""
        count = self._micro_batches
        sources, targets = (tf.stack([x[i::count] for i in range(count)]) for x in (source, target))

        def micro_batch(i: tf.Tensor | int) -> Totals:
            own_seed = _seed_of_part(seed, i * self._streams)
            return self._summed_gradients(sources[i], targets[i], own_seed, loss_scale)

        def advance(i: tf.Tensor, total: Totals) -> tuple[tf.Tensor, Totals]:
            return i + 1, _added(total, micro_batch(i))

        first = 1, micro_batch(0)
        return tf.while_loop(lambda i, _: i < count, advance, first, parallel_iterations=1)[1]

    def _update_replicas(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Sums:
        """Deal the rows out to the replicas, each of which updates its copy of the weights."""
        strategy, replicas = self._placement.strategy, self._placement.replicas

        def share(context: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, ...]:
            replica = context.replica_id_in_sync_group
            own_seed = _seed_of_part(seed, replica * self._parts)
            return source[replica::replicas], target[replica::replicas], own_seed, loss_scale

        shares = strategy.experimental_distribute_values_from_function(share)
        return self._placement.first(strategy.run(self._on_replica, shares))

    def _update_replica(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Sums:
        return self._apply(self._batch_gradients(source, target, seed, loss_scale), loss_scale)

    def _several_updates(
        self, sources: tf.Tensor, targets: tf.Tensor, first_step: tf.Tensor, rates: tf.Tensor
    ) -> None:
        """Make an update from each batch, so that an accelerator need not wait for Python."""

        def advance(i: tf.Tensor) -> list[tf.Tensor]:
            step = first_step + tf.cast(i, tf.int64)
            self._update(sources[i][None], targets[i][None], step, rates[i][None])
            return [i + 1]

        tf.while_loop(lambda i: i < tf.shape(sources)[0], advance, [0], parallel_iterations=1)

    def run_in_graph(self, source: tf.Tensor, target: tf.Tensor) -> None:
        """Make one update inside the caller's own graph, where NumPy cannot pad the batch."""
        rows = tf.shape(source)[0]
        index = tf.range(rows + -rows % (self._parts * self._placement.replicas))
        source, target = (tf.gather(x, index % rows) for x in (source, target))
        kept = (index < rows)[:, None] | (tf.range(tf.shape(target)[1]) == 0)
        step = tf.cast(self._rate.optimizer.iterations, tf.int64)
        target *= tf.cast(kept, target.dtype)
        self._update(source[None], target[None], step, tf.constant([np.nan]))

    def _graph_for(
        self, sources: np.ndarray, targets: np.ndarray
    ) -> tf.types.experimental.Callable:
        """Return the graph to call: with fixed shapes, the trace for batches of this shape."""
        if not self._placement.fixed_shapes:
            return self.graph
        ids = (tf.TensorSpec([None, *side.shape[1:]], self._dtype) for side in (sources, targets))
        return self.graph.get_concrete_function(*ids, *self._signature[2:])


def _seed_of_part(seed: tf.Tensor, part: tf.Tensor | int) -> tf.Tensor:
    return seed + tf.cast(tf.stack([0, part * SEEDS_PER_PART]), seed.dtype)


def _zero_without_labels(totals: Totals) -> Totals:
    """Let a part with no labels add nothing, even if a user's loss divides by its zero tokens."""
    has_labels = totals[1]["tokens"] > 0
    return tf.nest.map_structure(lambda x: tf.where(has_labels, x, tf.zeros_like(x)), totals)


def _added(first: Totals, second: Totals) -> Totals:
    return tf.nest.map_structure(tf.add, first, second)
