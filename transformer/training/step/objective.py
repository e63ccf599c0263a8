"""What a step adds to the cross-entropy: smoothing, further losses, and the figures to report."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import keras
import tensorflow as tf

from transformer.errors import InputError
from transformer.layers.basic import widen
from transformer.training.adapter import ModelAdapter
from transformer.training.keras_metrics import KerasMetric
from transformer.training.step import losses

Sums = dict[str, tf.Tensor]  # each figure times its tokens; "tokens"; and "objective", to minimise
Outputs = Mapping[str, tf.Tensor]  # a model's, of which "logits" is the main one
Measure = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of (labels, prediction)
_TAKEN = {
    "objective",
    "loss",
    "accuracy",
    "penalty",
    "tokens",
    "total",
    "perplexity",
    "gradient_norm",
}
_FALLING = {"loss", "perplexity", "total", "penalty", "gradient_norm", "wer", "cer"}


@dataclass(frozen=True)
class Criteria:
    """What is minimised and what is measured."""

    adapter: ModelAdapter
    loss: Measure = losses.cross_entropy
    has_own_loss: bool = False  # a user's, which may be anything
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

    def for_loss(self, outputs: Outputs) -> tf.Tensor:
        """Return the logits or, for a user's own loss, what their model gives."""
        output = outputs["logits"]
        return widen(output) if self.has_own_loss else self.adapter.as_logits(output)

    def sums(self, loss: tf.Tensor, labels: tf.Tensor, outputs: Outputs) -> Sums:
        """Return the objective and every other figure, given the main loss."""
        given = widen(outputs["logits"])
        logits = self.adapter.as_logits(given)

        def mean(value: tf.Tensor) -> tf.Tensor:
            value = tf.cast(value, logits.dtype)
            per_token = value.shape.rank == 2
            return losses.token_mean(value, labels) if per_token else tf.reduce_mean(value)

        means = {"loss": mean(loss), "accuracy": mean(self.accuracy(labels, given))}
        states: Sums = {}
        for name, measure in {**self.losses, **self.metrics}.items():
            output = widen(outputs.get(name.split("/")[0], given))
            if name in self.stateful:
                states |= self.stateful[name].sums(labels, output)
            else:
                means[name] = mean(unreduced(measure)(labels, output))
        total = means["loss"]
        if self.smoothing:
            total += self.smoothing * (losses.uniform_cross_entropy(labels, logits) - total)
        total *= self.weights.get("loss", 1.0)
        total += sum(self.weights.get(name, 1.0) * means[name] for name in self.losses)
        if self.losses:
            means["total"] = total
        means["penalty"] = penalty(self.adapter.model, logits.dtype)
        means["objective"] = total + means["penalty"]
        tokens = tf.math.count_nonzero(labels, dtype=logits.dtype)
        sums = {name: value * tokens for name, value in means.items()}
        return {**sums, **states, "tokens": tokens}

    def measure(self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor | None = None) -> Sums:
        """Return a batch's sums, as validation needs them. With a seed, dropout is on."""
        labels = target[:, 1:]
        outputs = self.adapter.outputs(source, target[:, :-1], seed is not None, seed)
        return self.sums(self.loss(labels, self.for_loss(outputs)), labels, outputs)

    @property
    def is_plain(self) -> bool:
        """Whether the user has replaced and added nothing."""
        has_own = self.has_own_loss or self.accuracy is not losses.accuracy
        return not (has_own or self.extras or self.weights)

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


def unreduced(measure: Measure) -> Measure:
    """Return a Keras loss without its averaging, which would take the padding in."""
    return measure.call if isinstance(measure, keras.losses.Loss) else measure


def penalty(model: keras.Model, dtype: tf.DType) -> tf.Tensor:
    """Return the regularizers' sum. Weighted by tokens, it counts once however a batch is split."""
    return sum((tf.cast(tf.reduce_sum(term), dtype) for term in model.losses), tf.zeros([], dtype))
