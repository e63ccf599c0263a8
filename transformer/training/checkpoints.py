"""Writing checkpoints, and finding the newest one that is whole."""

import contextlib
import time
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from transformer.errors import InputError
from transformer.storage import files
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import check_shapes
from transformer.storage.weights import DamagedWeights, Weights, write_weights
from transformer.training.state import State

KEPT = 3
_UNREADABLE = tf.errors.OpError, RuntimeError, ValueError, IndexError
Contents = dict[str, dict[str, Any]]  # a checkpoint's values, by group and name


class Checkpoints:
    """Variables are saved in groups, under names of our own, so no refactoring changes a key."""

    def __init__(self, folder: RunFolder, state: State) -> None:
        self.folder, self.state = folder, state
        self._path = files.for_tensorflow(folder.path)
        self._groups: dict[str, Mapping[str, tf.Variable]] = {}
        self._frozen: Mapping[str, tf.Variable] = {}
        self.checkpoint = tf.train.Checkpoint(state=state)
        self._counter = self.checkpoint.save_counter
        self.reopen()

    def track(self, group: str, variables: Mapping[str, tf.Variable]) -> None:
        self._groups[group] = variables
        setattr(self.checkpoint, group, dict(variables))

    def save_once(self, names: Collection[str]) -> None:
        """Keep the named weights, which never change, in one file for all checkpoints."""
        weights = self._groups["model"]
        self._frozen = {name: weights[name] for name in names}
        self.checkpoint.model = {name: weights[name] for name in weights if name not in names}

    def is_tracking(self, group: str) -> bool:
        return group in self._groups

    def reopen(self) -> None:
        """Read the index again. A damaged one is left for `tidy` to replace."""
        directory = self._path / ("" if self._listed() is not None else "absent")
        self.manager = tf.train.CheckpointManager(self.checkpoint, str(directory), KEPT)

    def save(self) -> None:
        if self._frozen and not self.folder.frozen.exists():
            arrays = {
                name: np.asarray(weight.read_value()) for name, weight in self._frozen.items()
            }
            write_weights(self.folder.frozen, arrays, {})
        try:
            self.manager.save()
        except (tf.errors.OpError, OSError) as error:
            cause = getattr(error, "message", str(error)).strip().split("}}")[-1].strip()
            raise InputError(
                f"Cannot save in {self.folder}: {cause}\nThe earlier checkpoints are safe. Free "
                "some space, and run the same command again to go on from the last of them."
            ) from error

    def newest(self) -> tuple[Path, Contents] | None:
        """Return the newest whole checkpoint, with a warning for all that had to be passed over."""
        folder, listed = self.folder, self._listed()
        on_disk = [
            prefix for prefix in folder.checkpoint_files() if prefix.with_suffix(".index").exists()
        ]
        if not listed and on_disk:
            warnings.warn(
                f"{folder.index} is damaged or missing. Looking for checkpoints.", stacklevel=1
            )
        candidates = [*dict.fromkeys([*reversed(listed or []), *reversed(on_disk)])]
        for prefix in candidates:
            try:
                return prefix, self.read(prefix)
            except _UNREADABLE:
                warnings.warn(
                    f"{prefix} is damaged. Trying the checkpoint before it.", stacklevel=1
                )
        if folder.has_progress():
            raise InputError(
                f"{folder} holds a run, but no checkpoint that can be read, so it cannot go on. "
                f"Train in another folder with --init-from {folder} to start from its best "
                "weights, or start anew with --overwrite (overwrite=True)."
            )
        if folder.checkpoint_files():
            warnings.warn(
                f"The first checkpoint in {folder} was cut short. Starting over.", stacklevel=1
            )
        return None

    def states(self) -> Iterator[tuple[Path, State]]:
        """Yield each whole checkpoint with the state of the run that it holds."""
        for prefix in self.folder.checkpoint_files():
            with contextlib.suppress(*_UNREADABLE):
                state = State()
                state.deserialize(self.read(prefix)["state"][""])
                yield prefix, state

    def check_ours(self) -> None:
        """Refuse checkpoints that another program wrote, so that they are never deleted."""
        if self.folder.config.exists():
            return
        for prefix, paths in self.folder.checkpoint_files().items():
            with contextlib.suppress(*_UNREADABLE):
                variables = tf.train.list_variables(str(self._path / prefix.name))
                if any(key.startswith("state/") for key, _ in variables):
                    continue
            raise self.folder.foreign(paths[0])
        if self.folder.index.exists() and not self.folder.checkpoint_files():
            raise self.folder.foreign(self.folder.index)

    def read(self, prefix: Path) -> Contents:
        """Return all of a checkpoint, which also tests each value's checksum."""
        reader = tf.train.load_checkpoint(str(self._path / prefix.name))
        contents: Contents = {}
        for key in reader.get_variable_to_shape_map():
            group, _, name = key.split("/.ATTRIBUTES/")[0].partition("/")
            name = ".".join(part.replace(".S", "/") for part in name.split(".."))
            contents.setdefault(group, {})[name] = reader.get_tensor(key)
        if missing := self._groups.get("model", {}).keys() - contents.get("model", {}).keys():
            contents.setdefault("model", {}).update(self._frozen_values(missing))
        return contents

    def _frozen_values(self, names: Collection[str]) -> dict[str, np.ndarray]:
        """Read the frozen weights from their file, or from the best weights if it is lost."""
        for path in (self.folder.frozen, self.folder.weights):
            with contextlib.suppress(DamagedWeights):
                weights = Weights(path, "")
                wanted = set(names) & set(weights if path == self.folder.frozen else self._frozen)
                return {name: weights[name] for name in wanted}
        return {}

    def restore(self, prefix: Path, contents: Contents, weights_only: bool = False) -> None:
        """Set the variables. Nothing changes unless both the model and the optimizer match."""
        strict = ["model"] if weights_only else ["model", "optimizer"]
        for group in strict:
            shapes = {name: value.shape for name, value in contents.get(group, {}).items()}
            check_shapes(self._groups[group], shapes, f"The {group} in {prefix}")
        for group in strict if weights_only else self._groups:
            for name, variable in self._groups[group].items():
                if name in contents.get(group, {}):
                    variable.assign(contents[group][name])
        if not weights_only:
            self.state.deserialize(contents["state"][""])
            self._counter.assign(contents["save_counter"][""])

    def tidy(self, restored: Path | None) -> None:
        """List the checkpoints up to the restored one, and delete those that were cut off."""
        checkpoints = self.folder.checkpoint_files()
        order = list(checkpoints)
        older = order[: order.index(restored) + 1] if restored else []
        kept = [str(p) for p in older if p.with_suffix(".index").exists()][-KEPT:]
        if kept:
            now = time.time()
            names = [Path(prefix).name for prefix in kept]
            index = [f'model_checkpoint_path: "{names[-1]}"']
            index += [f'all_model_checkpoint_paths: "{name}"' for name in names]
            index += [f"all_model_checkpoint_timestamps: {now}"] * len(names)
            index += [f"last_preserved_timestamp: {now - 1}", ""]
            files.write_bytes(self.folder.index, "\n".join(index).encode())
        else:
            self._counter.assign(0)
        for prefix, paths in checkpoints.items():
            for path in paths:
                if str(prefix) not in kept or "temp" in path.name:
                    files.remove(path)
        self.reopen()

    def _listed(self) -> list[Path] | None:
        """Return the checkpoints in the index, oldest first; None if the index cannot be read."""
        if not self.folder.index.exists():
            return []
        try:
            index = tf.train.get_checkpoint_state(str(self._path))
        except _UNREADABLE:
            return None
        if index is None:
            return None
        paths = [*index.all_model_checkpoint_paths, index.model_checkpoint_path]
        return [self.folder.path / Path(path).name for path in paths]
