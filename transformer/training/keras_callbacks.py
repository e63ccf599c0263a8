"""Keras's own callbacks, told of a run as `Model.fit` would tell them."""

import numbers
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from transformer.config.architecture import SHAPE
from transformer.console import warn
from transformer.errors import InputError
from transformer.storage.variables import swapped
from transformer.training.callbacks import Callback
from transformer.training.loop import Loop
from transformer.training.state import Row

_UNFIT = {
    keras.callbacks.BackupAndRestore: "Trainer saves and resumes by itself",
    keras.callbacks.SwapEMAWeights: "average=True does that here",
    keras.callbacks.ProgbarLogger: "Trainer shows its own progress",
}
_SETTING_THE_RATE = keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler
_PER_BATCH = "on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end"
_COUNTERS = "wait", "best", "best_epoch", "cooldown_counter"  # kept in checkpoints


class KerasCallbacks(Callback):
    """They may change the learning rate and stop the run. One that cannot work is refused."""

    def __init__(self, given: Sequence[Any], loop: Loop) -> None:
        callbacks = [one for one in given if not isinstance(one, Callback)]
        self._callbacks = {f"{i}.{type(c).__name__}": c for i, c in enumerate(callbacks)}
        self._loop, self._state = loop, loop.state
        self._parts, self._stopping = loop.parts, loop.stopping
        self._model = _Compiled(loop.parts.adapter.model, loop.parts.rate.optimizer)
        for callback in callbacks:
            _check(callback, loop)
        # Figures for each step make the host wait for the device, so only those who ask get them.
        self._per_batch = any(
            getattr(getattr(callback, hook), "__func__", None)
            is not vars(keras.callbacks.Callback)[hook]
            for callback in callbacks
            for hook in _PER_BATCH
        )

    @property
    def _saved(self) -> dict[str, Any]:
        return self._state.keras_callbacks

    def earlier_stop(self) -> str | None:
        """Return the reason, if an EarlyStopping with its present patience ended the saved run."""
        for key, callback in self._callbacks.items():
            stopped_with = self._saved.get(key, {}).get("stopped_with_patience")
            if stopped_with is not None and callback.patience <= stopped_with:
                return f"{type(callback).__name__} asked to"
        return None

    def on_train_begin(self, trainer: Any) -> None:
        loop, shape = self._loop, self._parts.adapter.architecture
        description, rate = loop.data.train.description, self._parts.rate
        params = {
            **loop.options.with_role("identity", "budget"),
            **({name: getattr(shape, name) for name in SHAPE} if shape else {}),
            "optimizer": type(rate.optimizer).__name__,
            "learning_rate": rate.peak or rate.value,
            **(description.settings if description else {}),
            **{"epochs": loop.options.epochs, "steps": loop.steps_per_epoch, "verbose": 0},
        }
        for callback in self._callbacks.values():
            callback.set_model(self._model)
            callback.set_params(dict(params))
            if self._state.step and isinstance(callback, keras.callbacks.CSVLogger):
                callback.append = True
        self._tell("on_train_begin", {})
        for key, callback in self._callbacks.items():
            for name, value in self._saved.get(key, {}).items():
                if name in _COUNTERS:
                    setattr(callback, name, value)
            if key in self._saved and getattr(callback, "restore_best_weights", False):
                self._give_best_weights(callback)

    def on_epoch_begin(self, trainer: Any) -> None:
        rate = self._parts.rate
        before, is_resumed = rate.value, self._saved.get("begun_epoch") == self._state.epoch
        self._tell("on_epoch_begin", self._state.epoch, {})
        if is_resumed and rate.is_the_callers:  # a scheduler has had its turn in this epoch
            rate.set(before)
        self._saved["begun_epoch"] = self._state.epoch
        if self._per_batch:
            self._tell("on_train_batch_begin", self._state.index, {})

    def on_step(self, trainer: Any) -> None:
        if self._per_batch:
            self._tell(
                "on_train_batch_end", self._state.index - 1, _logs(self._parts.meters.result())
            )
            if self._state.index != self._loop.steps_per_epoch:
                self._tell("on_train_batch_begin", self._state.index, {})

    def on_validation(self, trainer: Any, scores: Row) -> None:
        self._tell("on_test_begin", {})
        logs = {k.removeprefix("valid_"): v for k, v in scores.items() if k.startswith("valid_")}
        self._tell("on_test_end", logs)

    def on_epoch_end(self, trainer: Any, row: Row) -> None:
        if self._loop.is_interrupted and self._state.index:  # the resumed run will end this epoch
            return
        self._tell("on_epoch_end", row["epoch"] - 1, _logs(row))
        for key, callback in self._callbacks.items():
            values = {name: getattr(callback, name, None) for name in _COUNTERS}
            self._saved[key] = {
                name: np.asarray(value).item()
                for name, value in values.items()
                if isinstance(value, numbers.Real)
            }
            if isinstance(callback, keras.callbacks.EarlyStopping) and callback.stopped_epoch:
                self._saved[key]["stopped_with_patience"] = callback.patience

    def on_train_end(self, trainer: Any) -> None:
        self._tell("on_train_end", _logs(self._state.history[-1]) if self._state.history else {})

    def _give_best_weights(self, callback: keras.callbacks.EarlyStopping) -> None:
        """Give a resumed EarlyStopping its best weights back.

        EarlyStopping holds its best weights only in memory. Ours are usually the same ones.
        """
        model = self._parts.adapter.model
        if self._state.best and self._state.best["epoch"] == callback.best_epoch + 1:
            with swapped(model, self._loop.folder.read_weights()):
                callback.best_weights = model.get_weights()
        else:
            warn(
                f"The weights of epoch {callback.best_epoch + 1}, which EarlyStopping found best, "
                "were not kept. Give Trainer the same monitor, so that a resumed run has them."
            )

    def _tell(self, event: str, *details: Any) -> None:
        for callback in self._callbacks.values():
            getattr(callback, event)(*details)
            if self._model.stop_training and not self._stopping.requested:
                self._stopping.requested = f"{type(callback).__name__} asked to"


def _check(callback: Any, loop: Loop) -> None:
    cause = next((why for kind, why in _UNFIT.items() if isinstance(callback, kind)), None)
    if isinstance(callback, _SETTING_THE_RATE) and not loop.parts.rate.is_the_callers:
        cause = "a schedule sets the rate. Give a Keras optimizer with a number as its rate"
    known = [*_logs(loop.parts.meters.result()), "learning_rate"]
    if loop.data.valid:
        known += [f"val_{figure}" for figure in loop.parts.validator.names(loop.data.valid)]
    monitor = getattr(callback, "monitor", None)
    if monitor and monitor not in known and getattr(callback, "save_best_only", True):
        cause = f"it watches {monitor}, and this run has {', '.join(known)}"
    elif monitor and getattr(callback, "mode", None) == "auto":  # it would go by the name
        if mode := loop.stopping.mode_of(monitor.removeprefix("val_")):
            callback.mode = mode
        elif getattr(callback, "save_best_only", True):
            cause = f'nothing tells whether {monitor} should fall. Give it mode="min" or "max"'
    if cause:
        raise InputError(f"{type(callback).__name__} cannot work here: {cause}.")


class _Compiled:
    """The model as callbacks expect it, without giving the user's own an optimizer."""

    def __init__(self, model: keras.Model, optimizer: keras.optimizers.Optimizer) -> None:
        self._model, self.optimizer, self.stop_training = model, optimizer, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._model(*arguments, **keywords)


def _logs(row: Row) -> dict[str, float]:
    """Return the figures under Keras's names, such as `loss` and `val_loss`."""
    named = {key.removeprefix("train_").replace("valid_", "val_", 1): v for key, v in row.items()}
    return {k: v for k, v in named.items() if v is not None and k not in ("epoch", "step")}
