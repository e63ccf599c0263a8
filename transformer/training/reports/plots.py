"""The run as pictures: `curves.png`, and events for TensorBoard."""

import math
import time
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from transformer import console
from transformer.storage import files
from transformer.storage.run_folder import EVENTS_SUFFIX
from transformer.training.callbacks import Callback
from transformer.training.loop import Loop
from transformer.training.state import Row

REDRAW_SECONDS = 30.0  # a drawing takes a good part of a second, and an epoch may take less
EVENT_STEPS = 96  # a multiple of the steps that XLA takes in one call


class Curves(Callback):
    """Redraws `curves.png` as training goes, and shows it in a notebook."""

    def __init__(self, loop: Loop) -> None:
        self._loop, self._state = loop, loop.state
        self._path, self._quiet = loop.folder.curves, loop.options.quiet
        self._stale, self._drawn_at = False, -math.inf
        self._display: Any = None

    def on_step(self, trainer: Any) -> None:
        if self._stale and time.monotonic() - self._drawn_at >= REDRAW_SECONDS:
            self._draw()

    def on_validation(self, trainer: Any, scores: Row) -> None:
        self._stale = True

    def on_epoch_end(self, trainer: Any, row: Row) -> None:
        self._stale = True

    def on_train_end(self, trainer: Any) -> None:
        self._draw()

    def _draw(self) -> None:
        path, rows = self._path, [*self._state.history, *self._state.validations]
        if not rows:
            return
        with files.unless_open_elsewhere(path), files.replacing(path) as draft:
            valid = self._loop.data.valid
            names = [metric.name for metric in valid.metrics] if valid else []
            figure = draw_curves(rows, self._loop.steps_per_epoch, self._state.best, names)
            figure.savefig(draft, format="png")
        self._stale, self._drawn_at = False, time.monotonic()
        if console.in_notebook() and not self._quiet:
            from IPython.display import Image, display

            if self._display is None:
                self._display = display(Image(path.read_bytes()), display_id=True)
            else:
                self._display.update(Image(path.read_bytes()))


def draw_curves(
    rows: Sequence[Row], epoch_steps: int | None, best: Row | None, metrics: Sequence[str] = ()
) -> Any:
    """Draw the curves, over epochs if their length is known. The first losses may be cut off."""
    from matplotlib.figure import Figure  # not pyplot, which keeps global state

    unit = epoch_steps or 1

    def points(column: str) -> list[tuple[float, float]]:
        found = {row["step"] / unit: row[column] for row in rows if row.get(column) is not None}
        return sorted(point for point in found.items() if math.isfinite(point[1]))

    wanted = {
        "loss": ["train_loss", "valid_loss"],
        "token accuracy, exact match": ["train_accuracy", "valid_accuracy", "valid_exact_match"],
        "text": [f"valid_{name}" for name in metrics if name != "exact_match"],
        "learning rate": ["learning_rate"],
    }
    panels = {title: [c for c in columns if points(c)] for title, columns in wanted.items()}
    panels = {title: columns for title, columns in panels.items() if columns}
    figure = Figure(figsize=(3.4 * len(panels), 3))
    # Automatic margins would cost a second drawing.
    figure.subplots_adjust(0.2 / len(panels), 0.16, 1 - 0.04 / len(panels), 0.9, wspace=0.28)
    for axes, (title, columns) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for column in columns:
            axes.plot(
                *zip(*points(column), strict=True), marker=".", label=column.replace("_", " ")
            )
        if best:
            axes.axvline(best["step"] / unit, color="0.4", linestyle=":", label="best weights")
        late = [value for c in columns for _, value in points(c)[len(points(c)) // 4 :]]
        if title == "loss" and (spread := max(late) - min(late)):
            top = min(axes.get_ylim()[1], max(late) + spread / 2)
            axes.set_ylim(min(value for c in columns for _, value in points(c)) - spread / 20, top)
        axes.set(title=title, xlabel="epoch" if epoch_steps else "step")
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        if len(columns) > 1 or title == "text":
            axes.legend()
    return figure


class TensorBoard(Callback):
    def __init__(self, loop: Loop) -> None:
        self._loop, self._state = loop, loop.state
        self._path, self._every_steps = (
            loop.folder.events,
            loop.options.log_every_steps or EVENT_STEPS,
        )

    def on_train_begin(self, trainer: Any) -> None:
        path = files.for_tensorflow(self._path)
        self._writer = tf.summary.create_file_writer(str(path), filename_suffix=EVENTS_SUFFIX)

    def on_step(self, trainer: Any) -> None:
        if self._state.step % self._every_steps == 0:
            self._write({"step": self._state.step, **self._loop.parts.meters.result()})

    def on_validation(self, trainer: Any, scores: Row) -> None:
        self._write({k: v for k, v in scores.items() if k == "step" or k.startswith("valid_")})

    def on_epoch_end(self, trainer: Any, row: Row) -> None:
        self._write({k: v for k, v in row.items() if not k.startswith("valid_")})

    def on_train_end(self, trainer: Any) -> None:
        self._writer.close()

    def _write(self, row: Row) -> None:
        try:
            with self._writer.as_default():
                for name, value in row.items():
                    if name != "step" and value is not None:
                        tf.summary.scalar(name, min(value, float(tf.float32.max)), row["step"])
            self._writer.flush()
        except tf.errors.OpError as error:  # a full disk, say: the next save will tell what to do
            console.say(f"TensorBoard's events were not written: {error.message}")
