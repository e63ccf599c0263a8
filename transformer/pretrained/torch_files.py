"""Reading `pytorch_model.bin`, in either of PyTorch's layouts, without PyTorch.

The file is a pickle, and a pickle may name any function to call. Here it gets only stand-ins of
our own for the few names that rebuild a tensor, so nothing of the file is ever run.
"""

import math
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from transformer.errors import InputError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "DoubleStorage": np.float64,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


class _Storage(NamedTuple):
    key: str
    kind: str
    size: int  # elements

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(_DTYPES[self.kind])


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storages: dict[str, _Storage]) -> None:
        super().__init__(file)
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        """Return a new function each time, because a pickle may set attributes of what it gets."""
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in _DTYPES:
            return name
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _tensor(
                storage, offset, shape, strides
            )
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise InputError(
            f"It asks for {module}.{name}, which is no part of a tensor and was not run"
        )

    def persistent_load(self, reference: Any) -> _Storage:
        _, kind, key, _, size, *view = reference
        if kind not in _DTYPES or not isinstance(size, int) or size < 0 or any(view):
            raise InputError("It has a kind of storage that is not read")
        return self._storages.setdefault(str(key), _Storage(str(key), kind, size))


class TorchFile:
    """The tensors of a state dictionary, each read when it is asked for, as in safetensors."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._storages: dict[str, _Storage] = {}
        self._offsets: dict[str, int] = {}  # in a legacy file
        self._folder = ""  # in a zip
        try:
            with path.open("rb") as file:
                is_zip = file.read(4) == b"PK\x03\x04"
                file.seek(0)
                tensors = self._read_zip(file) if is_zip else self._read_legacy(file)
            self._tensors = {name: t for name, t in tensors.items() if isinstance(t, _Tensor)}
        except Exception as error:  # a damaged pickle can raise anything
            raise self._refusal(error) from None

    def keys(self) -> list[str]:
        return list(self._tensors)

    def get_tensor(self, name: str) -> np.ndarray:
        storage, offset, shape, strides = self._tensors[name]
        if self._folder:
            try:
                with zipfile.ZipFile(self._path) as archive:
                    content = archive.read(f"{self._folder}data/{storage.key}")
            except zipfile.BadZipFile as error:
                raise self._refusal(error) from None
            values = np.frombuffer(content, storage.dtype, storage.size)
        else:
            start = self._offsets[storage.key]
            values = np.fromfile(self._path, storage.dtype, storage.size, offset=start)
        in_bytes = [stride * values.itemsize for stride in strides]
        return np.lib.stride_tricks.as_strided(values[offset:], shape, in_bytes).copy()

    def _read_zip(self, file: IO[bytes]) -> Any:
        with zipfile.ZipFile(file) as archive:
            self._folder = folder = archive.namelist()[0].partition("/")[0] + "/"
            if (
                sum(member.file_size for member in archive.infolist())
                > 4 * self._path.stat().st_size
            ):
                raise InputError("It unpacks to far more than weights do")
            has_order = f"{folder}byteorder" in archive.namelist()
            if has_order and archive.read(f"{folder}byteorder") != b"little":
                raise InputError("Its numbers are big-endian")
            with archive.open(f"{folder}data.pkl") as pickled:
                tensors = _Unpickler(pickled, self._storages).load()
            for storage in self._storages.values():
                member = archive.getinfo(f"{folder}data/{storage.key}")
                if member.file_size < storage.size * storage.dtype.itemsize:
                    raise InputError("A tensor points outside its storage")
        return tensors

    def _read_legacy(self, file: IO[bytes]) -> Any:
        """Read a file in PyTorch's older layout.

        Five pickles come first. Then comes each storage: its size in 8 bytes, and its values.
        """

        def next_pickle() -> Any:
            return _Unpickler(file, self._storages).load()

        if next_pickle() != _LEGACY_MAGIC:
            raise InputError("It is no file of PyTorch's")
        _, _, tensors, keys = (next_pickle() for _ in range(4))
        for key in keys:
            storage = self._storages[key]
            size = int.from_bytes(file.read(8), "little")
            self._offsets[key] = file.tell()
            end = file.seek(size * storage.dtype.itemsize, 1)
            if size != storage.size or end > self._path.stat().st_size:
                raise InputError("It is cut off, or a tensor points outside its storage")
        if self._offsets.keys() != self._storages.keys():
            raise InputError("It lacks the values of a tensor")
        return tensors

    def _refusal(self, error: Exception) -> InputError:
        cause = error if isinstance(error, InputError) else f"It is damaged ({error!r})"
        return InputError(
            f"{self._path.resolve()} is refused. {cause}. Delete it, and fetch it again."
        )


def _tensor(storage: Any, offset: Any, shape: Any, strides: Any) -> _Tensor:
    """Return a tensor's description, if all its elements lie within its storage."""
    numbers = [offset, *shape, *strides]
    if not isinstance(storage, _Storage) or not all(type(n) is int and n >= 0 for n in numbers):
        raise InputError("A tensor points outside its storage")
    count = math.prod(shape)
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if count and (last >= storage.size or count > storage.size):
        raise InputError("A tensor points outside its storage")
    return _Tensor(storage, offset, tuple(shape), tuple(strides))
