"""The one way to take part in a run."""

from typing import Any


class Callback:
    """Override any of these, and give the instance to `Trainer` or `train` in `callbacks=[...]`.

    Each gets the `Trainer`, with its `model`, `step`, `history` and `stop(reason)`.
    """

    def on_train_begin(self, trainer: Any) -> None:
        """After any save is restored, before the first step."""

    def on_step(self, trainer: Any) -> None:
        """After each update. With XLA, after each group of up to eight."""

    def on_validation(self, trainer: Any, scores: dict[str, Any]) -> None:
        """After each validation, with its row of `validation.csv`."""

    def on_epoch_end(self, trainer: Any, row: dict[str, Any]) -> None:
        """After each epoch, a partial last one included, with its row of the history."""

    def on_train_end(self, trainer: Any) -> None:
        """After the last save."""
