"""A budget in minutes gets its settings from a guess of the speed. This checks the guess."""

from typing import Any

from transformer.console import Say
from transformer.pipeline.recipes import Settings, Workload
from transformer.training.callbacks import Callback

SECONDS = 30.0  # of steps to go by
FAR_OFF = 2.5  # times


class PaceCheck(Callback):
    def __init__(self, settings: Settings, work: Workload, minutes: float, say: Say) -> None:
        self._settings, self._work, self._minutes, self._say = settings, work, minutes, say
        self._first: tuple[int, float] | None = None
        self._done = False

    def on_step(self, trainer: Any) -> None:
        if self._done or trainer.step < 3:  # the first ones trace the graph
            return
        self._first = self._first or (trainer.step, trainer.seconds)
        steps, seconds = trainer.step - self._first[0], trainer.seconds - self._first[1]
        if seconds < SECONDS:
            return
        self._done, tokens = True, self._work.tokens
        speed = steps * min(self._settings.batch_tokens, tokens) / seconds
        guess = self._settings.tokens_per_second(self._work.hardware)
        if not 1 / FAR_OFF < speed / guess < FAR_OFF:
            epochs, expected = (self._minutes * 60 * s / tokens for s in (speed, guess))
            self._say(
                f"At this speed the budget holds about {epochs:.3g} epochs, and the dropout and "
                f"rate were chosen for {expected:.3g}. For settings that fit, start anew with "
                f"--epochs {max(round(epochs), 1)}."
            )
