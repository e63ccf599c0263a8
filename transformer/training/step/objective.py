"""The first part of a step: from a micro-batch to a loss, and the sums that are reported."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.data.batching import pad
from transformer.engines.adapter import ModelAdapter
from transformer.errors import InputError
from transformer.layers.basic import read, widen
from transformer.layers.dropout import drawing_seeds_from
from transformer.layers.generate_mask import generate_mask
from transformer.model import Transformer
from transformer.storage.probe import Probe
from transformer.training.keras_metrics import KerasMetric
from transformer.training.placement import Placement
from transformer.training.step import losses
from transformer.training.step.fused_loss import fused_cross_entropy, sampling

Sums = dict[str, tf.Tensor]  # each figure times its tokens, and "tokens" itself
Measure = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of (labels, prediction)
# compute(source, target, seed) -> (the sum to minimise, sums). No seed means no dropout.
Compute = Callable[[tf.Tensor, tf.Tensor, tf.Tensor | None], tuple[tf.Tensor, Sums]]
STREAMS_FOR_EXACT_DROPOUT = (
    4  # each stream draws its own, so their number must not follow the cores
)
_TAKEN = {"loss", "accuracy", "penalty", "tokens", "total", "perplexity", "gradient_norm"}
_FALLING = {"loss", "perplexity", "total", "penalty", "gradient_norm", "wer", "cer"}


@dataclass(frozen=True)
class Criteria:
    """What is minimised and what is measured."""

    loss: Measure = losses.cross_entropy
    accuracy: Measure = losses.accuracy
    smoothing: float = 0.0
    losses: Mapping[str, Measure] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    metrics: Mapping[str, Measure] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.weights.keys() - {"loss", *self.losses}:
            raise InputError(f"loss_weights names {name!r}, which is neither 'loss' nor in losses.")
        for name, measure in [*self.losses.items(), *self.metrics.items()]:
            if name in _TAKEN or (name in self.losses and name in self.metrics):
                raise InputError(f"The name {name!r} is taken. Try '{name}/mine'.")
            if not callable(measure) or name in self.losses.keys() & self.stateful.keys():
                raise InputError(
                    f"{name!r} must be a function of (real, pred), such as "
                    "keras.metrics.sparse_categorical_accuracy."
                )

    @property
    def extras(self) -> list[str]:
        """The names reported beside loss, accuracy and penalty."""
        return [*self.losses, *(["total"] if self.losses else []), *self.metrics]

    @functools.cached_property
    def stateful(self) -> dict[str, KerasMetric]:
        every = {**self.losses, **self.metrics}.items()
        return {n: KerasMetric(n, m) for n, m in every if isinstance(m, keras.metrics.Metric)}

    @property
    def summed(self) -> list[str]:
        """The extras as the objective gives them."""
        parts = {name: metric.parts for name, metric in self.stateful.items()}
        return [part for name in self.extras for part in parts.get(name, [name])]

    def mode_of(self, figure: str) -> str | None:
        """Return whether a figure is best at its "min" or its "max".

        That is None for a user's metric, unless it is one of Keras's, which declare a direction.
        """
        if figure in self.metrics:
            direction = getattr(self.metrics[figure], "_direction", "")
            return {"down": "min", "up": "max"}.get(direction)
        return "min" if figure in _FALLING or figure in self.losses else "max"

    def reported(self, means: dict[str, float], tokens: float) -> dict[str, float]:
        """Return the means with each Keras metric's result in the place of its parts."""
        for name, metric in self.stateful.items():
            means[name] = metric.result([means.pop(part) * tokens for part in metric.parts])
        return means


@dataclass(frozen=True)
class Objective:
    compute: Compute
    is_fused: bool = False
    streams: int = 1  # parts of a batch that are computed side by side


def choose_objective(
    adapter: ModelAdapter,
    criteria: Criteria,
    variables: Sequence[keras.Variable],
    placement: Placement,
    is_label: np.ndarray | None,
    may_split: bool,
) -> Objective:
    """Return the fused objective where it is faster and gives the same, and else the plain one.

    The fused one always splits a batch among a CPU's cores, and the plain one if it `may_split`.
    """
    if not (placement.is_plain_cpu and can_fuse(adapter, criteria)):
        streams = placement.streams if may_split else 1
        return Objective(plain_objective(adapter, criteria), streams=streams)
    model = adapter.model
    is_frozen = not any(variable is model.embeddings[-1].table for variable in variables)
    compute = fused_objective(model, criteria.smoothing, is_label, is_frozen)
    streams = STREAMS_FOR_EXACT_DROPOUT if model.exact_dropout else placement.streams
    return Objective(compute, is_fused=True, streams=streams)


def plain_objective(adapter: ModelAdapter, criteria: Criteria, training: bool = True) -> Compute:
    def objective(source: tf.Tensor, target: tf.Tensor, seed: Any) -> tuple[tf.Tensor, Sums]:
        labels = target[:, 1:]
        outputs = adapter.outputs(source, target[:, :-1], training, seed)
        given = widen(outputs["logits"])  # the user's own functions get what their model gives
        logits = adapter.as_logits(given)

        def mean(measure: Measure, prediction: tf.Tensor) -> tf.Tensor:
            # A Keras loss would average over the padding too; its `call` does not average.
            measure = measure.call if isinstance(measure, keras.losses.Loss) else measure
            value = tf.cast(measure(labels, prediction), logits.dtype)
            per_token = value.shape.rank == 2
            return losses.token_mean(value, labels) if per_token else tf.reduce_mean(value)

        is_standard = criteria.loss in (losses.cross_entropy, losses.cross_entropy_to_report)
        means = {"loss": mean(criteria.loss, logits if is_standard else given)}
        means["accuracy"] = mean(criteria.accuracy, given)
        states: Sums = {}
        for name, measure in {**criteria.losses, **criteria.metrics}.items():
            output = widen(outputs.get(name.split("/")[0], given))
            if name in criteria.stateful:
                states |= criteria.stateful[name].sums(labels, output)
            else:
                means[name] = mean(measure, output)
        total = means["loss"]
        if criteria.smoothing:
            total += criteria.smoothing * (losses.uniform_cross_entropy(labels, logits) - total)
        total *= criteria.weights.get("loss", 1.0)
        total += sum(criteria.weights.get(name, 1.0) * means[name] for name in criteria.losses)
        if criteria.losses:
            means["total"] = total
        means["penalty"] = _penalty(adapter.model, logits.dtype)
        tokens = tf.math.count_nonzero(labels, dtype=logits.dtype)
        sums = {name: value * tokens for name, value in means.items()}
        return (total + means["penalty"]) * tokens, {**sums, **states, "tokens": tokens}

    return objective


def can_fuse(adapter: ModelAdapter, criteria: Criteria) -> bool:
    """Return whether the fused objective computes what the plain one does, for this model.

    It goes around `call`, which may have been edited. So both get the same small batch, and must
    give the same loss from the same variables.
    """
    model = adapter.model
    is_standard = criteria == Criteria(smoothing=criteria.smoothing)
    if not (is_standard and adapter.has_fast_paths and model.compute_dtype == "float32"):
        return False
    probe = Probe.random(
        model.architecture.vocab_sizes, [adapter.longest(side, 7) - 1 for side in (0, 1)]
    )
    batch = tf.constant(pad(probe.sources)), tf.constant(pad(probe.targets))

    def loss_and_variables(objective: Compute) -> tuple[float, set]:
        with tf.GradientTape() as tape:
            loss, _ = objective(*batch, tf.constant([0, 0], tf.int64))
        return float(loss), {variable.ref() for variable in tape.watched_variables()}

    # Keras's own random layers would move on with each call, and a run would not resume exactly.
    with keras.StatelessScope():
        plain_loss, plain_variables = loss_and_variables(plain_objective(adapter, criteria))
    try:
        with keras.StatelessScope():
            fused = fused_objective(model, criteria.smoothing, frozen=True)  # which saves memory
            loss, variables = loss_and_variables(fused)
    except Exception:  # an edited model can fail in any way
        return False
    return variables == plain_variables and math.isclose(loss, plain_loss, rel_tol=1e-4)


def fused_objective(
    model: Transformer, smoothing: float, is_label: np.ndarray | None = None, frozen: bool = False
) -> Compute:
    """Return an objective with the plain one's value that never holds all the logits.

    With `is_label`, which says of each id whether the data ever predicts it, the value and its
    gradient are close estimates that take less time. If every id counts, the value is exact, and
    the gradient right on average. `frozen` spares the gradient of the output's table.
    """
    # Without dropout nothing is left to chance, so that any split of a batch gives one update.
    by_chance = model.dropout > 0
    bias = getattr(model.logits_bias, "bias", None)

    def objective(source: tf.Tensor, target: tf.Tensor, seed: Any) -> tuple[tf.Tensor, Sums]:
        inputs, labels = target[:, :-1], tf.reshape(target[:, 1:], [-1])
        with drawing_seeds_from(seed):
            states = model.states(source, inputs, generate_mask(source, inputs), seed)
        real = tf.where(labels != 0)
        total, loss, correct = fused_cross_entropy(
            tf.gather_nd(states, real),
            read(model.embeddings[-1].table, states.dtype),
            tf.gather_nd(labels, real),
            smoothing,
            None if is_label is None else sampling(is_label, seed, by_chance),
            None if bias is None else read(bias, states.dtype),
            frozen,
        )
        tokens = tf.cast(tf.size(real), states.dtype)
        penalty = _penalty(model, states.dtype) * tokens
        sums = {"loss": loss, "accuracy": correct, "penalty": penalty, "tokens": tokens}
        return total + penalty, sums

    return objective


def _penalty(model: keras.Model, dtype: tf.DType) -> tf.Tensor:
    """Return the regularizers' sum. Weighted by tokens, it counts once however a batch is split."""
    return sum((tf.cast(tf.reduce_sum(term), dtype) for term in model.losses), tf.zeros([], dtype))
