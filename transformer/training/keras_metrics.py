"""`keras.metrics` objects. Their state is sums, which add up over parts, replicas and steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.errors import InputError


@dataclass(frozen=True)
class KerasMetric:
    """It is only read, so one object serves training and validation."""

    name: str
    metric: keras.metrics.Metric

    def __post_init__(self) -> None:
        if any(np.prod(variable.shape) != 1 for variable in self.metric.variables):
            raise self._refusal("its state is not a few sums")

    @property
    def parts(self) -> list[str]:
        return [f"{self.name}.{i}" for i in range(len(self.metric.variables))]

    def sums(self, labels: tf.Tensor, prediction: tf.Tensor) -> dict[str, tf.Tensor]:
        """Return what a batch adds to its state. Padding has no weight."""
        empty = [tf.zeros(variable.shape, variable.dtype) for variable in self.metric.variables]
        weights = tf.cast(labels != 0, tf.float32)
        try:
            state = self.metric.stateless_update_state(
                empty, labels, prediction, sample_weight=weights
            )
        except (ValueError, TypeError, tf.errors.InvalidArgumentError) as error:
            raise self._refusal(str(error).strip().splitlines()[0]) from error
        values = (tf.cast(tf.reshape(value, []), prediction.dtype) for value in state)
        return dict(zip(self.parts, values, strict=True))

    def check(self, vocab_size: int) -> None:
        """Try it now, for in a graph a misfit of shapes would show only at the first step."""
        self.sums(tf.ones([2, 3], tf.int32), tf.zeros([2, 3, vocab_size]))

    def result(self, sums: Sequence[float]) -> float:
        pairs = zip(self.metric.variables, sums, strict=True)
        state = [
            tf.cast(tf.fill(variable.shape, value), variable.dtype) for variable, value in pairs
        ]
        return float(np.squeeze(self.metric.stateless_result(state)))

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"The metric {type(self.metric).__name__} cannot work here ({cause}). It must take ids "
            "[batch, length], outputs [batch, length, vocabulary] and a sample_weight, as "
            "keras.metrics.SparseCategoricalAccuracy does."
        )


def by_name(metrics: Any) -> dict[str, Any]:
    """Return the metrics by name, from a mapping or a list. The accuracy is always reported."""
    if isinstance(metrics, Mapping):
        return dict(metrics)
    found: dict[Any, Any] = {}
    for metric in metrics if isinstance(metrics, list | tuple) else [metrics] if metrics else []:
        if (name := getattr(metric, "name", getattr(metric, "__name__", metric))) == "accuracy":
            continue
        try:
            found[name] = keras.metrics.get(metric) if isinstance(metric, str) else metric
        except ValueError:
            raise InputError(f"Keras has no metric {metric!r}.") from None
    return found
