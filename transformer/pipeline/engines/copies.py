"""A model's copies in CTranslate2's format: where they are kept, and how they are opened."""

import contextlib
import ctypes
import importlib.util
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any

from transformer import machine
from transformer.errors import InputError
from transformer.pipeline.engines import int8
from transformer.pipeline.engines.conversion import NotConvertible, write_ctranslate2
from transformer.storage import caches, files
from transformer.storage.run_folder import digest
from transformer.storage.stored_model import StoredModel

KEPT_COPIES = 4  # in the user's cache, of models whose own folder has none


class _Unreadable(Exception):
    """There is no whole copy in that folder."""


def chosen_precision(stored: StoredModel, device: str, precision: str) -> str:
    """Return "int8", "float32", or "default" for whichever of the two the copy was written in."""
    import ctranslate2

    if stored.folder.is_converted() and precision != "float32":
        return "default"
    if precision != "auto":
        return precision
    on_cpu = device == "cpu" or (device == "auto" and not ctranslate2.get_cuda_device_count())
    # CTranslate2 lists a type only if this CPU has fast instructions for it.
    is_fast = on_cpu and "int8" in ctranslate2.get_supported_compute_types("cpu")
    if is_fast and machine.is_large(stored.architecture.weight_count):  # a small one gains little
        return "default"
    return "float32"


def open_copy(stored: StoredModel, device: str, precision: str, streams: int | None = None) -> Any:
    """Return a `ctranslate2.Translator`. The copy is made if there is none."""
    folder = stored.folder
    if folder.is_converted():
        try:
            return _opened(folder.path, device, precision, streams)
        except _Unreadable as error:
            raise InputError(f"{folder} is damaged ({error}). Export it again.") from None

    # Opening a model never writes to its folder, so a new copy goes to the user's cache.
    in_folder = _in_folder(stored, precision)
    in_cache = caches.user_cache() / "cache" / in_folder.name
    for copy in (in_folder, in_cache):
        with contextlib.suppress(_Unreadable):  # missing, damaged or just replaced
            return _opened(copy, device, precision, streams)
    with files.naming_the_temporary_folder(), tempfile.TemporaryDirectory() as scratch:
        _write_checked(stored, Path(scratch), precision)
        translator = _opened(Path(scratch), device, precision, streams)
        with (
            contextlib.suppress(InputError, OSError),  # the cache may be read-only
            caches.filling(in_cache, KEPT_COPIES - 1) as draft,
        ):
            for file in Path(scratch).iterdir():
                shutil.move(file, draft)
    return translator


def leave_copy(stored: StoredModel) -> None:
    """Convert into the model's own folder, so that translating starts at once wherever it goes."""
    precision = chosen_precision(stored, "cpu", "auto")
    if not (copy := _in_folder(stored, precision)).is_dir():
        with contextlib.suppress(NotConvertible), caches.filling(copy) as draft:
            _write_checked(stored, draft, precision)


def reproduces_probe(stored: StoredModel, translator: Any) -> bool:
    if stored.probe is None:
        return True
    source, target = stored.tokenizers.both()
    sources = [source.pieces(ids[:-1]) for ids in stored.probe.sources]  # it adds start and end
    targets = [target.pieces(ids[1:-1]) for ids in stored.probe.targets]
    results = translator.score_batch(sources, targets, max_input_length=0)
    return stored.probe.agrees_with([value for result in results for value in result.log_probs])


def _in_folder(stored: StoredModel, precision: str) -> Path:
    return stored.folder.ctranslate2_cache(digest(f"{stored.identity} {precision}".encode()))


def _write_checked(stored: StoredModel, folder: Path, precision: str) -> None:
    """Write a converted copy.

    int8 is too coarse for the probe, so its copy is made only if one in float32 passes. Unless int8
    was asked for, it must also come close to that one.
    """
    write_ctranslate2(stored, folder)
    if precision == "float32":
        return
    exact = _opened(folder, "cpu", "float32", streams=1)
    if not reproduces_probe(stored, exact):
        raise NotConvertible(f"{stored.folder} was trained with other layers.")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        write_ctranslate2(stored, Path(scratch), in_int8=True)
        coarse = _opened(Path(scratch), "cpu", "int8", streams=1)
        if precision == "int8" or int8.error(stored, exact, coarse) <= int8.MOST_ERROR:
            for file in Path(scratch).iterdir():
                file.replace(folder / file.name)


def _opened(folder: Path, device: str, precision: str, streams: int | None) -> Any:
    import ctranslate2

    streams = streams or machine.streams()
    try:
        on_cpu = ctranslate2.Translator(
            str(folder),
            compute_type=precision,
            inter_threads=streams,
            intra_threads=machine.cores() // streams,
        )
    except (RuntimeError, ValueError) as error:
        raise _Unreadable(error) from None
    if device == "cpu" or (device == "auto" and not ctranslate2.get_cuda_device_count()):
        return on_cpu
    _load_cublas()
    try:
        on_gpu = ctranslate2.Translator(
            str(folder), "cuda", device_index=int(device[4:] or 0), compute_type=precision
        )
        on_gpu.translate_batch([["."]], max_decoding_length=1)  # only now does it load cuBLAS
    except (RuntimeError, ValueError) as error:
        cause = (
            f"CTranslate2 cannot use the GPU: {error}. Check `nvidia-smi`, and CUDA 12's cuBLAS."
        )
        if device != "auto":
            raise InputError(f"{cause} Or use --device cpu.") from None
        warnings.warn(f"{cause} The CPU is used.", stacklevel=1)
        return on_cpu
    return on_gpu


def _load_cublas() -> None:
    """Load the cuBLAS that pip has installed, if there is one.

    CTranslate2 asks for cuBLAS by name, and pip puts it where the loader does not look.
    """
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or []:
        for name in ("libcublasLt.so.12", "libcublas.so.12"):  # the second needs the first
            with contextlib.suppress(OSError):  # using the GPU reports what is missing
                ctypes.CDLL(str(Path(folder, "cublas", "lib", name)))
