"""The best weights of a run, and `model.safetensors`, which holds them."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.errors import InputError
from transformer.storage.probe import Probe, code_has_changed
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import named_weights, swapped
from transformer.storage.weights import DamagedWeights, Weights, write_weights
from transformer.training.adapter import ModelAdapter
from transformer.training.average import Average
from transformer.training.checkpoints import Checkpoints
from transformer.training.decoders import Prober
from transformer.training.state import Row, State
from transformer.training.stopping import Stopping


@dataclass(frozen=True)
class BestWeights:
    """Until a validation has found a best, the latest weights count as that."""

    adapter: ModelAdapter
    average: Average | None
    state: State
    folder: RunFolder
    probe: Probe | None  # if the folder is to translate text

    @property
    def model(self) -> keras.Model:
        return self.adapter.model

    def publish(self) -> None:
        """Write them, if they are those of this step. Only ever after the step's checkpoint."""
        if self.state.best is None or self.state.best_is_now:
            self._write(self._average_if_best(), self.state.best or _position(self.state))

    @contextlib.contextmanager
    def in_model(self) -> Iterator[None]:
        """Give them to the model for a while."""
        earlier = self.state.best and not self.state.best_is_now
        with swapped(
            self.model, self.folder.read_weights() if earlier else self._average_if_best()
        ):
            yield

    def check_after_restore(
        self, checkpoints: Checkpoints, stopping: Stopping, writing: bool
    ) -> None:
        """Check that the best weights' file is whole, and that the restored state describes it."""
        state = self.state
        try:
            weights = self.folder.read_weights()
        except DamagedWeights:
            about = None
        else:
            about = weights.about
            self._check_code_is_the_same(weights)
        if state.best is None or state.best_is_now:
            if writing and about != (state.best or _position(state)):
                self.publish()
            if writing and about is None:
                self._say_rebuilt(f"the latest checkpoint (step {state.step:,})")
        elif about is None:
            self._rebuild(checkpoints, stopping, writing)
        elif (
            about in state.validations
        ):  # a lesser one, if it was rebuilt since the last checkpoint
            state.best = about

    def _rebuild(self, checkpoints: Checkpoints, stopping: Stopping, writing: bool) -> None:
        found = []
        for prefix, saved in checkpoints.states():
            row = saved.validations[-1] if saved.just_validated else None
            scored = row if row and row.get(stopping.metric or "") is not None else None
            found.append(
                (stopping.rank(scored) if scored else [], saved.step, prefix, scored, saved)
            )
        _, step, prefix, row, saved = max(found, key=lambda entry: entry[:2])
        assert self.state.best
        lost, self.state.best = self.state.best["step"], row
        if writing:
            contents = checkpoints.read(prefix)
            arrays = contents["model"] | (
                contents["average"] if row and row.get("averaged") else {}
            )
            self._write(arrays, row or _position(saved))
            gone = (
                ""
                if step == lost
                else f" The best weights, of step {lost:,}, are in no checkpoint."
            )
            self._say_rebuilt(
                f"{prefix.name} (step {step:,}), the best checkpoint that is left", gone
            )

    def _say_rebuilt(self, origin: str, more: str = "") -> None:
        warnings.warn(
            f"{self.folder.weights} was missing or damaged, and is rebuilt from {origin}.{more}",
            stacklevel=1,
        )

    def _average_if_best(self) -> Mapping[str, Any]:
        """Return what must replace the model's own weights to give the best ones of this step."""
        if self.average and self.state.best and self.state.best.get("averaged"):
            return self.average.variables
        return {}

    def _write(self, replacements: Mapping[str, Any], about: Row) -> None:
        """Write the model's weights, with those replaced, and what they compute on the probe."""
        with swapped(self.model, replacements):
            probe = self.probe and self.probe.answered(Prober(self.adapter).logits(self.probe))
            weights = named_weights(self.model).items()  # on a CPU the arrays are views, not copies
            arrays = {name: np.asarray(tf.convert_to_tensor(weight)) for name, weight in weights}
            write_weights(self.folder.weights, arrays, about, probe)

    def _check_code_is_the_same(self, weights: Weights) -> None:
        if weights.probe:
            with swapped(self.model, weights):
                logits = Prober(self.adapter).logits(weights.probe)
            if not weights.probe.agrees_with_logits(logits):
                raise InputError(code_has_changed(self.folder))


def _position(state: State) -> Row:
    return {"epoch": state.epoch + bool(state.index), "step": state.step}
