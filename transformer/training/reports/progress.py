"""What a person sees while a model trains."""

import math
import time
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from transformer import console, devices
from transformer.training.callbacks import Callback
from transformer.training.loop import Loop
from transformer.training.state import Row

FEWEST_STEPS = 50  # to tell a trend from
OVERFITTING_GAP = 0.25  # between the accuracies in training and in validation
LINE_SECONDS, BAR_SECONDS = 30.0, 1.0


class Progress(Callback):
    """A bar on a terminal or in a notebook, plain lines elsewhere, and a line for each epoch."""

    def __init__(self, loop: Loop) -> None:
        self._loop, self._state, options = loop, loop.state, loop.options
        self._options, self._meters = options, loop.parts.meters
        self._say = console.silent if options.quiet else console.say
        is_live = console.screen.isatty() or console.in_notebook()
        self._wants_bar = is_live and not options.quiet and not options.log_every_steps
        self._bar: tqdm | None = None
        self._cell: Any = None  # a notebook's output, which is replaced each time
        self._pending: Row | None = None  # a validation that no epoch's line has shown
        self._origin, self._calls = (0.0, 0.0), 0  # time and progress after the first steps
        self._shown_at, self._shown_tokens = time.monotonic(), 0.0

    def on_train_begin(self, trainer: Any) -> None:
        placement = self._loop.parts.placement
        precision, xla = trainer.model.compute_dtype, ", XLA" if placement.fixed_shapes else ""
        self._say(f"Training on {devices.describe(placement.strategy)}, {precision}{xla}.")
        if advice := devices.unused_accelerators(placement.strategy):
            console.warn(advice)

    def on_step(self, trainer: Any) -> None:
        now = time.monotonic()
        if self._pending and (scores := self._scores(self._pending, "valid")):
            self._say(f"Step {self._pending['step']:,}: {scores}")
        self._pending = None
        self._calls += 1
        if self._calls <= 2:  # the first traces the graph, and the run's clock shows that one late
            self._origin = now, self._loop.progress
            self._shown_at, self._shown_tokens = now, self._meters.tokens
        every, waited = self._options.log_every_steps, now - self._shown_at
        if every and self._state.step % every:
            return
        if not every and waited < (BAR_SECONDS if self._wants_bar else LINE_SECONDS):
            return
        tokens, line = self._meters.tokens, f"loss {self._meters.result()['train_loss']:.3f}"
        if waited:
            speed = (tokens - self._shown_tokens) / waited
            line += f", {speed:,.0f} tokens/s{self._time_left(now, self._loop.progress)}"
        self._shown_at, self._shown_tokens = now, tokens
        self._show_step(line)

    def on_validation(self, trainer: Any, scores: Row) -> None:
        self._pending = scores

    def on_epoch_end(self, trainer: Any, row: Row) -> None:
        self._close_bar()
        self._pending, self._shown_at, self._shown_tokens = None, time.monotonic(), 0.0
        speed = f"{row['tokens_per_second']:,.0f} tokens/s, {console.duration(row['seconds'])}"
        if skipped := row["skipped_steps"]:
            speed += f", {console.count(skipped, 'non-finite step')} skipped"
            if not self._meters.scales_loss:  # which is how float16 finds its scale
                steps = console.count(skipped, "step")
                console.warn(f"Epoch {row['epoch']} skipped {steps} whose gradient was not finite.")
        parts = self._scores(row, "train"), self._scores(row, "valid"), speed
        self._say(f"{self._epoch(row['epoch'])}: {' | '.join(filter(None, parts))}")

    def on_train_end(self, trainer: Any) -> None:
        self._close_bar()
        steps = self._state.step
        spent, best = console.duration(self._state.seconds), self._state.best
        self._say(f"Stopped at step {steps:,}, after {spent}: {self._loop.stop_reason}.")
        if self._loop.is_interrupted:
            without = ", without overwrite," if self._options.overwrite else ""
            self._say(f"Saved in {self._loop.folder}. Run the same again{without} to resume.")
            return
        if best and (metric := self._loop.stopping.metric):
            kind = "averaged weights" if best.get("averaged") else "weights"
            when = f"epoch {best['epoch']}, step {best['step']:,}"
            self._say(f"Best: the {kind} of {when}, with {metric} {best[metric]:.4g}.")
            is_tuned = (first := self._state.validations[0])["step"] == 0
            if is_tuned:
                self._say(f"Before fine-tuning: {self._closing(first, 'valid')}")
            after = "After fine-tuning: " if is_tuned else "With those:"
            if closing := self._closing(best, "valid"):
                self._say(f"{after} {closing}")
        if test := self._closing(last := self._state.history[-1], "test"):
            milliseconds = last["test_seconds_per_sentence"] * 1000
            self._say(f"On the test data: {test}, {milliseconds:.1f} ms each.")
        if best and best["step"] == 0:
            advice = "Try a lower --learning-rate, or more data."
            if steps < FEWEST_STEPS:
                advice = f"It had only {console.count(steps, 'step')}, so give it a larger budget."
            console.warn(
                f"Fine-tuning never beat the starting weights, so they were kept. {advice}"
            )
        elif words := verdict(self._state.validations):
            self._say(words)

    def _show_step(self, line: str) -> None:
        epoch, total = self._epoch(self._state.epoch + 1), self._loop.steps_per_epoch
        if not self._wants_bar:
            self._say(f"{epoch}, step {self._state.step:,}: {line}")
        elif console.in_notebook():
            self._show_in_cell(f"{epoch}, step {self._state.index}/{total or '?'}: {line}")
        else:
            if self._bar is None:
                layout = "{desc} {bar:20} {n_fmt}/{total_fmt}{postfix}"
                self._bar = tqdm(
                    desc=epoch, total=total, leave=False, file=console.screen, bar_format=layout
                )
            self._bar.n = self._state.index
            self._bar.set_postfix_str(line)

    def _scores(self, row: Row, split: str, intervals: Row | None = None) -> str:
        data = self._loop.data.valid or self._loop.data.test
        shown: dict[str, tuple[str, str]] = {
            "loss": (f"{split} loss", "{:.3f}"),
            "accuracy": ("token accuracy", "{:.1%}"),
        }
        shown |= {one.name: (one.title, one.layout) for one in (data.metrics if data else ())}
        shown.setdefault("exact_match", ("exact match", "{:.1%}"))
        watched = (self._loop.stopping.metric or "").partition("_")[2]
        for name in filter(None, [*self._meters.extras, watched]):
            shown.setdefault(name, (name, "{:.4g}"))
        parts = []
        for name, (title, layout) in shown.items():
            if (value := row.get(f"{split}_{name}")) is not None:
                ends = " to ".join(map(layout.format, (intervals or {}).get(name, ())))
                parts.append(f"{title} {layout.format(value)}{ends and f' ({ends})'}")
        return ", ".join(parts)

    def _closing(self, row: Row, split: str) -> str:
        """Return the scores, with how far they can be trusted."""
        intervals = self._state.intervals.get("test" if split == "test" else str(row["step"]))
        scores = self._scores(row, split, intervals)
        if not (scores and intervals):
            return scores
        return f"{scores}; 95% intervals on {console.count(intervals['sentences'], 'sentence')}"

    def _epoch(self, number: int) -> str:
        total = self._options.epochs
        return f"Epoch {number}/{total}" if total else f"Epoch {number}"

    def _time_left(self, now: float, progress: float) -> str:
        began, before = self._origin
        if progress <= before or not self._options.budgeted:
            return ""
        return f", {console.duration((now - began) * (1 - progress) / (progress - before))} left"

    def _show_in_cell(self, line: str) -> None:
        from IPython.display import Pretty, display

        if self._cell is None:
            self._cell = display(Pretty(line), display_id=True)
        else:
            self._cell.update(Pretty(line))

    def _close_bar(self) -> None:
        if self._cell is not None:
            self._show_in_cell("")
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def verdict(validations: Sequence[Row]) -> str | None:
    """Return in words how the model was doing at the end, and what to try next."""
    losses = [row["valid_loss"] for row in validations if "valid_loss" in row]
    if not losses:
        return None
    last = validations[-1]
    accuracy, train_accuracy = last.get("valid_accuracy", 0), last.get("train_accuracy") or 0
    if accuracy > 0.99:
        return "The model had learnt nearly all that its validation data can test. Try it on more."
    if last.get("step", FEWEST_STEPS) < FEWEST_STEPS:
        steps = console.count(last["step"], "step")
        return f"{steps} are too few to judge the model by. Give it a larger budget."
    if train_accuracy - accuracy > OVERFITTING_GAP:
        return (
            f"The model was overfitting: its token accuracy was {train_accuracy:.0%} on the "
            f"training pairs, and {accuracy:.0%} on others. It needs more data; a larger model "
            "would not help."
        )
    if len(losses) < 2:
        return None  # one validation shows no trend
    if not losses[-1] <= min(losses) * 1.02 + 0.01:
        return (
            f"The model was overfitting: its validation loss rose from {min(losses):.3f} to "
            f"{losses[-1]:.3f}. Try more data, a higher --dropout, or a shorter run."
        )
    earlier = validations[: len(validations) * 3 // 4]
    best_chrf = max(row.get("valid_chrf", -math.inf) for row in earlier)
    is_chrf_flat = last.get("valid_chrf", math.inf) < best_chrf + 0.2
    if losses[-1] < losses[len(losses) * 3 // 4 - 1] * 0.99 and not is_chrf_flat:
        return "The model was still improving. Try a larger budget of epochs or minutes."
    return "The model had levelled off. To do better, try more data or a larger model."
