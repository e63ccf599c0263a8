"""A stored model and the searches, joined in graphs that serve any batch with one trace."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from transformer.config.translation_options import SearchOptions
from transformer.errors import InputError
from transformer.layers.attention import HIDDEN, recording_attention
from transformer.model import Transformer
from transformer.pipeline.engines.custom import needs_code
from transformer.search import loop
from transformer.search.beam import Beams, beam_search
from transformer.search.greedy import greedy_search
from transformer.search.limits import Limits, limited
from transformer.search.loop import Cache
from transformer.search.sampling import draw
from transformer.storage.probe import code_has_changed
from transformer.storage.stored_model import StoredModel
from transformer.storage.variables import assign_weights
from transformer.text.ids import PAD
from transformer.training.adapter import ModelAdapter
from transformer.training.decoders import Decoder, PlainDecoder, Prober


class Graphs:
    """Sources have their tags and their end, and targets only their end. Both are filled with 0."""

    def __init__(self, stored: StoredModel) -> None:
        self._stored = stored
        self._adapter, self.is_cached = _trained_model(stored)
        self.model = self._adapter.model
        self._decoder: Decoder = self.model if self.is_cached else PlainDecoder(self._adapter)
        tokenizer, self._max_length = stored.tokenizers.target, stored.target_limit
        self._given, self._end = (
            [tokenizer.special.start, *stored.tags.target],
            tokenizer.special.end,
        )
        self._ban = np.zeros(len(tokenizer), np.float32)
        self._ban[tokenizer.banned] = HIDDEN

        def graph(function: object, *signature: Any) -> Any:
            return tf.function(function, input_signature=signature, autograph=False)

        ids, number = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([])
        whole = tf.TensorSpec([], tf.int32)
        limits = Limits(whole, whole, whole)
        self.greedy = graph(lambda source, limits: self._greedy(source, limits), ids, limits)
        self.sample = graph(self._sample, ids, limits, number, whole, number, whole)
        self.beam = graph(self._beam, ids, limits, whole, whole, number)
        self.score = graph(self._score, ids, ids)

    def limits(self, search: SearchOptions) -> Limits:
        least, tags = search.min_tokens, len(self._given) - 1
        most = self._stored.output_limit(least, search.max_tokens)
        return Limits(*map(tf.constant, (least and least + tags, most, search.block_repeats or 0)))

    def attention(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """Return the cross-attention that `call` uses, `[layers, batch, heads, target, source]`."""
        with recording_attention() as recorded:
            self._adapter.logits(tf.constant(source), self._shifted(target))
        layers = [weights for name, weights in recorded if name.endswith("cross_attention")]
        if not layers:
            raise InputError("This model has none of our cross-attention layers to show.")
        return tf.stack(layers)[:, :, :, len(self._given) - 1 :]

    def greedy_in_fixed_shapes(self, source: tf.Tensor) -> tf.Tensor:
        """Return the translations' ids, from a loop whose tensors keep their sizes."""
        given = len(self._given)
        cache = self._decoder.start(source, self._max_length + 1)
        step = partial(self._step, fixed=True)
        longest = self._max_length - given + 1
        ids, _, _ = greedy_search(step, cache, self._prefix(source), longest, self._end, fixed=True)
        return ids[:, given:]

    def _greedy(self, source: tf.Tensor, limits: Limits, choose: Any = None) -> Beams:
        step, cache = limited(self._step, self._decoder.start(source), self._end, limits)
        given = len(self._given)
        longest = limits.max_length - given + 1
        ids, log_probs, _ = greedy_search(
            step, cache, self._prefix(source), longest, self._end, choose=choose
        )
        return Beams(ids[:, None, given:], log_probs[:, None], log_probs[:, None])

    def _sample(
        self,
        source: tf.Tensor,
        limits: Limits,
        temperature: tf.Tensor,
        top_k: tf.Tensor,
        top_p: tf.Tensor,
        seed: tf.Tensor,
    ) -> Beams:
        def choose(log_probs: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
            return draw(log_probs, temperature, top_k, top_p, tf.stack([seed, position]))

        return self._greedy(source, limits, choose)

    def _beam(
        self,
        source: tf.Tensor,
        limits: Limits,
        beam: tf.Tensor,
        count: tf.Tensor,
        length_penalty: tf.Tensor,
    ) -> Beams:
        step, cache = limited(self._step, self._decoder.start(source), self._end, limits)
        prefix, fed = self._prefix(source), len(self._given) - 1

        def feed(state: tuple[tf.Tensor, Cache]) -> tuple[tf.Tensor, Cache]:
            position, cache = state
            return position + 1, step(prefix[:, position], position, cache)[1]

        if fed:
            _, cache = loop.run(lambda state: state[0] < fed, feed, (0, cache))
        sizes = limits.max_length, self._end, beam, count
        beams = beam_search(step, cache, prefix[:, fed], *sizes, length_penalty, fed)
        return beams._replace(ids=beams.ids[:, :, fed:])

    def _score(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        logits = self._adapter.logits(source, self._shifted(target))
        logits = logits[:, len(self._given) - 1 :] + self._ban
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(target, logits)
        return -tf.reduce_sum(tf.where(target == PAD, 0.0, losses), 1)

    def _step(
        self, ids: tf.Tensor, position: tf.Tensor, cache: Cache, fixed: bool = False
    ) -> tuple[tf.Tensor, Cache]:
        logits, cache = self._decoder.step(ids, position, cache, fixed)
        return tf.nn.bias_add(logits, self._ban), cache

    def _prefix(self, like: tf.Tensor) -> tf.Tensor:
        return tf.tile([self._given], [tf.shape(like)[0], 1])

    def _shifted(self, target: tf.Tensor) -> tf.Tensor:
        return tf.concat([self._prefix(target), target[:, :-1]], 1)


def _trained_model(stored: StoredModel) -> tuple[ModelAdapter, bool]:
    """Return the model with its weights, and whether its cached decoding reproduces the probe."""
    custom, probe, (source, target) = stored.record.custom, stored.probe, stored.tokenizers.both()
    refusal = InputError(code_has_changed(stored.folder))
    if custom and stored.builder:
        model = stored.builder((len(source), len(target)), custom.settings, seed=0)
    else:
        refusal = needs_code(stored.folder, custom.name) if custom else refusal
        if stored.record.architecture is None:
            raise refusal
        model = Transformer(**vars(stored.architecture), dtype="float32")
    adapter = ModelAdapter(model)
    adapter.build(2, 2)
    try:
        assign_weights(model, stored.weights, stored.weights.path)
    except InputError as error:
        raise (refusal if probe else error) from None
    if probe is None:
        return adapter, True
    prober = Prober(adapter)
    if not probe.agrees_with_logits(prober.logits(probe)):
        raise refusal
    return adapter, prober.cache_reproduces(probe)
