"""The Transformer: encode a source, then decode a whole target or one cached step."""

import contextlib
import dataclasses
import os
import random
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from transformer import machine
from transformer.config.architecture import Architecture, Style
from transformer.errors import InputError
from transformer.layers.attention import KeyValues
from transformer.layers.basic import LayerNorm, flat, in_batches
from transformer.layers.block import MakeLayer
from transformer.layers.decoder import DecoderLayer
from transformer.layers.dropout import dropout, kept_words, number_sites, seed_for
from transformer.layers.embedding import Embedding, LogitsBias
from transformer.layers.encoder import EncoderLayer
from transformer.layers.generate_mask import generate_mask, padding_mask
from transformer.layers.keras_model import KerasModel, WeightSample
from transformer.layers.relative_positions import RelativePositions
from transformer.search.loop import Cache
from transformer.storage.probe import code_has_changed
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import assign_weights

SOURCE, TARGET = 0, 1


@dataclasses.dataclass(frozen=True)
class _Makers:
    """What makes the parts that a user has replaced."""

    attention: MakeLayer | None = None
    feed_forward: MakeLayer | None = None
    positions: MakeLayer | None = None


@keras.saving.register_keras_serializable("transformer")
class Transformer(KerasModel):
    """An encoder-decoder Transformer over ids, where 0 is padding.

    With one vocabulary size, or `shared_embeddings`, both sides and the output share one
    embedding; otherwise the target side and the output do. `num_decoder_layers` defaults to
    `num_layers`. `norm` is "pre" or "post". `word_dropout` is the share of input ids that training
    blanks out, and `exact_dropout` forgoes a shortcut for the CPU. `seed` fixes the initial
    weights. `style` holds the activation, the kinds of norm and of positions, and more.

    `feed_forward`, `attention` and `positions` replace one part with a Keras layer of your own.
    docs/experiments.md says how each is made and called.
    """

    def __init__(
        self,
        source_vocab_size: int,
        target_vocab_size: int | None = None,
        *,
        num_layers: int = 4,
        num_decoder_layers: int | None = None,
        d_model: int = 128,
        num_heads: int = 4,
        d_ff: int = 256,
        dropout: float = 0.1,
        word_dropout: float = 0.0,
        exact_dropout: bool = False,
        norm: str = "pre",
        shared_embeddings: bool = False,
        seed: int | None = None,
        style: Style | Mapping[str, Any] | None = None,
        feed_forward: MakeLayer | None = None,
        attention: MakeLayer | None = None,
        positions: MakeLayer | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        for name, rate in ("dropout", dropout), ("word_dropout", word_dropout):
            if not 0 <= rate < 1:
                raise InputError(f"{name} must be at least 0 and below 1, not {rate}.")
        if shared_embeddings:
            if target_vocab_size not in (None, source_vocab_size):
                raise InputError("shared_embeddings needs vocabularies of one size.")
            target_vocab_size = None
        depths = num_layers, num_layers if num_decoder_layers is None else num_decoder_layers
        style = style if isinstance(style, Style) else Style(**style or {})
        self.architecture = shape = Architecture(
            source_vocab_size, target_vocab_size, *depths, d_model, num_heads, d_ff, norm, style
        )
        machine.check_memory(shape.weight_count, 1, "Building", "Choose smaller sizes.")
        self.dropout, self.word_dropout, self.exact_dropout = dropout, word_dropout, exact_dropout
        self._makers = _Makers(attention, feed_forward, positions)
        with initial_weights_from(seed):
            self._make_layers()
            self.built = True
            if not self.has_only_our_layers():  # others get their weights when first called
                ids = tf.ones([1, 2], tf.int32)
                Transformer.states(self, ids, ids, generate_mask(ids, ids))
        self.first_weights = WeightSample(self)

    def call(
        self,
        inp: tf.Tensor,
        tar_inp: tf.Tensor,
        training: bool | None = False,
        encoder_padding_mask: tf.Tensor | None = None,
        decoder_look_ahead_mask: tf.Tensor | None = None,
        decoder_padding_mask: tf.Tensor | None = None,
        seed: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Return logits `[batch, target, vocabulary]`. `seed`, two int64s, fixes the dropout.

        Inside the model, activations are `[tokens, d_model]`, where tokens is batch times length.
        """
        seed = seed_for(training, seed)  # None unless training: no seed, no dropout
        given = encoder_padding_mask, decoder_look_ahead_mask, decoder_padding_mask
        masks = [  # adding zeros broadcasts a given mask to its full shape
            own if mask is None else tf.cast(mask, own.dtype) + tf.zeros_like(own)
            for mask, own in zip(given, generate_mask(inp, tar_inp), strict=True)
        ]
        logits = self._logits(self.states(inp, tar_inp, masks, seed))
        return tf.reshape(logits, [tf.shape(tar_inp)[0], tf.shape(tar_inp)[1], logits.shape[-1]])

    def states(
        self, source: tf.Tensor, target: tf.Tensor, masks: Any, seed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Return the decoder's output `[tokens, d_model]`, not yet projected to logits."""
        source_mask, target_mask, memory_mask = masks
        memory = self.encode(source, source_mask, seed)
        x = self._embed(TARGET, target, seed=seed)
        target_mask = self.decoder_positions(target_mask)  # only relative positions change it
        for layer in self.decoder:
            x = layer(x, memory, target_mask, memory_mask, training=seed is not None, seed=seed)
        return self._final(x)

    def encode(
        self, source: tf.Tensor, mask: tf.Tensor, seed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Return the encoder's output `[tokens, d_model]` for the ids `source [batch, length]`."""
        x = self._embed(SOURCE, source, seed=seed)
        mask = self.encoder_positions(mask)  # only relative positions change it
        for layer in self.encoder:
            x = layer(x, mask, training=seed is not None, seed=seed)
        return self.encoder_norm(x)

    def _embed(
        self, side: int, ids: tf.Tensor, start: tf.Tensor | int = 0, seed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Return the embeddings of `ids` plus their positions, `[tokens, d_model]`."""
        embedding = self.embeddings[side if self.architecture.target_vocab_size else 0]
        x = embedding(ids, start=start, kept=kept_words(ids, self.word_dropout, seed, side))
        if self.positions:  # a user's own layer
            where = start + tf.range(tf.shape(ids)[1])
            x = flat(self.positions[side](in_batches(x, tf.shape(ids)[0]), where))
        x = tf.cast(x, self.compute_dtype)
        return dropout(x, self.dropout, seed, side, self.exact_dropout)

    def _final(self, x: tf.Tensor) -> tf.Tensor:
        x, scale = self.decoder_norm(x), self.architecture.style.output_scale
        return x if scale == 1 else x * scale

    def _logits(self, states: tf.Tensor) -> tf.Tensor:
        return self.logits_bias(self.embeddings[-1].logits(states))

    # Decoding one position at a time, with the earlier keys and values in a cache.

    def start(self, source: tf.Tensor, capacity: int = 0) -> Cache:
        """Encode `source` and return the cache for the first `step`.

        The cache grows step by step. For XLA, which needs fixed shapes, give it a `capacity`.
        """
        batch, shape = tf.shape(source)[0], self.architecture
        mask = padding_mask(source)
        memory = self.encode(source, mask)
        memories = [layer.cross_attention.project(memory, batch) for layer in self.decoder]
        empty = tf.zeros([batch, shape.num_heads, capacity, shape.head_size], memory.dtype)
        pasts = [KeyValues(empty, empty) for _ in self.decoder]
        return Cache((mask, memories), (tf.ones([batch, 1, 1, capacity]), pasts))

    def step(
        self, ids: tf.Tensor, position: tf.Tensor, cache: Cache, fixed: bool = False
    ) -> tuple[tf.Tensor, Cache]:
        """Feed one id per hypothesis. Return logits `[hypotheses, vocabulary]` and the new cache.

        A hypothesis is an output in the making: greedy search has one for each sentence. `fixed`
        says that the cache was started with a capacity.
        """
        (source_mask, memories), (target_mask, pasts) = cache
        write = partial(_write, position=position if fixed else None)
        target_mask = write(target_mask, padding_mask(ids[:, None]), axis=3)
        remembered: list[KeyValues] = []

        def remember(new: KeyValues) -> KeyValues:
            """Extend a layer's keys and values. Each layer calls this once, in order."""
            remembered.append(KeyValues(*map(write, pasts[len(remembered)], new)))
            return remembered[-1]

        x = self._embed(TARGET, ids[:, None], position)
        biased_mask = self.decoder_positions(target_mask, position=position)
        for layer, memory in zip(self.decoder, memories, strict=True):
            x = layer.step(x, position, remember, memory, biased_mask, source_mask)
        return self._logits(self._final(x)), Cache(cache.source, (target_mask, remembered))

    # Making the layers.

    def _make_layers(self) -> None:
        shape, makers = self.architecture, self._makers
        style, d_model = shape.style, shape.d_model

        def make(kind: type, name: str, *sizes: Any) -> Any:
            return kind(*sizes, name=name, dtype=self.variable_dtype)

        def make_if(wanted: bool, kind: type, name: str, *sizes: Any) -> Any:
            return make(kind, name, *sizes) if wanted else _same

        # Sides that share a table share a layer. The last one gives the logits.
        self.embeddings = [
            make(Embedding, name, size, d_model, style, makers.positions is None)
            for name, size in shape.table_rows.items()
        ]
        self.positions = [makers.positions(d_model) for _ in range(2)] if makers.positions else []
        block = d_model, shape.num_heads, shape.d_ff, self.dropout, shape.norm, style
        parts = makers.attention, makers.feed_forward, self.exact_dropout
        self.encoder = [
            make(EncoderLayer, f"encoder.{i}", *block, *parts) for i in range(shape.num_layers)
        ]
        self.decoder = [
            make(DecoderLayer, f"decoder.{i}", *block, *parts)
            for i in range(shape.num_decoder_layers)
        ]
        number_sites(self.encoder, self.decoder)
        is_pre_norm = shape.norm == "pre"  # a post-norm layer ends in a norm of its own
        self.encoder_norm = make_if(is_pre_norm, LayerNorm, "encoder.norm", d_model, style)
        self.decoder_norm = make_if(is_pre_norm, LayerNorm, "decoder.norm", d_model, style)
        relative = style.positions == "relative", RelativePositions
        self.encoder_positions = make_if(
            *relative, "encoder.positions", shape.num_heads, style, True
        )
        self.decoder_positions = make_if(
            *relative, "decoder.positions", shape.num_heads, style, False
        )
        self.logits_bias = make_if(style.output_bias, LogitsBias, "logits", shape.vocab_sizes[1])

    def has_only_our_layers(self) -> bool:
        """Return whether no layer is of a user's class."""
        layers = self._flatten_layers(include_self=False)
        return all(type(layer).__module__.startswith("transformer.layers") for layer in layers)

    @property
    def has_named_weights(self) -> bool:
        """Whether files name the weights by layer. With another `call` they go by position."""
        return type(self).call is Transformer.call

    # Loading and saving.

    @classmethod
    def load(cls, checkpoint_folder: str | os.PathLike[str], **settings: Any) -> "Transformer":
        """Load a run's or an export's model, with the best weights.

        Keywords go to the constructor.
        """
        folder = RunFolder(checkpoint_folder)
        record, weights = folder.read_record(), folder.read_weights()
        if not record or not record.architecture:
            raise InputError(
                f"{folder} does not say how its model is built. Build it yourself, and give the "
                "folder to Trainer as init_from."
            )
        model = cls(**vars(record.architecture), **settings)
        assign_weights(model, weights, weights.path)
        probe = weights.probe
        is_comparable = cls is Transformer and model.compute_dtype == "float32"
        if probe and is_comparable:
            with tf.device("/CPU:0"):
                if not probe.agrees_with_logits(model(*probe.inputs())):
                    raise InputError(code_has_changed(folder))
        return model

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **settings: Any) -> "Transformer":
        """Load a model by its name on the hub, or from a folder in the hub's layout."""
        from transformer.pretrained import open_model

        return cls.load(open_model(name).folder.path, **settings)

    def get_config(self) -> dict[str, Any]:
        keras_settings = {"name": self.name, "dtype": self.dtype_policy.name}
        rates = {"dropout": self.dropout, "word_dropout": self.word_dropout}
        config = {**dataclasses.asdict(self.architecture), **rates, **keras_settings}
        if self.exact_dropout:
            config["exact_dropout"] = True
        for part, maker in vars(self._makers).items():
            if maker:  # only a class that is registered with Keras can be saved, by its name
                name = keras.saving.get_registered_name(maker)
                config[part] = name if keras.saving.get_registered_object(name) else maker
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Transformer":
        names = [part for part in vars(_Makers()) if isinstance(config.get(part), str)]
        makers = {part: keras.saving.get_registered_object(config[part]) for part in names}
        return cls(**{**config, **makers})


def _write(old: tf.Tensor, new: tf.Tensor, position: tf.Tensor | None, axis: int = 2) -> tf.Tensor:
    """Append `new` along `axis` or, in a cache of fixed size, put it at `position`."""
    if position is None:
        return tf.concat([old, new], axis)
    here = tf.range(tf.shape(old)[axis]) == position
    return tf.where(here[:, None] if axis == 2 else here, new, old)


def _same(x: tf.Tensor, **_: Any) -> tf.Tensor:
    return x


@contextlib.contextmanager
def initial_weights_from(seed: int | None) -> Iterator[None]:
    """Seed `random`, from which Keras's initializers draw, and restore its state afterwards."""
    if seed is None:
        yield
        return
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)
