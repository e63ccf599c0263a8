"""One call of `fit`: what happens between updates, which is validating, saving and stopping.

A checkpoint is always the last thing that happens at a step, and every decision reads the saved
state. So whenever the process dies, the run goes on from its last checkpoint as it would have.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from transformer import machine
from transformer.config.options import TrainerOptions
from transformer.errors import InputError
from transformer.training.adapter import ModelAdapter
from transformer.training.average import AVERAGE_EVERY, Average
from transformer.training.best import BestWeights
from transformer.training.callbacks import Callback
from transformer.training.checkpoints import Checkpoints
from transformer.training.feed import Feed, HeldOut
from transformer.training.interrupts import deferred_signals
from transformer.training.placement import Placement
from transformer.training.schedule import LearningRate
from transformer.training.shapes import Batch
from transformer.training.state import Row
from transformer.training.step.meters import Meters
from transformer.training.stopping import Stopping
from transformer.training.validation import Validator

# A large model's epoch ends in a checkpoint only if the last one is at least this old.
LARGE_MODEL_SECONDS = 120
MOST_SKIPPED_IN_A_ROW = 5
_DIVERGED = (
    "Those weights were not saved. Lower --learning-rate, set --clip-norm 1, or use --precision "
    "float32; then start anew with --overwrite, or from the best weights with --init-from."
)


@dataclass(frozen=True)
class Parts:
    """What a Trainer makes once, and every call of `fit` uses."""

    adapter: ModelAdapter
    placement: Placement
    rate: LearningRate
    meters: Meters
    validator: Validator
    checkpoints: Checkpoints


@dataclass(frozen=True)
class Data:
    train: Feed
    valid: HeldOut | None
    test: HeldOut | None


class Loop:
    def __init__(
        self,
        parts: Parts,
        data: Data,
        options: TrainerOptions,
        stopping: Stopping,
        average: Average | None,
    ) -> None:
        if not options.budgeted and stopping.metric is None:
            raise InputError(
                "Give epochs, max_steps or max_minutes, or validation data to stop by."
            )
        if data.train.is_endless and not (options.max_steps or options.max_minutes):
            raise InputError(
                "data repeats for ever, so no epoch would end. Drop .repeat(), or set max_steps."
            )
        if parts.rate.scheduled and options.epochs:
            data.train.measure()
        self.parts, self.data, self.options, self.stopping = parts, data, options, stopping
        self.state, self._average = parts.checkpoints.state, average
        self.folder = parts.checkpoints.folder
        probe = data.train.description.probe() if data.train.description else None
        self._best = BestWeights(parts.adapter, average, self.state, self.folder, probe)

        self.stop_reason: str | None = None  # why the run ends, once it does
        self.is_interrupted = self._is_epoch_over = False
        self._callbacks: Sequence[Callback] = ()
        self._trainer: object = None  # for the callbacks
        self._signals: Sequence[int] = ()
        self._clock = self._saved_at = 0.0

    @property
    def steps_per_epoch(self) -> int | None:
        return self.data.train.length

    @property
    def progress(self) -> float:
        """The share of the budget that is spent, from 0 to 1."""
        return self.stopping.progress(self.steps_per_epoch)

    def after_restore(self, restored: set[str]) -> None:
        """Bring all that follows from the variables up to date, once those groups are restored."""
        is_chief = self.parts.placement.chief
        if self._average and "average" not in restored:
            self._average.reset()
        self.parts.rate.settle(self.state)
        self.stopping.review()
        if restored:
            self._best.check_after_restore(self.parts.checkpoints, self.stopping, writing=is_chief)
        if restored and is_chief:
            self._write_tables()
        self.stop_reason = self.stopping.reason() or self.stopping.requested

    @contextlib.contextmanager
    def running(
        self, trainer: object, callbacks: Sequence[Callback], is_fine_tuning: bool
    ) -> Iterator[None]:
        """Enclose the updates. A signal that arrives meanwhile waits until the run is saved."""
        self._trainer, self._callbacks = trainer, callbacks
        with deferred_signals() as self._signals:
            self._clock, self._saved_at = self._now(), self.state.seconds
            self._notify("on_train_begin")
            is_at_start = not (self.state.step or self.state.validations)
            if is_fine_tuning and self.data.valid and is_at_start:
                self._validate(epoch=0)  # so that fine-tuning can never end worse than it began
                self._save()
            try:
                yield
            except KeyboardInterrupt:
                if not self._signals:  # raised between steps, by the data or a callback
                    self.stop_reason, self.is_interrupted = "it was interrupted", True
                    self._save()
                    self._notify("on_train_end")
                raise
            self._notify("on_train_end")
            if self.is_interrupted and not self._signals:  # on another machine
                raise KeyboardInterrupt

    def rest_of_epoch(self) -> Iterator[list[Batch]]:
        """Yield the batches for each call of the step, until the epoch or the run is over."""
        state, feed = self.state, self.data.train
        if state.index == 0:
            self.parts.meters.reset()
            state.fixed_shapes = feed.fixed_shapes
        self._notify("on_epoch_begin")
        batches = feed.epoch(state.epoch, state.index, state.fixed_shapes)
        upcoming = next(batches, None)
        self._is_epoch_over = upcoming is None
        while upcoming is not None and not self.stop_reason:
            group = [upcoming, *itertools.islice(batches, self._steps_per_call() - 1)]
            upcoming = next(batches, None)
            self._is_epoch_over = upcoming is None
            yield group

    def learning_rates(self, count: int) -> list[float] | None:
        """Return the rates of the next `count` updates, if they are ours to set."""
        progress = [self.stopping.progress(self.data.train.length, i) for i in range(count + 1)]
        return self.parts.rate.planned(self.state.step, progress)

    def after_steps(self, count: int) -> None:
        state = self.state
        state.step += count
        state.index += count
        if self._average:
            self._average.update(state.step)
        if self.parts.placement.is_plain_cpu or state.step % (4 * AVERAGE_EVERY) == 0:
            self._check_finite()  # rarely on an accelerator, which this makes the host wait for
        self._notify("on_step")
        if self.data.valid and self._is_multiple_of(self.options.valid_every_steps):
            self._validate()
        self._decide_whether_to_stop()
        is_last_step = self._is_epoch_over or self.stop_reason  # then `after_epoch` saves
        if not is_last_step and self._checkpoint_is_due():
            self._save()

    def after_epoch(self) -> None:
        """Close an epoch, or the part of one with which the run ends."""
        state, epoch = self.state, self.state.epoch + 1
        self._check_finite()
        if self._is_epoch_over:
            state.epoch, state.index = epoch, 0
        self._decide_whether_to_stop()
        is_due = self._is_epoch_over and epoch % (self.options.valid_every_epochs or 1) == 0
        if is_due or self._is_finished():
            self._validate(epoch)
            self._decide_whether_to_stop()

        row = self._history_row(epoch)
        if self._is_epoch_over:
            state.epoch_began, state.epoch_validating = state.seconds, 0.0
        state.history = _with_same_keys([*state.history[: epoch - 1], row])
        self._notify("on_epoch_end", state.history[-1])
        self._decide_whether_to_stop(read_clock=False)
        if self.data.test and self._is_finished():
            with self._best.in_model():
                scores = self.parts.validator.evaluate(self.data.test)
            state.intervals["test"] = self.parts.validator.intervals
            row |= {f"test_{name}": value for name, value in scores.items()}
            state.history = _with_same_keys([*state.history[:-1], row])

        is_large = machine.is_large(self.parts.adapter.model.count_params())
        is_too_soon = is_large and state.seconds - self._saved_at < LARGE_MODEL_SECONDS
        if self.stop_reason or self._checkpoint_is_due() or not is_too_soon:
            self._save()

    def _save(self) -> None:
        weights = map(tf.convert_to_tensor, self.parts.adapter.model.weights)
        if not all(np.isfinite(weight).all() for weight in weights):  # `numpy()` would copy them
            raise InputError(
                f"The weights are no longer finite at step {self.state.step}. {_DIVERGED}"
            )
        if self.parts.placement.chief:
            self.parts.checkpoints.save()
            self._best.publish()
            self._write_tables()
        self._saved_at = self.state.seconds

    def _checkpoint_is_due(self) -> bool:
        options, state = self.options, self.state
        is_overdue = state.seconds - self._saved_at >= options.save_every_minutes * 60
        return is_overdue or self._is_multiple_of(options.save_every_steps) or state.best_is_now

    def _write_tables(self) -> None:
        folder, state = self.folder, self.state
        for path, rows in (folder.history, state.history), (folder.validations, state.validations):
            if rows:
                folder.write_table(path, rows)

    def _decide_whether_to_stop(self, read_clock: bool = True) -> None:
        """Decide whether the run ends here.

        Several machines decide together, though their clocks and signals differ.
        """
        placement, now = self.parts.placement, self._now()
        elapsed = now - self._clock if read_clock and placement.chief else 0.0
        requested = self.stopping.requested
        elapsed, signals, requests = placement.agree(elapsed, len(self._signals), bool(requested))
        if read_clock:
            self._clock, self.state.seconds = now, self.state.seconds + elapsed
        self.stop_reason, self.is_interrupted = self.stopping.reason(), False
        if requests and not self.stop_reason:
            self.stop_reason = requested or "another machine asked to"
        if signals and not self.stop_reason:
            self.stop_reason, self.is_interrupted = "it was interrupted", True

    def _is_finished(self) -> bool:
        return bool(self.stop_reason) and not self.is_interrupted

    def _validate(self, epoch: int | None = None) -> None:
        state, began = self.state, self._now()
        if not self.stopping.metric or state.just_validated:
            return
        row: Row = {"epoch": state.epoch + 1 if epoch is None else epoch, "step": state.step}
        for name, value in self.parts.meters.result().items():
            if name.startswith("train_"):
                row[name] = value if state.step else None
        if self.data.valid:
            row |= self.parts.validator.row(self.data.valid, self._average, state.step)
            state.intervals[str(state.step)] = self.parts.validator.intervals
        state.validations.append(row)
        if row[self.stopping.metric] is not None:
            self.stopping.judge(row)
        state.epoch_validating += self._now() - began
        self._notify("on_validation", row)

    def _history_row(self, epoch: int) -> Row:
        state, meters = self.state, self.parts.meters
        seconds = state.seconds - state.epoch_began
        return {
            "epoch": epoch,
            "step": state.step,
            **meters.result(),
            "learning_rate": self.parts.rate.value,
            "valid_loss": None,
            **(state.validations[-1] if state.just_validated else {}),
            "tokens_per_second": meters.tokens / max(seconds - state.epoch_validating, 1e-6),
            "seconds": seconds,
        }

    def _check_finite(self) -> None:
        skipped = int(self.parts.meters.skipped_in_a_row.numpy())
        if skipped >= MOST_SKIPPED_IN_A_ROW:
            raise InputError(
                f"Training stopped at step {self.state.step}: the loss or its gradient was not "
                f"finite for {skipped} steps in a row. {_DIVERGED}"
            )

    def _steps_per_call(self) -> int:
        """Return as many as an accelerator can take before a step at which something is due."""
        if not self.parts.placement.fixed_shapes:
            return 1
        options, step = self.options, self.state.step
        periods = options.valid_every_steps, options.save_every_steps, options.log_every_steps
        until_due = [period - step % period for period in (AVERAGE_EVERY, *periods) if period]
        return int(min((self.stopping.last_step() or math.inf) - step, *until_due))

    def _now(self) -> float:
        return time.monotonic() - self.parts.placement.compiling_seconds

    def _is_multiple_of(self, steps: int | None) -> bool:
        return steps is not None and self.state.step % steps == 0

    def _notify(self, event: str, *rows: Row) -> None:
        for callback in self._callbacks:
            with contextlib.suppress(BrokenPipeError):  # failing to print must never cost a save
                getattr(callback, event)(self._trainer, *map(dict, rows))


def _with_same_keys(rows: list[Row]) -> list[Row]:
    keys = dict.fromkeys(key for row in reversed(rows) for key in row)
    return [{key: row.get(key) for key in keys} for row in rows]
