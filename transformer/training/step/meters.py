"""The running figures of an epoch. They are variables, so a step never waits to report them."""

import keras
import tensorflow as tf

from transformer.training.step.objective import Criteria, Sums

FIRST_SCALE = 2.0**4  # the loss is a sum over tokens, so its gradient is large to begin with
LEAST_SCALE, MOST_SCALE = 2.0**-14, 2.0**15
STEPS_TO_DOUBLE = 1000


class Meters:
    """Token-weighted means, the skipped steps, and the loss scale that follows from those."""

    def __init__(self, criteria: Criteria, scales_loss: bool) -> None:
        self._criteria, self.extras = criteria, criteria.extras
        names = ["loss", "accuracy", *criteria.summed, "penalty", "gradient_norm"]
        self.means = {n: keras.metrics.Mean(f"train_{n}".replace("/", "_")) for n in names}
        self.skipped, self.skipped_in_a_row, self._calm = (_number(0.0) for _ in range(3))
        self.scales_loss = scales_loss
        self._scale = _number(FIRST_SCALE)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        means = {f"{n}.{v.name}": v.value for n, mean in self.means.items() for v in mean.variables}
        skips = {"skipped": self.skipped, "skipped_in_a_row": self.skipped_in_a_row}
        return {**means, **skips, "loss_scale": self._scale, "calm": self._calm}

    @property
    def tokens(self) -> float:
        return float(self.means["loss"].count.numpy())

    def loss_scale(self) -> tf.Tensor:
        """Return what the loss is multiplied by, so that small gradients survive float16."""
        return self._scale.read_value() if self.scales_loss else tf.constant(1.0)

    def add(self, sums: Sums) -> None:
        """Count one update. One that was skipped adds to no mean."""
        finite, tokens = sums["finite"], sums["tokens"]
        for name, mean in self.means.items():
            value = sums[name] if name == "gradient_norm" else sums[name] / tf.maximum(tokens, 1)
            value, weight = (tf.where(finite, tf.cast(x, tf.float32), 0.0) for x in (value, tokens))
            mean.update_state(value, weight)
        self.skipped.assign_add(tf.where(finite, 0.0, 1.0))
        # While the scale can still shrink, an overflow is its way of finding the right size.
        alarming = tf.cast(self._scale <= LEAST_SCALE, tf.float32) if self.scales_loss else 1.0
        self.skipped_in_a_row.assign(tf.where(finite, 0.0, self.skipped_in_a_row + alarming))
        if self.scales_loss:
            calm = self._calm.assign(tf.where(finite, self._calm + 1, 0.0))
            change = tf.where(finite, tf.where(calm % STEPS_TO_DOUBLE == 0, 2.0, 1.0), 0.5)
            self._scale.assign(tf.clip_by_value(self._scale * change, LEAST_SCALE, MOST_SCALE))

    def result(self) -> dict[str, float]:
        """Return the epoch so far, under the history's names."""
        means = {name: float(mean.result()) for name, mean in self.means.items()}
        means = self._criteria.reported(means, self.tokens)
        rest = {name: means.pop(name) for name in ("penalty", "gradient_norm")}
        figures = {f"train_{name}": value for name, value in means.items()}
        return {**figures, **rest, "skipped_steps": int(self.skipped.numpy())}

    def reset(self) -> None:
        for mean in self.means.values():
            mean.reset_state()
        self.skipped.assign(0.0)


def _number(value: float) -> tf.Variable:
    return tf.Variable(value, trainable=False)
