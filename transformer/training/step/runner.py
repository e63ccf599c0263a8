"""The last part of a step: the graph that runs the other three on every replica."""

import contextlib
import itertools
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.data.shapes import Batch
from transformer.engines.adapter import ModelAdapter
from transformer.training.placement import Placement, as_written, explained_errors
from transformer.training.schedule import LearningRate
from transformer.training.step import gradients
from transformer.training.step.meters import Meters
from transformer.training.step.objective import (
    Criteria,
    Sums,
    can_fuse,
    fused_objective,
    plain_objective,
)
from transformer.training.step.update import make_update

_THREADED = tf.distribute.MirroredStrategy, tf.distribute.MultiWorkerMirroredStrategy


class Runner:
    def __init__(
        self,
        adapter: ModelAdapter,
        variables: Sequence[keras.Variable],
        optimizer: keras.optimizers.Optimizer,
        rate: LearningRate,
        criteria: Criteria,
        options: TrainerOptions,
        placement: Placement,
        meters: Meters,
        dtype: np.dtype,
        is_label: np.ndarray | None,
    ) -> None:
        self._placement, self._optimizer, self._meters = placement, optimizer, meters
        self._rate, self._dtype, self._seed = rate, dtype, options.seed * 2654435761 % 2**30
        model = adapter.model
        if fused := placement.plain_cpu and can_fuse(adapter, criteria):
            frozen = not any(variable is model.embeddings[-1].table for variable in variables)
            objective = fused_objective(model, criteria.smoothing, is_label, frozen)
            summed = gradients.differentiate(objective, variables)
        else:
            objective = plain_objective(adapter, criteria)
            summed = gradients.ignoring_empty(gradients.differentiate(objective, variables))
        streams = placement.streams if fused else 1
        self._rewriting = as_written if fused else contextlib.nullcontext
        summed = gradients.in_parts(summed, streams, side_by_side=True)
        summed = gradients.in_parts(
            summed, options.micro_batches, side_by_side=False, stride=streams
        )
        self._parts = streams * options.micro_batches
        self._shapes = placement.shapes(self._parts * placement.replicas)

        # Replicas cannot meet inside XLA, so several have one compiled part before and one after.
        alone = placement.replicas == 1 and not isinstance(placement.strategy, _THREADED)
        self._gradients = summed if alone else placement.compile(summed)
        self._update = make_update(optimizer, variables, options, placement, apart=not alone)
        self._replica = placement.compile(self._on_replica) if alone else self._on_replica
        ids = tf.TensorSpec([None, None, None], dtype)
        signature = ids, ids, tf.TensorSpec([], tf.int64), tf.TensorSpec([None])
        self.graph = placement.graph(self._steps, signature)

    def run(
        self,
        batches: Sequence[Batch],
        step: int | None = None,
        rates: Sequence[float] | None = None,
    ) -> None:
        """Make an update from each batch. The optimizer's own count and rate are the defaults."""
        step = int(self._optimizer.iterations.numpy()) if step is None else step
        padded = [self._shapes(batch) for batch in batches]
        done = 0
        for _, alike in itertools.groupby(padded, lambda batch: (batch[0].shape, batch[1].shape)):
            sources, targets = (
                np.stack(side).astype(self._dtype) for side in zip(*alike, strict=True)
            )
            count = len(sources)
            mine = np.array(rates[done : done + count] if rates else [np.nan] * count, np.float32)
            compiling = self._placement.compiling("training", sources, targets)
            with explained_errors(), self._rewriting(), compiling:
                graph = self._graph_for(sources, targets) if self._placement.fixed else self.graph
                graph(*map(tf.constant, (sources, targets, np.int64(step + done), mine)))
            done += count

    def step_in_graph(self, source: tf.Tensor, target: tf.Tensor) -> None:
        """One update inside the caller's own graph, where NumPy cannot pad the batch."""
        rows = tf.shape(source)[0]
        index = tf.range(rows + -rows % (self._parts * self._placement.replicas))
        source, target = (tf.gather(x, index % rows) for x in (source, target))
        kept = (index < rows)[:, None] | (tf.range(tf.shape(target)[1]) == 0)
        step = tf.cast(self._optimizer.iterations, tf.int64)
        self._step(source, target * tf.cast(kept, target.dtype), step, tf.constant(np.nan))

    def _graph_for(
        self, sources: np.ndarray, targets: np.ndarray
    ) -> tf.types.experimental.Callable:
        """The trace for batches of this shape, however many they are."""
        ids = (tf.TensorSpec([None, *side.shape[1:]], self._dtype) for side in (sources, targets))
        return self.graph.get_concrete_function(
            *ids, tf.TensorSpec([], tf.int64), tf.TensorSpec([None])
        )

    def _steps(
        self, sources: tf.Tensor, targets: tf.Tensor, first: tf.Tensor, rates: tf.Tensor
    ) -> None:
        def one(i: tf.Tensor) -> list[tf.Tensor]:
            self._step(sources[i], targets[i], first + tf.cast(i, tf.int64), rates[i])
            return [i + 1]

        if self._placement.fixed:
            tf.while_loop(lambda i: i < tf.shape(sources)[0], one, [0], parallel_iterations=1)
        else:
            one(tf.constant(0))

    def _step(self, source: tf.Tensor, target: tf.Tensor, step: tf.Tensor, rate: tf.Tensor) -> None:
        strategy, replicas = self._placement.strategy, self._placement.replicas
        self._rate.set_in_graph(rate)
        scale = self._meters.loss_scale()

        def share(context: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, ...]:
            replica = context.replica_id_in_sync_group
            # Both halves of a seed stay below 2**31, for XLA keeps only 32 bits of each.
            seed = tf.stack([step, self._seed + replica * self._parts * gradients.SEEDS_PER_PART])
            return source[replica::replicas], target[replica::replicas], seed, scale

        shares = strategy.experimental_distribute_values_from_function(share)
        self._meters.add(self._placement.first(strategy.run(self._replica, shares)))

    def _on_replica(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, scale: tf.Tensor
    ) -> Sums:
        return self._update(self._gradients(source, target, seed, scale), scale)
