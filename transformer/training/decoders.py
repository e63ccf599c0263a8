"""Two ways to get a model's next logits: from its cache, or by calling it on the whole target."""

from typing import Protocol

import numpy as np
import tensorflow as tf

from transformer.search import loop
from transformer.search.loop import Cache
from transformer.storage.probe import Probe
from transformer.training.adapter import ModelAdapter


class Decoder(Protocol):
    """What a search needs. `Transformer` is one, with a cache of keys and values."""

    def start(self, source: tf.Tensor, capacity: int = 0) -> Cache:
        """Return the cache for the first step. With a `capacity`, its shapes never change."""

    def step(
        self, ids: tf.Tensor, position: tf.Tensor, cache: Cache, fixed: bool = False
    ) -> tuple[tf.Tensor, Cache]:
        """Feed one id per hypothesis. Return logits `[hypotheses, vocabulary]` and the cache."""


class PlainDecoder:
    """Decodes with any model's `call`. Its cache is just the source and the ids so far."""

    def __init__(self, adapter: ModelAdapter, training: bool = False) -> None:
        self._adapter, self._training = adapter, training

    def start(self, source: tf.Tensor, capacity: int = 0) -> Cache:
        # The last id of a full target is never fed, and a model may have no position for it.
        return Cache(source, tf.zeros([tf.shape(source)[0], max(capacity - 1, 0)], tf.int32))

    def step(
        self, ids: tf.Tensor, position: tf.Tensor, cache: Cache, fixed: bool = False
    ) -> tuple[tf.Tensor, Cache]:
        source, target = cache
        if fixed:
            target += ids[:, None] * tf.one_hot(position, target.shape[1], dtype=tf.int32)
            sources = source
        else:
            target = tf.concat([target, ids[:, None]], 1)
            beam = tf.shape(target)[0] // tf.shape(source)[0]
            sources = tf.repeat(source, beam, axis=0)
        logits = self._adapter.logits(sources, target, self._training)
        return logits[:, position], Cache(source, target)


class Prober:
    """Runs probes through a model, in full float32, so that any machine can repeat them."""

    def __init__(self, adapter: ModelAdapter) -> None:
        self._adapter = adapter
        ids = tf.TensorSpec([None, None], tf.int32)
        self._step_by_step = tf.function(self._cached_logits, [ids, ids], autograph=False)

    def logits(self, probe: Probe) -> np.ndarray:
        """Return what `call` computes, which is what defines the model."""
        with self._adapter.in_float32():
            return self._adapter.logits(*map(tf.constant, probe.inputs())).numpy()

    def cache_reproduces(self, probe: Probe) -> bool:
        """Return whether decoding with the model's cache gives the probe's answer."""
        if not self._adapter.for_fast_paths:
            return False
        try:
            with self._adapter.in_float32():
                logits = self._step_by_step(*probe.inputs())
        except Exception:  # a layer that was edited for `call` alone can fail in any way
            return False
        return probe.agrees_with_logits(logits)

    def _cached_logits(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        model = self._adapter.model

        def advance(state: tuple) -> tuple:
            position, logits, cache = state
            latest, cache = model.step(target[:, position], position, cache)
            return position + 1, tf.concat([logits, latest[:, None]], 1), cache

        vocab_size = model.architecture.vocab_sizes[1]
        nothing = tf.zeros([tf.shape(source)[0], 0, vocab_size], model.variable_dtype)
        first = 0, nothing, model.start(source)
        return loop.run(lambda state: state[0] < tf.shape(target)[1], advance, first)[1]
