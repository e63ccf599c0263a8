"""One call of `fit`: the bookkeeping between updates.

A save is always the last thing that happens at a step, and every decision reads the saved state.
So whenever the process dies, the run goes on from its last save just as it would have.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer.config.options import TrainerOptions
from transformer.data.shapes import Batch
from transformer.engines.adapter import ModelAdapter
from transformer.errors import InputError
from transformer.training.average import AVERAGE_EVERY, Average
from transformer.training.best import BestWeights
from transformer.training.callbacks import Callback
from transformer.training.feed import Feed, HeldOut
from transformer.training.placement import Placement
from transformer.training.saves import Saves
from transformer.training.schedule import LearningRate
from transformer.training.state import Row
from transformer.training.step.meters import Meters
from transformer.training.stopping import Stopping
from transformer.training.validation import Validator

LARGE_SAVE_SECONDS = 120  # a large model's epoch ends in a save only this long after the last
MOST_SKIPPED_IN_A_ROW = 5
_DIVERGED = (
    "Those weights were not saved. Lower --learning-rate, set --clip-norm 1, or use --precision "
    "float32; then start anew with --overwrite, or from the best weights with --init-from."
)


@dataclass(eq=False, kw_only=True)
class Session:
    adapter: ModelAdapter
    options: TrainerOptions
    feed: Feed
    valid: HeldOut | None
    test: HeldOut | None
    placement: Placement
    meters: Meters
    rate: LearningRate
    average: Average | None
    validator: Validator
    stopping: Stopping
    saves: Saves

    def __post_init__(self) -> None:
        options, self.state, self.folder = self.options, self.saves.state, self.saves.folder
        if not options.budgeted and self.stopping.metric is None:
            raise InputError(
                "Give epochs, max_steps or max_minutes, or validation data to stop by."
            )
        if self.feed.endless and not (options.max_steps or options.max_minutes):
            raise InputError(
                "data repeats for ever, so no epoch would end. Drop .repeat(), or set max_steps."
            )
        if self.rate.scheduled and options.epochs:
            self.feed.measure()
        self.model = self.adapter.model
        self._best = BestWeights(
            self.adapter, self.average, self.state, self.folder, self.feed.probe
        )
        self.reason: str | None = None  # why the run ends, once it does
        self.requested: str | None = None  # by `Trainer.stop`
        self.interrupted = False

    def take_up(self, restored: set[str]) -> None:
        """Bring all that follows from the variables in step, once those groups are restored."""
        if self.average and "average" not in restored:
            self.average.reset()
        self.rate.settle(self.state)
        self.stopping.review()
        if restored:
            self._best.mend(self.saves, self.stopping, writing=self.placement.chief)
        if restored and self.placement.chief:
            self._write_tables()
        self.reason = self.stopping.reason()

    @contextlib.contextmanager
    def running(
        self, trainer: Any, callbacks: Sequence[Callback], signals: list[int]
    ) -> Iterator[None]:
        self._trainer, self._callbacks, self._signals = trainer, callbacks, signals
        self._clock, self._saved_at = self._now(), self.state.seconds
        self._notify("on_train_begin")
        untouched = not (self.state.step or self.state.validations)
        if self.options.init_from and self.valid and untouched:
            self._validate(epoch=0)  # so that fine-tuning can never end worse than it began
            self.save()
        try:
            yield
        except KeyboardInterrupt:
            if not signals:  # raised between steps, by the data or a callback
                self.reason, self.interrupted = "it was interrupted", True
                self.save()
                self._notify("on_train_end")
            raise
        self._notify("on_train_end")
        if self.interrupted and not signals:  # on another machine
            raise KeyboardInterrupt

    def rest_of_epoch(self) -> Iterator[list[Batch]]:
        """The batches for each call of the runner, until the epoch or the run is over."""
        if self.state.index == 0:
            self.meters.reset()
            self.state.fixed_shapes = self.feed.fixed_shapes
        batches = self.feed.epoch(self.state.epoch, self.state.index, self.state.fixed_shapes)
        ahead = next(batches, None)
        self._epoch_over = ahead is None
        while ahead is not None and not self.reason:
            group = [ahead, *itertools.islice(batches, self._steps_per_call() - 1)]
            ahead = next(batches, None)
            self._epoch_over = ahead is None
            yield group

    def rates(self, count: int) -> list[float] | None:
        """The learning rates of the next `count` updates, if they are ours to set."""
        progress = [self.stopping.progress(self.feed.length, i) for i in range(count + 1)]
        return self.rate.planned(self.state.step, progress)

    def after_steps(self, count: int) -> None:
        state = self.state
        state.step += count
        state.index += count
        if self.average:
            self.average.update(state.step)
        if self.placement.plain_cpu or state.step % (4 * AVERAGE_EVERY) == 0:
            self._check_finite()  # rarely on an accelerator, which this makes the host wait for
        self._notify("on_step")
        if self.valid and self._every(self.options.valid_every_steps):
            self._validate()
        self._decide()
        if not (self._epoch_over or self.reason) and self._save_is_due():  # else `after_epoch` does
            self.save()

    def after_epoch(self) -> None:
        """Close an epoch, or the part of one with which the run ends."""
        state, epoch = self.state, self.state.epoch + 1
        self._check_finite()
        if self._epoch_over:
            state.epoch, state.index = epoch, 0
        self._decide()
        ending = self.reason and not self.interrupted
        if ending or (self._epoch_over and epoch % self.options.valid_every_epochs == 0):
            self._validate(epoch)
            self._decide()
        row = self._row(epoch)
        if self._epoch_over:
            state.epoch_began, state.epoch_validating = state.seconds, 0.0
        state.history = _with_same_keys([*state.history[: epoch - 1], row])
        self._notify("on_epoch_end", dict(state.history[-1]))
        self._decide(tick=False)
        if self.reason and self.test and not self.interrupted:
            with self._best.in_model():
                scores = self.validator.evaluate(self.test)
            row |= {f"test_{name}": value for name, value in scores.items()}
            state.history = _with_same_keys([*state.history[:-1], row])
        soon = self.saves.large and state.seconds - self._saved_at < LARGE_SAVE_SECONDS
        if self.reason or self._save_is_due() or not soon:
            self.save()

    def save(self) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.model.weights):
            raise InputError(
                f"The weights are no longer finite at step {self.state.step}. {_DIVERGED}"
            )
        if self.placement.chief:
            self.saves.save()
            self._best.publish()
            self._write_tables()
        self._saved_at = self.state.seconds

    def _save_is_due(self) -> bool:
        overdue = self.state.seconds - self._saved_at >= self.options.save_every_minutes * 60
        return overdue or self._every(self.options.save_every_steps) or self.state.best_is_now

    def _write_tables(self) -> None:
        folder, state = self.folder, self.state
        for path, rows in (folder.history, state.history), (folder.validations, state.validations):
            if rows:
                folder.write_table(path, rows)

    def _decide(self, tick: bool = True) -> None:
        """Read the clock, and settle whether to stop. Several machines settle it together."""
        placement, now = self.placement, self._now()
        elapsed = now - self._clock if tick and placement.chief else 0.0
        elapsed, signals, requests = placement.agree(
            elapsed, len(self._signals), bool(self.requested)
        )
        if tick:
            self._clock, self.state.seconds = now, self.state.seconds + elapsed
        self.reason, self.interrupted = self.stopping.reason(), False
        if requests and not self.reason:
            self.reason = self.requested or "another machine asked to"
        if signals and not self.reason:
            self.reason, self.interrupted = "it was interrupted", True

    def _validate(self, epoch: int | None = None) -> None:
        state, began = self.state, self._now()
        if not self.stopping.metric or state.just_validated:
            return
        row: Row = {"epoch": state.epoch + 1 if epoch is None else epoch, "step": state.step}
        for name, value in self.meters.result().items():
            if name.startswith("train_"):
                row[name] = value if state.step else None
        if self.valid:
            row |= self.validator.row(self.valid, self.average, state.step)
        state.validations.append(row)
        if row[self.stopping.metric] is not None:
            self.stopping.judge(row)
        state.epoch_validating += self._now() - began
        self._notify("on_validation", dict(row))

    def _row(self, epoch: int) -> Row:
        state, meters = self.state, self.meters
        seconds = state.seconds - state.epoch_began
        return {
            "epoch": epoch,
            "step": state.step,
            **meters.result(),
            "learning_rate": self.rate.value,
            "valid_loss": None,
            **(state.validations[-1] if state.just_validated else {}),
            "tokens_per_second": meters.tokens / max(seconds - state.epoch_validating, 1e-6),
            "seconds": seconds,
        }

    def _check_finite(self) -> None:
        if (skipped := int(self.meters.skipped_in_a_row.numpy())) >= MOST_SKIPPED_IN_A_ROW:
            raise InputError(
                f"Training stopped at step {self.state.step}: the loss or its gradient was not "
                f"finite for {skipped} steps in a row. {_DIVERGED}"
            )

    def _steps_per_call(self) -> int:
        """As many as an accelerator can take before the next step at which something is due."""
        if not self.placement.fixed:
            return 1
        options, step = self.options, self.state.step
        periods = (
            AVERAGE_EVERY,
            options.valid_every_steps,
            options.save_every_steps,
            options.log_every_steps,
        )
        left = (self.stopping.last_step() or math.inf) - step
        return int(min(left, *(period - step % period for period in periods if period)))

    def _now(self) -> float:
        return time.monotonic() - self.placement.compiling_seconds

    def _every(self, steps: int | None) -> bool:
        return steps is not None and self.state.step % steps == 0

    def _notify(self, event: str, *details: Row) -> None:
        for callback in self._callbacks:
            with contextlib.suppress(BrokenPipeError):  # failing to print must never stop a save
                getattr(callback, event)(self._trainer, *details)


def _with_same_keys(rows: list[Row]) -> list[Row]:
    keys = dict.fromkeys(key for row in reversed(rows) for key in row)
    return [{key: row.get(key) for key in keys} for row in rows]
