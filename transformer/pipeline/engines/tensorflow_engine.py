"""The engine that runs our own model and searches. TensorFlow loads when one is made."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from transformer import devices
from transformer.config.translation_options import DecodingOptions, SearchOptions
from transformer.pipeline.engines.protocol import SAMPLED_TOGETHER, Found, Ids, alignment_layer
from transformer.storage.stored_model import StoredModel
from transformer.text.ids import pad


class TensorFlowEngine:
    name = "tensorflow"

    def __init__(self, stored: StoredModel, device: str) -> None:
        devices.check_not_forked()
        self._on_device = devices.device_scope(devices.check_device(device, tpu=False))
        from transformer.pipeline.engines.graphs import Graphs

        with self._on_device():
            self.graphs, self._tags = Graphs(stored), stored.tags
        architecture = stored.record.architecture
        self.can_align = architecture is not None
        self._alignment_layer = alignment_layer(architecture) if architecture else 0
        self._source_end, self._end = (side.special.end for side in stored.tokenizers.both())

    def search(
        self, sources: Sequence[Ids], search: SearchOptions, count: int
    ) -> list[list[Found]]:
        batch, limits = self._sources(sources), self.graphs.limits(search)
        with self._on_device():
            if search.beam == 1:
                beams = self.graphs.greedy(batch, limits)
            else:
                beams = self.graphs.beam(batch, limits, search.beam, count, 0.0)
        return self._found(beams)

    def sample(
        self, sources: Sequence[Ids], sampling: DecodingOptions, seed: int, count: int
    ) -> list[list[Found]]:
        repeated = [ids for ids in sources for _ in range(count)]
        limits = self.graphs.limits(sampling)
        how = sampling.temperature or 1.0, sampling.top_k or 2**31 - 1, sampling.top_p or 2.0
        seeds, drawn = random.Random(seed), []
        for first in range(0, len(repeated), SAMPLED_TOGETHER):
            batch = self._sources(repeated[first : first + SAMPLED_TOGETHER])
            with self._on_device():
                beams = self.graphs.sample(batch, limits, *how, seeds.getrandbits(31))
            drawn += [found for (found,) in self._found(beams)]
        return [drawn[first : first + count] for first in range(0, len(drawn), count)]

    def _found(self, beams: Any) -> list[list[Found]]:
        return [
            [
                (ids[ids != 0].tolist(), float(log_prob))
                for ids, log_prob in zip(*row, strict=True)
                if ids.any()  # a short limit on the length may leave a slot empty
            ]
            for row in zip(beams.ids.numpy(), beams.log_probs.numpy(), strict=True)
        ]

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        batch = self._sources(sources), self._targets(targets)
        with self._on_device():
            return self.graphs.score(*batch).numpy().tolist()

    def align(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        with self._on_device():
            layers = self.graphs.attention(self._sources(sources), self._targets(targets))
            batch = layers[self._alignment_layer].numpy().mean(1)[:, :, len(self._tags.source) :]
        return [w[: len(t), : len(s)] for w, s, t in zip(batch, sources, targets, strict=True)]

    def attention(self, source: Ids, target: Ids) -> np.ndarray:
        """Return one pair's cross-attention, `[layers, heads, target, source]`."""
        batch = self._sources([source]), self._targets([target])
        with self._on_device():
            return self.graphs.attention(*batch).numpy()[:, 0]

    def _sources(self, sentences: Sequence[Ids]) -> np.ndarray:
        devices.check_not_forked()
        return pad([[*self._tags.source, *ids, self._source_end] for ids in sentences])

    def _targets(self, sentences: Sequence[Ids]) -> np.ndarray:
        return pad([[*ids, self._end] for ids in sentences])
