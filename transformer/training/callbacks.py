"""The one way to take part in a run."""

from collections.abc import Sequence
from typing import Any

from transformer.training.status import Listener, Status


class Callback:
    """Override any of these, and give the instance to `Trainer` or `train` in `callbacks=[...]`.

    Each gets the `Trainer`, with its `model`, `step`, `history` and `stop(reason)`.
    """

    def on_train_begin(self, trainer: Any) -> None:
        """Called after any checkpoint is restored, before the first step."""

    def on_step(self, trainer: Any) -> None:
        """Called after each update or, with XLA, after each group of up to eight."""

    def on_validation(self, trainer: Any, scores: dict[str, Any]) -> None:
        """Called after each validation, with its row of `validation.csv`."""

    def on_epoch_end(self, trainer: Any, row: dict[str, Any]) -> None:
        """Called after each epoch, a partial last one included, with its row of the history."""

    def on_train_end(self, trainer: Any) -> None:
        """Called after the last checkpoint."""


class UserCallbacks(Listener):
    """Passes what the loop tells on to the user's callbacks, with their trainer."""

    def __init__(self, callbacks: Sequence[Callback], trainer: Any) -> None:
        self._callbacks, self._trainer = callbacks, trainer

    def on_train_begin(self, status: Status) -> None:
        self._tell("on_train_begin")

    def on_step(self, status: Status) -> None:
        self._tell("on_step")

    def on_validation(self, status: Status, scores: dict[str, Any]) -> None:
        self._tell("on_validation", scores)

    def on_epoch_end(self, status: Status, row: dict[str, Any]) -> None:
        self._tell("on_epoch_end", row)

    def on_train_end(self, status: Status) -> None:
        self._tell("on_train_end")

    def _tell(self, event: str, *details: Any) -> None:
        for callback in self._callbacks:
            getattr(callback, event)(self._trainer, *details)
