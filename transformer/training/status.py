"""What the training loop tells those who watch it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Row = dict[str, Any]  # of the history, or of a validation


@dataclass(frozen=True)
class Status:
    """Where a run stands at one moment."""

    step: int
    epoch: int  # whole epochs done
    index: int  # batches done of the next
    steps_per_epoch: int | None
    seconds: float
    progress: float  # from 0 to 1
    history: Sequence[Row]
    validations: Sequence[Row]
    best: Row | None
    metric: str | None  # the column that picks the best
    stop_reason: str | None
    is_interrupted: bool
    # These two make the host wait for the device, so they are read only on request.
    figures: Callable[[], dict[str, float]]  # of the epoch so far, under the history's names
    tokens: Callable[[], float]  # of the epoch so far


class Listener:
    """Progress lines, plots and the user's callbacks all hear of a run in this way."""

    def on_train_begin(self, status: Status) -> None: ...

    def on_epoch_begin(self, status: Status) -> None:
        """Called before each epoch, and before the rest of one with which a resumed run begins."""

    def on_step(self, status: Status) -> None: ...

    def on_validation(self, status: Status, scores: Row) -> None: ...

    def on_epoch_end(self, status: Status, row: Row) -> None:
        """Called after each epoch, and after the part of one with which a run ends."""

    def on_train_end(self, status: Status) -> None: ...
