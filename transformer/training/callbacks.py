"""The one way to take part in a run. Our own progress lines and plots take it too."""

from typing import Any


class Callback:
    """Override any of these, and give the instance to `Trainer` or `train` in `callbacks=[...]`.

    Each gets the `Trainer`, with its `model`, `step`, `history` and `stop(reason)`.
    """

    def on_train_begin(self, trainer: Any) -> None:
        """Called after any checkpoint is restored, before the first step."""

    def on_epoch_begin(self, trainer: Any) -> None:
        """Called before each epoch, and before the rest of one with which a resumed run begins."""

    def on_step(self, trainer: Any) -> None:
        """Called after each update or, with XLA, after each group of up to eight."""

    def on_validation(self, trainer: Any, scores: dict[str, Any]) -> None:
        """Called after each validation, with its row of `validation.csv`."""

    def on_epoch_end(self, trainer: Any, row: dict[str, Any]) -> None:
        """Called after each epoch, a partial last one included, with its row of the history."""

    def on_train_end(self, trainer: Any) -> None:
        """Called after the last checkpoint."""
