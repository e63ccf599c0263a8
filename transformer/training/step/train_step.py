"""The training step: the loss under a GradientTape, its gradients, and the optimizer's update.

Read `_gradients` first. Each method above it adds one thing that a large run needs: micro-batches,
then replicas, then a graph that takes NumPy batches.
"""

import contextlib
import functools
import itertools
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.data.shapes import Batch
from transformer.training.placement import Placement, explained_errors, without_grappler
from transformer.training.schedule import LearningRate
from transformer.training.step.meters import Meters
from transformer.training.step.objective import Objective, Sums
from transformer.training.step.update import Totals, make_update

SEEDS_PER_PART = 4096  # one for each dropout in the model


class TrainStep:
    def __init__(
        self,
        objective: Objective,
        variables: Sequence[keras.Variable],
        rate: LearningRate,
        meters: Meters,
        options: TrainerOptions,
        placement: Placement,
        dtype: np.dtype,
    ) -> None:
        self._objective, self._variables = objective, variables
        self._rate, self._meters, self._placement, self._dtype = rate, meters, placement, dtype
        self._seed = options.seed * 2654435761 % 2**30
        self._micro_batches = options.micro_batches
        self._parts = options.micro_batches * objective.streams  # of each replica's rows
        self._shapes = placement.shapes(self._parts * placement.replicas)
        self._apply = make_update(rate.optimizer, variables, options, placement)

        # Replicas cannot meet inside XLA, so several have one compiled part before and one after.
        self._summed, self._on_replica = self._accumulated_gradients, self._update_replica
        if placement.has_replica_threads:
            self._summed = placement.compile(self._summed)
        else:
            self._on_replica = placement.compile(self._on_replica)
        ids = tf.TensorSpec([None, None, None], dtype)
        self._signature = ids, ids, tf.TensorSpec([], tf.int64), tf.TensorSpec([None])
        self.graph = placement.graph(self._updates, self._signature)

    def run(self, batches: Sequence[Batch], step: int, rates: Sequence[float] | None) -> None:
        """Make an update from each batch. Without `rates`, the optimizer keeps its own."""
        padded = [self._shapes(batch) for batch in batches]
        all_rates = np.array(rates or [np.nan] * len(batches), np.float32)
        rewriting = without_grappler if self._objective.is_fused else contextlib.nullcontext
        done = 0
        for _, alike in itertools.groupby(padded, lambda batch: (batch[0].shape, batch[1].shape)):
            sources, targets = (np.stack(x).astype(self._dtype) for x in zip(*alike, strict=True))
            inputs = sources, targets, np.int64(step + done), all_rates[done : done + len(sources)]
            compiling = self._placement.compiling("training", sources, targets)
            with explained_errors(), rewriting(), compiling:
                self._graph_for(sources, targets)(*map(tf.constant, inputs))
            done += len(sources)

    def run_in_graph(self, source: tf.Tensor, target: tf.Tensor) -> None:
        """Make one update inside the caller's own graph, where NumPy cannot pad the batch."""
        rows = tf.shape(source)[0]
        index = tf.range(rows + -rows % (self._parts * self._placement.replicas))
        source, target = (tf.gather(x, index % rows) for x in (source, target))
        kept = (index < rows)[:, None] | (tf.range(tf.shape(target)[1]) == 0)
        step = tf.cast(self._rate.optimizer.iterations, tf.int64)
        self._update(source, target * tf.cast(kept, target.dtype), step, tf.constant(np.nan))

    def _graph_for(
        self, sources: np.ndarray, targets: np.ndarray
    ) -> tf.types.experimental.Callable:
        """Return the graph to call.

        With fixed shapes, that is the trace for batches of this shape.
        """
        if not self._placement.fixed_shapes:
            return self.graph
        ids = (tf.TensorSpec([None, *side.shape[1:]], self._dtype) for side in (sources, targets))
        return self.graph.get_concrete_function(*ids, *self._signature[2:])

    def _updates(
        self, sources: tf.Tensor, targets: tf.Tensor, first_step: tf.Tensor, rates: tf.Tensor
    ) -> None:
        """Make an update from each batch.

        An accelerator gets several batches in one call, so that it need not wait for Python.
        """
        if not self._placement.fixed_shapes:
            self._update(sources[0], targets[0], first_step, rates[0])
            return

        def advance(i: tf.Tensor) -> list[tf.Tensor]:
            self._update(sources[i], targets[i], first_step + tf.cast(i, tf.int64), rates[i])
            return [i + 1]

        tf.while_loop(lambda i: i < tf.shape(sources)[0], advance, [0], parallel_iterations=1)

    def _update(
        self, source: tf.Tensor, target: tf.Tensor, step: tf.Tensor, rate: tf.Tensor
    ) -> None:
        """Deal the rows out to the replicas, each of which updates its copy of the weights."""
        strategy, replicas = self._placement.strategy, self._placement.replicas
        self._rate.set_in_graph(rate)
        loss_scale = self._meters.loss_scale()

        def share(context: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, ...]:
            replica = context.replica_id_in_sync_group
            # Both halves of a seed stay below 2**31, because XLA keeps only 32 bits of each.
            seed = tf.stack([step, self._seed + replica * self._parts * SEEDS_PER_PART])
            return source[replica::replicas], target[replica::replicas], seed, loss_scale

        shares = strategy.experimental_distribute_values_from_function(share)
        self._meters.add(self._placement.first(strategy.run(self._on_replica, shares)))

    def _update_replica(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Sums:
        return self._apply(self._summed(source, target, seed, loss_scale), loss_scale)

    def _accumulated_gradients(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Totals:
        """Add the gradients of the parts of a batch, always in the same order.

        Micro-batches follow each other, to save memory. The streams of one run side by side, to
        keep a CPU's cores busy.
        """
        if self._parts == 1:
            return self._gradients(source, target, seed, loss_scale)
        gradients = tf.function(self._gradients, autograph=False)  # traced once for all the parts
        count, streams = self._micro_batches, self._objective.streams
        sources, targets = (tf.stack([x[i::count] for i in range(count)]) for x in (source, target))

        def micro_batch(i: tf.Tensor | int) -> Totals:
            totals = []
            for stream in range(streams):
                offset = tf.cast(tf.stack([0, (i * streams + stream) * SEEDS_PER_PART]), tf.int64)
                rows = sources[i][stream::streams], targets[i][stream::streams]
                totals.append(gradients(*rows, seed + offset, loss_scale))
            return functools.reduce(_added, totals)

        def advance(i: tf.Tensor, total: Totals) -> tuple[tf.Tensor, Totals]:
            return i + 1, _added(total, micro_batch(i))

        if count == 1:
            return micro_batch(0)
        first = 1, micro_batch(0)
        return tf.while_loop(lambda i, _: i < count, advance, first, parallel_iterations=1)[1]

    def _gradients(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> Totals:
        """Return the gradient of the summed loss for each variable, and the figures to report."""
        with tf.GradientTape() as tape:
            loss, sums = self._objective.compute(source, target, seed)
            scaled_loss = loss * tf.cast(loss_scale, loss.dtype)
        variables = [variable.value for variable in self._variables]
        gradients = tape.gradient(scaled_loss, variables, unconnected_gradients="zero")
        totals = list(map(tf.convert_to_tensor, gradients)), {**sums, "objective": loss}
        if self._objective.is_fused:
            return totals
        # A part with no labels adds nothing, even if a user's loss divides by its zero tokens.
        has_labels = sums["tokens"] > 0
        return tf.nest.map_structure(lambda x: tf.where(has_labels, x, tf.zeros_like(x)), totals)


def _added(first: Totals, second: Totals) -> Totals:
    return tf.nest.map_structure(tf.add, first, second)
