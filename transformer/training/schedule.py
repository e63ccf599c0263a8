"""The learning rate: a pure function of step and progress, and the one object that sets it."""

import contextlib
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.errors import InputError
from transformer.training.state import State

WARMUP_STEPS = 200
COOLING_FROM = 0.3  # the linear schedule is flat until this progress, and 0 at progress 1


def warmup_steps(options: TrainerOptions) -> int:
    return WARMUP_STEPS if options.warmup_steps is None else options.warmup_steps


def learning_rate(
    options: TrainerOptions, peak: float, step: int, progress: float, ahead: float
) -> float:
    """Return the rate of the update after `step` others, which takes `progress` to `ahead`."""
    warmup = warmup_steps(options)
    warmth = (step + 1) / max(warmup, 1)
    if options.warmup_steps is None:
        warmth = 1.0 if options.schedule == "constant" else max(warmth, ahead / 0.1)
    decay = {
        "linear": min((1 - progress) / (1 - COOLING_FROM), 1),
        "inverse_sqrt": min(max(warmup, 1) / (step + 1), 1) ** 0.5,
        "step": options.decay_factor ** (step // options.decay_every),
        "constant": 1.0,
    }[options.schedule or "linear"]
    return min(warmth, 1) * max(peak * decay, options.min_learning_rate)


class LearningRate:
    """No other code reads or writes an optimizer's rate.

    It follows our schedule, or the optimizer's own, or else it is a number that the caller and
    their callbacks may change.
    """

    def __init__(
        self, optimizer: keras.optimizers.Optimizer, options: TrainerOptions, scheduled: bool
    ) -> None:
        self.optimizer, self._options, self.scheduled = optimizer, options, scheduled
        self._is_number = isinstance(optimizer.learning_rate, keras.Variable)
        self.peak = 0.0
        if scheduled and not self._is_number:
            raise InputError("The optimizer has a schedule of its own, so leave `schedule` out.")

    @property
    def is_the_callers(self) -> bool:
        return self._is_number and not self.scheduled

    @property
    def value(self) -> float:
        return float(np.asarray(self.optimizer.learning_rate))

    def set(self, rate: float) -> None:
        self.optimizer.learning_rate = rate

    def set_in_graph(self, rate: tf.Tensor) -> None:
        """Set the optimizer's rate inside a graph. NaN leaves it as it is."""
        if self._is_number:
            variable = self.optimizer.learning_rate
            variable.assign(tf.where(tf.math.is_nan(rate), tf.cast(variable, rate.dtype), rate))

    def planned(self, step: int, progress: Sequence[float]) -> list[float] | None:
        """Return the rates of the updates that take the run through `progress`, if we set them."""
        if not self.peak:
            return None
        return [
            learning_rate(self._options, self.peak, step + i, *progress[i : i + 2])
            for i in range(len(progress) - 1)
        ]

    @contextlib.contextmanager
    def fitting(self) -> Iterator[None]:
        """Enclose a `fit`, from before it restores anything, to note the rate that was asked."""
        self._asked = self.value
        self.peak = self._asked if self.scheduled else 0.0
        try:
            yield
        finally:
            if self.peak:  # or the next run on this optimizer would peak where this one ends
                self.set(self.peak)

    def settle(self, state: State) -> None:
        """Choose between the saved rate and the caller's.

        A saved rate stands, for a callback may have set it, unless the caller has a new one.
        """
        if self.is_the_callers and self._asked != state.callers_rate:
            if not state.step or self._asked != self.value:
                state.callers_rate = self._asked
            self.set(self._asked)
