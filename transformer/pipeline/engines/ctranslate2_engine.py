"""The engine that starts at once."""

import ctypes
import dataclasses
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from transformer import devices
from transformer.config.translation_options import DecodingOptions, SearchOptions
from transformer.errors import InputError
from transformer.pipeline.engines import copies, int8
from transformer.pipeline.engines.conversion import ALIGNS
from transformer.pipeline.engines.protocol import SAMPLED_TOGETHER, Found, Ids
from transformer.storage.stored_model import StoredModel

_SEED_LOCK = threading.Lock()
_open: "weakref.WeakSet[CTranslate2Engine]" = weakref.WeakSet()


class CTranslate2Engine:
    name = "ctranslate2"

    def __init__(self, stored: StoredModel, device: str, precision: str = "float32") -> None:
        self._stored, self._device = stored, devices.check_device(device, tpu=False)
        self._precision = copies.chosen_precision(stored, self._device, precision)
        self._source, self._target = stored.tokenizers.both()
        self._forced = self._target.pieces(stored.record.tags.target if stored.record.tags else ())
        # A model's directions differ only in their tags, so they share its weights.
        alike = (e for e in list(_open) if e._device == self._device and e._stored.is_like(stored))
        self._translators: dict[str, Any] = next((e._translators for e in alike), {})
        self.in_int8 = int8.is_int8(self._loaded())
        folder = stored.folder
        if precision == "int8" and not self.in_int8:  # its own rounding overflows on some CPUs
            raise InputError(
                f"{folder} was exported in float32. For int8, export it again with --quantize int8."
            )
        self.can_align = (
            not folder.is_converted() or ALIGNS in (folder.path / "config.json").read_text()
        )
        _open.add(self)

    def reproduces_probe(self) -> bool:
        """Return whether the copy agrees with training.

        One in int8 was checked when it was made.
        """
        return self.in_int8 or copies.reproduces_probe(self._stored, self._loaded())

    def search(
        self, sources: Sequence[Ids], search: SearchOptions, count: int
    ) -> list[list[Found]]:
        patience = count / search.beam  # or it refuses to return more than the beam holds
        return self._translate(
            self._loaded(), sources, count, search, beam_size=search.beam, patience=patience
        )

    def sample(
        self, sources: Sequence[Ids], sampling: DecodingOptions, seed: int, count: int
    ) -> list[list[Found]]:
        import ctranslate2

        if sampling.top_k == 1:  # which CTranslate2 takes for greedy search, with one hypothesis
            greedy = dataclasses.replace(sampling, beam=1)
            return [found * count for found in self.search(sources, greedy, 1)]
        # Each of CTranslate2's threads reads the one seed once. So a new thread does the drawing.
        with _SEED_LOCK:
            ctranslate2.set_random_seed(seed)
            return self._translate(
                copies.open_copy(self._stored, self._device, self._precision, streams=1),
                sources,
                count,
                sampling,
                beam_size=1,
                max_batch_size=SAMPLED_TOGETHER,
                sampling_temperature=sampling.temperature or 1,
                sampling_topk=min(sampling.top_k or 0, len(self._target)),
                sampling_topp=sampling.top_p or 1,
            )

    def _translate(
        self, translator: Any, sources: Sequence[Ids], count: int, limits: SearchOptions, **how: Any
    ) -> list[list[Found]]:
        results = translator.translate_batch(
            self._tagged(sources),
            [self._forced] * len(sources) if self._forced else None,
            num_hypotheses=count,
            length_penalty=0,  # with any other, it does not wait for the best hypothesis to end
            max_input_length=0,  # by default it would cut silently
            max_decoding_length=self._stored.output_limit(limits.min_tokens, limits.max_tokens),
            min_decoding_length=limits.min_tokens and limits.min_tokens + len(self._forced),
            no_repeat_ngram_size=limits.block_repeats or 0,
            return_scores=True,
            return_end_token=True,
            **how,
        )

        def found(pieces: list[str], log_prob: float) -> Found:
            return self._target.ids(pieces[len(self._forced) :]), log_prob

        return [list(map(found, result.hypotheses, result.scores)) for result in results]

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        pieces = [self._forced + self._target.pieces(ids) for ids in targets]
        exact = self._loaded("float32" if self.in_int8 else None)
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
        precision = precision or self._precision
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
