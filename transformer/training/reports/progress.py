"""What a person sees while a model trains."""

import time
import warnings
from typing import Any

from tqdm import tqdm

from transformer import console, devices
from transformer.training.callbacks import Callback
from transformer.training.session import Session
from transformer.training.state import Row, State

LINE_SECONDS, BAR_SECONDS = 30.0, 1.0
_SHOWN = {  # beside the loss, in a line of scores
    "accuracy": "accuracy {:.1%}",
    "bleu": "BLEU {:.1f}",
    "chrf": "chrF {:.1f}",
    "exact_match": "exact {:.1%}",
}


class Progress(Callback):
    """A bar on a terminal or in a notebook, plain lines elsewhere, and a line for each epoch."""

    def __init__(self, session: Session) -> None:
        self._session, options = session, session.options
        self._say = console.silent if options.quiet else console.say
        live = console.screen.isatty() or console.in_notebook()
        self._wants_bar = live and not options.quiet and not options.log_every_steps
        self._bar: tqdm | None = None
        self._cell: Any = None  # a notebook's output, which is replaced each time
        self._pending: Row | None = None  # a validation that no epoch's line has shown
        self._origin, self._calls = (0.0, 0.0), 0  # time and progress after the first steps
        self._shown_at, self._shown_tokens = time.monotonic(), 0.0

    def on_train_begin(self, trainer: Any) -> None:
        placement, precision = self._session.placement, self._session.model.compute_dtype
        strategy, xla = placement.strategy, ", XLA" if placement.fixed else ""
        self._say(f"Training on {devices.describe(strategy)}, {precision}{xla}.")
        if advice := devices.unused_accelerators(strategy):
            warnings.warn(advice, stacklevel=1)

    def on_step(self, trainer: Any) -> None:
        session, now = self._session, time.monotonic()
        self._show_pending()
        self._calls += 1
        if self._calls <= 2:  # the first traces the graph, and the run's clock shows that one late
            self._origin = now, session.stopping.progress(session.feed.length)
            self._shown_at, self._shown_tokens = now, session.meters.tokens
        every, waited = session.options.log_every_steps, now - self._shown_at
        if every and session.state.step % every:
            return
        if not every and waited < (BAR_SECONDS if self._wants_bar else LINE_SECONDS):
            return
        tokens = session.meters.tokens
        status = f"loss {float(trainer.train_loss.result()):.3f}"
        if waited:
            speed = (tokens - self._shown_tokens) / waited
            status += f", {speed:,.0f} tokens/s{self._time_left(now)}"
        self._shown_at, self._shown_tokens = now, tokens
        epoch = self._epoch(session.state.epoch + 1)
        if not self._wants_bar:
            self._say(f"{epoch}, step {session.state.step:,}: {status}")
            return
        if console.in_notebook():
            total = session.feed.length
            self._show_in_cell(f"{epoch}, step {session.state.index}/{total or '?'}: {status}")
            return
        if self._bar is None:
            layout = "{desc} {bar:20} {n_fmt}/{total_fmt}{postfix}"
            self._bar = tqdm(
                desc=epoch,
                total=session.feed.length,
                leave=False,
                file=console.screen,
                bar_format=layout,
            )
        self._bar.n = session.state.index
        self._bar.set_postfix_str(status)

    def on_validation(self, trainer: Any, scores: Row) -> None:
        self._pending = scores

    def on_epoch_end(self, trainer: Any, row: Row) -> None:
        self._close_bar()
        self._pending, self._shown_at, self._shown_tokens = None, time.monotonic(), 0.0
        speed = f"{row['tokens_per_second']:,.0f} tokens/s, {console.duration(row['seconds'])}"
        if skipped := row["skipped_steps"]:
            speed += f", {console.count(skipped, 'non-finite step')} skipped"
            if self._session.model.compute_dtype != "float16":  # where it finds the loss scale
                steps = console.count(skipped, "step")
                console.warn(f"Epoch {row['epoch']} skipped {steps} whose gradient was not finite.")
        parts = self._scores(row, "train"), self._scores(row, "valid"), speed
        self._say(f"{self._epoch(row['epoch'])}: {' | '.join(filter(None, parts))}")

    def on_train_end(self, trainer: Any) -> None:
        session, state = self._session, self._session.state
        self._close_bar()
        spent = console.duration(state.seconds)
        self._say(f"Stopped at step {state.step:,}, after {spent}: {session.reason}.")
        if session.interrupted:
            without = ", without overwrite," if session.options.overwrite else ""
            self._say(f"Saved in {session.folder}. Run the same again{without} to resume.")
            return
        if (best := state.best) and (metric := session.stopping.metric):
            kind = "moving average" if best.get("averaged") else "weights"
            when = f"epoch {best['epoch']}, step {best['step']:,}"
            self._say(f"Best: the {kind} of {when}, with {metric} {best[metric]:.4g}.")
            if session.options.init_from and state.validations[0]["step"] == 0:
                self._say(f"Before fine-tuning: {self._scores(state.validations[0], 'valid')}")
                self._say(f"After fine-tuning:  {self._scores(best, 'valid')}")
        if test := self._scores(last := state.history[-1], "test"):
            milliseconds = last["test_seconds_per_sentence"] * 1000
            self._say(f"With those, {test}, {milliseconds:.1f} ms a sentence.")
        if state.best and state.best["step"] == 0:
            console.warn(
                "Fine-tuning never beat the starting weights, so they were kept. "
                "Try a lower --learning-rate, or more data."
            )
        elif words := verdict(state):
            self._say(words)

    def _show_pending(self) -> None:
        if self._pending and (scores := self._scores(self._pending, "valid")):
            self._say(f"Step {self._pending['step']:,}: {scores}")
        self._pending = None

    def _scores(self, row: Row, prefix: str) -> str:
        extras = {
            name: name.replace("{", "{{").replace("}", "}}") + " {:.4g}"
            for name in self._session.meters.extras
        }
        layouts = {"loss": prefix + " loss {:.3f}", **_SHOWN, **extras}
        if watched := (self._session.stopping.metric or "").partition("_")[2]:
            layouts.setdefault(watched, watched + " {:.4g}")
        values = {name: row.get(f"{prefix}_{name}") for name in layouts}
        return ", ".join(layouts[name].format(v) for name, v in values.items() if v is not None)

    def _epoch(self, number: int) -> str:
        total = self._session.options.epochs
        return f"Epoch {number}/{total}" if total else f"Epoch {number}"

    def _time_left(self, now: float) -> str:
        began, before = self._origin
        progress = self._session.stopping.progress(self._session.feed.length)
        if progress <= before or not self._session.options.budgeted:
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


def verdict(state: State) -> str | None:
    """In words, how the model was doing at the end, and what to try next."""
    losses = [row["valid_loss"] for row in state.validations if "valid_loss" in row]
    if len(losses) < 2:
        return "One validation shows no trend: train longer to see one." if losses else None
    if not losses[-1] <= min(losses) * 1.02 + 0.01:
        return (
            f"The model was overfitting: its validation loss rose from {min(losses):.3f} to "
            f"{losses[-1]:.3f}. Try more data, a higher --dropout, or a shorter run."
        )
    if state.validations[-1].get("valid_accuracy", 0) > 0.99:
        return "The model had learnt nearly all that its validation data can test. Try it on more."
    if losses[-1] < losses[len(losses) * 3 // 4 - 1] * 0.99:
        return "The model was still improving. Try a larger budget, such as more --epochs."
    return "The model had levelled off. To do better, try more data or a larger model."
