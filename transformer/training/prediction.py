"""Greedy decoding with the model in training: from its cache, if that agrees with `call`."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from transformer.model import TARGET
from transformer.search.greedy import greedy_search
from transformer.training.adapter import ModelAdapter
from transformer.training.decoders import Decoder, PlainDecoder, Prober
from transformer.training.placement import Placement, explained_errors
from transformer.training.shapes import ladder

PROBE_LENGTH = 24


class Predictor:
    def __init__(self, adapter: ModelAdapter, placement: Placement) -> None:
        self._adapter, self._placement = adapter, placement
        self._shapes = placement.shapes()
        self._prober = Prober(adapter)
        self._use_cache = False
        self.graphs: dict[tuple[bool, bool, int], Any] = {}

    def choose_decoder(self) -> None:
        """Use the model's cache from now on, if it agrees with `call` on the present weights."""
        if self._adapter.for_fast_paths:
            probe = self._adapter.probe(PROBE_LENGTH)
            probe = probe.answered(self._prober.logits(probe))
            self._use_cache = self._prober.cache_reproduces(probe)

    def __call__(
        self,
        source: np.ndarray,
        prefix: np.ndarray,
        max_length: int,
        end: int,
        training: bool = False,
    ) -> np.ndarray:
        """Return each row of `prefix`, continued by at most `max_length` ids."""
        rows, given = prefix.shape
        if not rows:
            return prefix
        # The last id is never fed, so it needs no position.
        max_length = self._adapter.longest(TARGET, given + max_length - 1) - given + 1
        fixed_length = 0
        if self._placement.fixed_shapes:
            may_round_up = self._adapter.takes_any_length
            fixed_length = ladder(max_length) if may_round_up else max(max_length, 1)
        source = self._shapes((source, prefix[:, :1]))[0]
        prefix = np.concatenate([prefix, prefix[:1].repeat(len(source) - rows, 0)])
        graph = self._graph(training, fixed_length)
        inputs = (tf.constant(np.int32(x)) for x in (source, prefix, max_length, end))
        compiling = self._placement.compiling(("decoding", fixed_length), source, prefix)
        with explained_errors(), compiling:
            ids, used = graph(*inputs)
        return ids.numpy()[:rows, : min(int(used), given + max_length)].astype(prefix.dtype)

    def _graph(self, training: bool, fixed_length: int) -> Any:
        use_cache = self._use_cache and not training  # the cache knows no dropout
        key = use_cache, training, fixed_length
        if key not in self.graphs:
            decoder = self._adapter.model if use_cache else PlainDecoder(self._adapter, training)
            ids, number = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([], tf.int32)
            decode = partial(_decode, decoder, fixed_length)
            graph = self._placement.inference(decode, [ids, ids, number, number])
            self.graphs.setdefault(key, graph)  # another thread may have been sooner
        return self.graphs[key]


def _decode(
    decoder: Decoder,
    fixed_length: int,
    source: tf.Tensor,
    prefix: tf.Tensor,
    max_length: tf.Tensor,
    end: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Search greedily. For XLA, a `fixed_length` takes the place of `max_length`."""
    fixed = fixed_length > 0
    cache = decoder.start(source, prefix.shape[1] + fixed_length if fixed else 0)
    step = partial(decoder.step, fixed=fixed)
    ids, _, used = greedy_search(step, cache, prefix, fixed_length or max_length, end, fixed)
    return ids, used
