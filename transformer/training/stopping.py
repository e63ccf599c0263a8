"""How far a run has come, whether it improves, and when it ends."""

import math
from collections.abc import Mapping, Sequence

from transformer.config.options import TrainerOptions
from transformer.console import count
from transformer.errors import InputError
from transformer.training.schedule import COOLING_FROM, warmup_steps
from transformer.training.state import Row, State
from transformer.training.step.objective import Criteria

PATIENCE = 4  # of a run without a budget
_SHARES = "_accuracy", "_exact_match", "_precision", "_recall", "_f1"


class Stopping:
    """Reads and updates `state` alone, so a resumed run decides as an unbroken one would."""

    def __init__(
        self,
        options: TrainerOptions,
        state: State,
        metric: str | None,
        criteria: Criteria,
        text_modes: Mapping[str, str | None],
    ) -> None:
        """`metric` is the column that is watched, if any. `text_modes` are by a metric's name."""
        self._options, self._state, self.metric = options, state, metric
        self.requested: str | None = None  # why a callback wants the run to end
        self._criteria, self._text_modes = criteria, text_modes
        self._figure = metric.split("_", 1)[1] if metric else "loss"
        mode = self.mode_of(self._figure)
        if mode is None:
            raise InputError(
                f"Nothing tells whether {self._figure} should fall or rise. Give "
                'monitor_mode="min" or "max" (--monitor-mode).'
            )
        if options.monitor_mode not in (None, mode):
            raise InputError(f"{self._figure} is best at its {mode}: leave --monitor-mode out.")
        self._sign = -1 if mode == "min" else 1
        if (options.stop_at or 0) > 1 and (metric or "").endswith(_SHARES):
            raise InputError(f"{metric} goes from 0 to 1, so it never reaches {options.stop_at:g}.")

    def mode_of(self, figure: str) -> str | None:
        """Return whether a figure is best at its "min" or its "max"; None if nobody has said."""
        asked = self._options.monitor_mode if figure == self._figure else None
        return self._text_modes.get(figure, self._criteria.mode_of(figure)) or asked

    def reason(self) -> str | None:
        """Return why the run is over, or None while it is not."""
        options, state = self._options, self._state
        if options.epochs and state.epoch >= options.epochs:
            return f"it reached {count(options.epochs, 'epoch')}"
        if options.max_steps and state.step >= options.max_steps:
            return f"it reached {count(options.max_steps, 'step')}"
        if options.max_minutes and state.seconds >= options.max_minutes * 60:
            return f"it reached its budget of {options.max_minutes:g} min"
        target = options.stop_at
        if target is not None and state.best and self.rank(state.best)[0] >= self._sign * target:
            return f"{self.metric} reached the target of {target:g}"
        if options.budgeted and options.patience and state.stale >= options.patience:
            return f"{self.metric} did not improve for {count(state.stale, 'validation')}"
        if not options.budgeted and state.cooldown and state.step >= state.cooldown[1]:
            return f"{self.metric} had stopped improving, and the cool-down is over"
        return None

    def last_step(self) -> int | None:
        cooldown = None if self._options.budgeted else self._state.cooldown
        return cooldown[1] if cooldown else self._options.max_steps

    def progress(self, steps_per_epoch: int | None, ahead: int = 0) -> float:
        """Return the share of the budget that is spent `ahead` steps from now, from 0 to 1."""
        options, state = self._options, self._state
        step = state.step + ahead
        if not options.budgeted:
            if not state.cooldown:
                return 0.0
            first, last = state.cooldown
            return COOLING_FROM + (1 - COOLING_FROM) * min((step - first) / (last - first), 1)
        epochs = state.epoch + ((state.index + ahead) / steps_per_epoch if steps_per_epoch else 0)
        used = (
            (epochs, options.epochs),
            (step, options.max_steps),
            (state.seconds / 60, options.max_minutes),
        )
        return min(max(spent / limit for spent, limit in used if limit), 1.0)

    def judge(self, validation: Row) -> None:
        """Take note of new scores: are they the best, and are they better by the margin?"""
        options, state, rank = self._options, self._state, self.rank(validation)
        finite = all(map(math.isfinite, rank))
        if finite and (state.best is None or rank > self.rank(state.best)):
            state.best = validation
        margin = options.min_delta
        if finite and (
            state.mark is None
            or rank > [state.mark[0] + margin, math.inf if margin else state.mark[1]]
        ):
            state.mark, state.stale = rank, 0
        else:
            state.stale += 1
        step = validation["step"]
        stalled = step >= warmup_steps(options) and state.stale >= (options.patience or PATIENCE)
        if stalled and not options.budgeted and not state.cooldown:
            state.cooldown = [step, step + math.ceil(step / 4)]

    def review(self) -> None:
        """Judge the stored validations by the metric, the patience and the margin that hold now."""
        state = self._state
        if state.best and self.metric not in state.best:
            state.best, state.mark, state.stale = None, None, 0
        else:
            state.mark, state.stale, state.cooldown, best = None, 0, None, state.best
            for validation in state.validations:
                if validation.get(self.metric or "") is not None:
                    self.judge(validation)
            state.best = best

    def rank(self, validation: Row) -> list[float]:
        """Return a key by which higher is better. The loss settles ties, such as a BLEU of 0."""
        tie = validation.get("valid_loss", 0.0)
        return [self._sign * validation.get(self.metric or "", math.nan), -tie]


def watched_column(
    options: TrainerOptions, validated: Sequence[str], extras: Sequence[str], usual: str
) -> str | None:
    """Return the column of the history that picks the best weights and stops the run."""
    columns = [f"valid_{name}" for name in validated]
    columns += [f"train_{name}" for name in ("loss", "accuracy", *extras)]
    if options.monitor is None:
        if validated:
            return f"valid_{usual}"
        return "train_loss" if options.patience or options.stop_at is not None else None
    for column in columns:
        if column.lower() in (options.monitor.lower(), f"valid_{options.monitor}".lower()):
            return column
    known = ", ".join(column.removeprefix("valid_") for column in columns)
    raise InputError(
        f"monitor (--monitor) must be one of {known}, not {options.monitor!r}. "
        "Others need validation data, end_token and detokenize, or to be named in --metrics."
    )
