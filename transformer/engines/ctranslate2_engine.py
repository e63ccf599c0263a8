"""The engine that starts at once, and where its converted copies are kept."""

import contextlib
import ctypes
import importlib.util
import os
import shutil
import tempfile
import threading
import warnings
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformer import devices, machine
from transformer.config.options import SamplingOptions, SearchOptions
from transformer.engines.conversion import NotConvertible, write_ctranslate2
from transformer.engines.protocol import SAMPLED_TOGETHER, Candidate, Ids
from transformer.errors import InputError
from transformer.storage import caches, files
from transformer.storage.probe import Probe
from transformer.storage.stored_model import StoredModel

KEPT_COPIES = 4  # in the user's cache, of models whose own folder has none
_SEED_LOCK = threading.Lock()
_open: "weakref.WeakSet[CTranslate2Engine]" = weakref.WeakSet()


class _Unreadable(Exception):
    """There is no whole copy in that folder."""


class CTranslate2Engine:
    name = "ctranslate2"

    def __init__(self, stored: StoredModel, device: str) -> None:
        self._stored, self._device = stored, devices.check_device(device, tpu=False)
        self._source, self._target = stored.tokenizers.both()
        self._forced = self._target.pieces(stored.record.tags.target if stored.record.tags else ())
        # A model's directions differ only in their tags, so they share its weights.
        alike = (e for e in list(_open) if e._device == self._device and e._stored.is_like(stored))
        self._translator: Any = next((e._translator for e in alike), None) or self._load()
        _open.add(self)

    def search(
        self, sources: Sequence[Ids], search: SearchOptions, n_best: int
    ) -> list[list[Candidate]]:
        return self._translate(
            self._loaded(), sources, n_best, search.length_penalty, beam_size=search.beam
        )

    def sample(
        self, sources: Sequence[Ids], sampling: SamplingOptions, seed: int, count: int
    ) -> list[list[Candidate]]:
        import ctranslate2

        if sampling.top_k == 1:  # which CTranslate2 takes for greedy search, with one hypothesis
            return [found * count for found in self.search(sources, SearchOptions(beam=1), 1)]
        # Each of CTranslate2's threads reads the one seed once. So a new thread does the drawing.
        with _SEED_LOCK:
            ctranslate2.set_random_seed(seed)
            return self._translate(
                self._load(streams=1),
                sources,
                count,
                length_penalty=0,
                beam_size=1,
                max_batch_size=SAMPLED_TOGETHER,
                sampling_temperature=sampling.temperature or 1,
                sampling_topk=min(sampling.top_k or 0, len(self._target)),
                sampling_topp=sampling.top_p or 1,
            )

    def _translate(
        self, translator: Any, sources: Sequence[Ids], count: int, length_penalty: float, **how: Any
    ) -> list[list[Candidate]]:
        results = translator.translate_batch(
            self._tagged(sources),
            [self._forced] * len(sources) if self._forced else None,
            num_hypotheses=count,
            length_penalty=length_penalty,
            max_input_length=0,  # by default it would cut silently
            max_decoding_length=self._stored.target_limit,
            min_decoding_length=0,
            return_scores=True,
            return_end_token=True,
            **how,
        )

        def candidate(pieces: list[str], score: float) -> Candidate:
            ids = self._target.ids(pieces[len(self._forced) :])
            log_prob = score * len(pieces) ** length_penalty
            return Candidate.of(ids, log_prob, self._target.special.end)

        return [list(map(candidate, result.hypotheses, result.scores)) for result in results]

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        pieces = [self._forced + self._target.pieces(ids) for ids in targets]
        results = self._loaded().score_batch(self._tagged(sources), pieces, max_input_length=0)
        return [sum(result.log_probs[len(self._forced) :]) for result in results]

    def log_probs(self, probe: Probe) -> list[float]:
        """Return the log-probability of each of the probe's target ids."""
        sources = [self._source.pieces(ids[:-1]) for ids in probe.sources]  # it adds start and end
        targets = [self._target.pieces(ids[1:-1]) for ids in probe.targets]
        results = self._loaded().score_batch(sources, targets, max_input_length=0)
        return [log_prob for result in results for log_prob in result.log_probs]

    def _tagged(self, sources: Sequence[Ids]) -> list[list[str]]:
        return [self._source.pieces([*self._stored.tags.source, *ids]) for ids in sources]

    def _loaded(self) -> Any:
        if self._translator is None:  # after a fork
            self._translator = self._load()
        return self._translator

    def _load(self, streams: int | None = None) -> Any:
        """Open a converted copy of the model, which is made if there is none."""
        stored, folder = self._stored, self._stored.folder
        if folder.is_converted():
            try:
                return _opened(folder.path, self._device, streams)
            except _Unreadable as error:
                raise InputError(f"{folder} is damaged ({error}). Export it again.") from None

        # Opening a model never writes to its folder, so a new copy goes to the user's cache.
        in_folder = folder.ctranslate2_cache(stored.identity)
        in_cache = caches.user_cache() / "cache" / in_folder.name
        for copy in (in_folder, in_cache):
            with contextlib.suppress(_Unreadable):  # missing, damaged or just replaced
                return _opened(copy, self._device, streams)
        with files.naming_the_temporary_folder(), tempfile.TemporaryDirectory() as scratch:
            write_ctranslate2(stored, Path(scratch))
            translator = _opened(Path(scratch), self._device, streams)
            with (
                contextlib.suppress(InputError, OSError),  # the cache may be read-only
                caches.filling(in_cache, KEPT_COPIES - 1) as draft,
            ):
                for file in Path(scratch).iterdir():
                    shutil.move(file, draft)
        return translator


def leave_copy(stored: StoredModel) -> None:
    """Convert into the model's own folder, so that translating starts at once wherever it goes."""
    if not (copy := stored.folder.ctranslate2_cache(stored.identity)).is_dir():
        with contextlib.suppress(NotConvertible), caches.filling(copy) as draft:
            write_ctranslate2(stored, draft)


def _opened(folder: Path, device: str, streams: int | None) -> Any:
    import ctranslate2

    streams = streams or machine.streams()
    try:
        on_cpu = ctranslate2.Translator(
            str(folder), inter_threads=streams, intra_threads=machine.cores() // streams
        )
    except (RuntimeError, ValueError) as error:
        raise _Unreadable(error) from None
    if device == "cpu" or (device == "auto" and not ctranslate2.get_cuda_device_count()):
        return on_cpu
    _load_cublas()
    try:
        on_gpu = ctranslate2.Translator(str(folder), "cuda", device_index=int(device[4:] or 0))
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
    """CTranslate2 asks for cuBLAS by name, and pip puts it where the loader does not look."""
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia and nvidia.submodule_search_locations) or []:
        for name in ("libcublasLt.so.12", "libcublas.so.12"):  # the second needs the first
            with contextlib.suppress(OSError):  # using the GPU reports what is missing
                ctypes.CDLL(str(Path(folder, "cublas", "lib", name)))


def _forget_threads() -> None:
    """A forked child has none of a translator's threads. To use it or to free it would hang."""
    for engine in _open:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine._translator))
        engine._translator = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
