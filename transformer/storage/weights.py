"""`model.safetensors`: arrays by name, with what is known of them and a checksum."""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from transformer.errors import InputError
from transformer.storage import files
from transformer.storage.probe import Probe

# Both are inside the one key "about", because the library writes keys in any order.
_CHECKSUM, _PROBE = "sha256", "probe"
_LARGE_BYTES = 100_000_000  # which take a good part of a second to read


class DamagedWeights(InputError):
    """The file is missing, cut short or changed."""


class Weights(Mapping[str, np.ndarray]):
    """Mapped into memory, so that training may replace the file.

    The checksum is tested at once or, if a large file is opened `lazily`, when it is first read.
    """

    def __init__(self, path: Path, advice: str, lazily: bool = False) -> None:
        self.path, self._advice = path, advice
        try:
            file = safetensors.safe_open(path, "numpy")
            self.about = json.loads((file.metadata() or {}).get("about", "{}"))
            self._names, self._read = list(file.keys()), file.get_tensor
            if sys.platform == "win32":  # where nobody could replace a file that is mapped
                arrays = {name: file.get_tensor(name) for name in self._names}
                self._read = lambda name: arrays[name].copy()
            stored_checksum = self.about.pop(_CHECKSUM, None)
            self.checksum = stored_checksum or checksum(self._names, self._read)
            self._is_checked = not stored_checksum
            probe = self.about.pop(_PROBE, None)
            self.probe = Probe(**probe) if probe else None
        except (safetensors.SafetensorError, ValueError, TypeError) as error:
            raise DamagedWeights(f"{path} is damaged ({error}). {advice}") from None
        except FileNotFoundError:
            raise DamagedWeights(f"{path} is missing. {advice}") from None
        if not lazily or path.stat().st_size < _LARGE_BYTES:
            self._check()

    def _check(self) -> None:
        if not self._is_checked and checksum(self._names, self._read) != self.checksum:
            raise DamagedWeights(f"{self.path} is damaged (its checksum is wrong). {self._advice}")
        self._is_checked = True

    def __getitem__(self, name: str) -> np.ndarray:
        self._check()
        try:
            return self._read(name)
        except safetensors.SafetensorError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def write_weights(
    path: Path,
    arrays: Mapping[str, np.ndarray],
    about: Mapping[str, Any],
    probe: Probe | None = None,
) -> None:
    if probe:
        about = {**about, _PROBE: dataclasses.asdict(probe)}
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"about": json.dumps({**about, _CHECKSUM: checksum(arrays, arrays.__getitem__)})}
    with files.replacing(path) as draft:
        draft.touch()
        mode = draft.stat().st_mode
        try:
            safetensors.numpy.save_file(arrays, draft, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from error
        draft.chmod(mode)  # the library would keep everyone else from reading it


def checksum(names: Iterable[str], read: Callable[[str], np.ndarray]) -> str:
    total = hashlib.sha256()
    for name in sorted(names):
        array = read(name)
        total.update(f"{name} {array.dtype} {array.shape}".encode())
        total.update(array.reshape(-1).view(np.uint8).data)
    return total.hexdigest()
