"""Taking a folder for a run, and bringing the variables to where its last checkpoint left them."""

import warnings
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer.config.options import TrainerOptions
from transformer.console import Say
from transformer.errors import InputError
from transformer.storage.record import BareRecord, Record
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import assign_weights
from transformer.training.adapter import ModelAdapter
from transformer.training.checkpoints import Checkpoints
from transformer.training.placement import Placement

Start = RunFolder | Mapping[str, np.ndarray]  # of the weights that fine-tuning begins with
_RATE = "the optimizer's learning_rate"


def check_folder(checkpoints: Checkpoints, is_described: bool) -> None:
    """Refuse a folder that cannot be written, or that holds somebody else's run.

    Batches that describe themselves know their own runs, and refuse the others.
    """
    folder = checkpoints.folder
    folder.check_writable()
    checkpoints.check_ours()
    if not is_described and isinstance(folder.read_record(), Record):
        raise folder.of_another_trainer()


def claim(folder: RunFolder, adapter: ModelAdapter, overwrite: bool, say: Say) -> None:
    """Note in the locked folder that it holds a run on bare ids."""
    if overwrite:
        folder.clear(say)
    if not folder.has_progress():
        folder.write_record(BareRecord(adapter.architecture))


def resume(
    checkpoints: Checkpoints, adapter: ModelAdapter, placement: Placement, say: Say
) -> set[str]:
    """Restore the newest whole checkpoint. Return the groups that it held: none, without one."""
    folder, state = checkpoints.folder, checkpoints.state
    placement.agree(0)  # the others wait for the chief to prepare the folder
    prefix, contents = checkpoints.newest() or (None, {})
    if prefix:
        check_architecture(folder, adapter)
        checkpoints.restore(prefix, contents)
        where = f"in epoch {state.epoch + 1}" if state.index else f"after epoch {state.epoch}"
        say(f"Restored {prefix.name} from {folder}: step {state.step:,}, {where}.")
    else:
        state.deserialize("{}")
    state.input_keys = adapter.input_keys
    if placement.agree(state.step * placement.chief) != [state.step]:
        raise InputError(
            f"This machine sees other checkpoints in {folder} than the chief. Share it."
        )
    _give_replicas_own_seeds(adapter.model, placement)
    if placement.chief:
        checkpoints.tidy(prefix)
    return set(contents)


def restore_weights(
    checkpoints: Checkpoints, adapter: ModelAdapter, start: Start | None, say: Say
) -> bool:
    """Load the latest checkpoint's weights alone. Return whether there were any."""
    if newest := checkpoints.newest():
        check_architecture(checkpoints.folder, adapter)
        checkpoints.restore(*newest, weights_only=True)
        say(f"Restored the weights of {newest[0].name} from {checkpoints.folder}.")
    elif start is not None:
        load_start(adapter, start)
    else:
        warnings.warn(
            f"There is no checkpoint in {checkpoints.folder} and this Trainer has not trained, so "
            "the model is used as it was given.",
            stacklevel=4,
        )
    return bool(newest) or start is not None


def load_start(adapter: ModelAdapter, start: Start) -> None:
    """Give the model those weights, or the best ones of that run."""
    if isinstance(start, RunFolder):
        weights = start.read_weights()
        check_architecture(start, adapter)
        assign_weights(adapter.model, weights, start.weights)
    else:
        assign_weights(adapter.model, start, "The starting model")


def check_architecture(folder: RunFolder, adapter: ModelAdapter) -> None:
    """Refuse to resume with another architecture.

    Weights of the same shapes may still mean something else, as with another number of heads.
    """
    record = folder.read_record()
    if not (record and record.architecture and adapter.architecture):
        return
    if differences := adapter.architecture.differences(record.architecture):
        raise InputError(
            f"The model in {folder} does not match this one: {'; '.join(differences)}. "
            "Build the model as it was, or use another folder."
        )


def settings_of(options: TrainerOptions, optimizer: Any, model: keras.Model) -> dict[str, str]:
    """Return, as text, the settings that shape a run and that its variables do not show."""
    settings = {f"the optimizer's {name}": value for name, value in optimizer.get_config().items()}
    settings["the optimizer's name"] = type(optimizer).__name__  # Keras numbers its own
    settings["the dropout"] = [
        rate
        for layer in model._flatten_layers()
        for name in ("rate", "dropout", "word_dropout", "recurrent_dropout")
        if isinstance(rate := getattr(layer, name, None), float | int)
    ]
    return {name: str(value) for name, value in (settings | options.with_role("identity")).items()}


def check_settings(checkpoints: Checkpoints, settings: Mapping[str, str], rate: float) -> None:
    """Refuse to pass a finished run off as one with these settings. `rate` is where it ended."""
    stored = checkpoints.state.settings
    names = [name for name, value in settings.items() if stored.get(name, value) != value]
    if settings.get(_RATE) == str(rate) and _RATE in names:  # the run's own callback has set it
        names.remove(_RATE)
    if names:
        differences = [f"{name} ({stored[name]} there, {settings[name]} here)" for name in names]
        raise InputError(
            f"{checkpoints.folder} holds a finished run that differs in {'; '.join(differences)}. "
            "Give each trial its own folder, or replace that run with overwrite=True."
        )


def seeds(model: keras.Model) -> list[tf.Variable]:
    """Return the state of Keras's own random layers, which is no weight."""
    return [v.value for v in model.variables if v.name == "seed_generator_state"]


def _give_replicas_own_seeds(model: keras.Model, placement: Placement) -> None:
    """Give each replica its own seeds, or Keras's dropout would draw one mask for all."""
    strategy = placement.strategy
    if placement.replicas == 1 or not seeds(model):
        return
    numbers = strategy.experimental_distribute_values_from_function(
        lambda context: context.replica_id_in_sync_group
    )
    for seed in seeds(model):
        local = map(strategy.experimental_local_results, (seed, numbers))
        for copy, number in zip(*local, strict=True):
            copy.assign(copy.numpy() + np.array([number, 0], copy.dtype.as_numpy_dtype))
