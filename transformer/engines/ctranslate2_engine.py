"""The engine that starts at once."""

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from transformer import devices
from transformer.config.options import SamplingOptions, SearchOptions
from transformer.engines import copies
from transformer.engines.conversion import ALIGNS
from transformer.engines.protocol import SAMPLED_TOGETHER, Candidate, Ids
from transformer.storage.stored_model import StoredModel

_SEED_LOCK = threading.Lock()
_open: "weakref.WeakSet[CTranslate2Engine]" = weakref.WeakSet()


class CTranslate2Engine:
    name = "ctranslate2"

    def __init__(self, stored: StoredModel, device: str, precision: str = "float32") -> None:
        self._stored, self._device = stored, devices.check_device(device, tpu=False)
        self.precision = copies.chosen_precision(stored, self._device, precision)
        self._source, self._target = stored.tokenizers.both()
        self._forced = self._target.pieces(stored.record.tags.target if stored.record.tags else ())
        # A model's directions differ only in their tags, so they share its weights.
        alike = (e for e in list(_open) if e._device == self._device and e._stored.is_like(stored))
        self._translators: dict[str, Any] = next((e._translators for e in alike), {})
        self._loaded()
        folder = stored.folder
        self.can_align = (
            not folder.is_converted() or ALIGNS in (folder.path / "config.json").read_text()
        )
        _open.add(self)

    def reproduces_probe(self) -> bool:
        """Return whether the copy agrees with training.

        One in int8 was checked when it was made.
        """
        return self.precision == "int8" or copies.reproduces_probe(self._stored, self._loaded())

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
                copies.open_copy(self._stored, self._device, self.precision, streams=1),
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
        exact = self._loaded("float32" if self.precision == "int8" else None)
        results = exact.score_batch(self._tagged(sources), pieces, max_input_length=0)
        return [sum(result.log_probs[len(self._forced) :]) for result in results]

    def align(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        end = [self._target.special.end]
        prefixes = [self._forced + self._target.pieces([*ids, *end]) for ids in targets]
        results = self._loaded().translate_batch(
            self._tagged(sources),
            prefixes,
            beam_size=1,
            max_input_length=0,
            max_decoding_length=max(map(len, prefixes)),
            return_attention=True,
        )
        row, column = len(self._forced), len(self._stored.tags.source)
        return [
            np.array(result.attention[0])[row : row + len(target), column : column + len(source)]
            for result, source, target in zip(results, sources, targets, strict=True)
        ]

    def _tagged(self, sources: Sequence[Ids]) -> list[list[str]]:
        return [self._source.pieces([*self._stored.tags.source, *ids]) for ids in sources]

    def _loaded(self, precision: str | None = None) -> Any:
        precision = precision or self.precision
        if precision not in self._translators:
            self._translators[precision] = copies.open_copy(self._stored, self._device, precision)
        return self._translators[precision]


def _forget_threads() -> None:
    """Abandon the translators that a forked child has inherited.

    A forked child has none of a translator's threads. To use it or to free it would hang.
    """
    for engine in _open:
        for translator in engine._translators.values():
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(translator))
        engine._translators.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
