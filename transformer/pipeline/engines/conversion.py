"""A stored model, written again in CTranslate2's format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from transformer import machine
from transformer.config.architecture import Architecture, position_waves
from transformer.errors import InputError
from transformer.pipeline.engines.protocol import alignment_layer
from transformer.storage.stored_model import StoredModel

_ACTIVATIONS = {"relu": "RELU", "swish": "SWISH", "gelu": "GELU", "gelu_tanh": "GELUTanh"}
ALIGNS = "attention_aligns_words"  # a key of config.json, which older exports lack
_ROOM_FOR_TAGS = 256  # positions


class NotConvertible(InputError):
    """The weights are not those of the stock layers."""


def write_ctranslate2(stored: StoredModel, folder: Path, in_int8: bool = False) -> None:
    """Fill the existing `folder` with a model that `ctranslate2.Translator` opens."""
    from ctranslate2 import specs  # imports torch, where that is installed

    shape, (source, target) = stored.architecture, stored.tokenizers.both()
    style = shape.style
    machine.check_memory(shape.weight_count, 2, "Converting", "Choose a smaller model.")
    spec = specs.TransformerSpec.from_config(
        (shape.num_layers, shape.num_decoder_layers),
        shape.num_heads,
        pre_norm=shape.norm == "pre",
        activation=specs.Activation[_ACTIVATIONS[style.activation]],
        relative_attention_bias=style.positions == "relative",
        ffn_glu=style.gated,
        rms_norm=style.norm_kind == "rms",
        alignment_layer=alignment_layer(shape),
        alignment_heads=0,  # the mean of all
    )
    for layer in [*spec.encoder.layer, *spec.decoder.layer] if style.positions == "rotary" else []:
        layer.self_attention = specs.attention_spec.MultiHeadAttentionSpec(
            self_attention=True,
            rms_norm=style.norm_kind == "rms",
            rotary_dim=shape.head_size,
            rotary_interleave=False,
        )
    try:
        for name in ("encoder", "decoder"):
            _set_layers(getattr(spec, name), name, shape, stored.weights, in_int8)
            _set_positions(getattr(spec, name), name, stored)
        _set_tables(spec, stored, in_int8)
    except KeyError as error:
        raise NotConvertible(
            f"{stored.weights.path} lacks {error}: it is another model's."
        ) from None

    spec.register_source_vocabulary(source.pieces(range(len(source))))
    spec.register_target_vocabulary(pieces := target.pieces(range(len(target))))
    config, ids = spec.config, target.special
    config.unk_token, config.eos_token = pieces[ids.unknown], pieces[ids.end]
    config.bos_token = config.decoder_start_token = pieces[ids.start]
    config.add_source_eos, config.layer_norm_epsilon = True, style.norm_epsilon
    config.add_attribute(ALIGNS, True)
    spec.validate()
    spec.optimize()
    spec.save(str(folder))


def _set_matrix(spec: Any, matrix: np.ndarray, in_int8: bool) -> None:
    """Give a layer its weight, in float32 or as int8 with a scale for each row.

    A CPU without VNNI multiplies two neighbouring weights by inputs of up to 255, and adds the
    products in 16 bits. With CTranslate2's own scales that overflows, which distorts every score.
    So here the sum of two neighbours must fit into int8 too.
    """
    if not in_int8:
        spec.weight = matrix
        return
    largest_weight = np.abs(matrix).max(axis=1)
    largest_sum = np.abs(matrix[:, :-1] + matrix[:, 1:]).max(axis=1, initial=1e-12)
    spec.weight_scale = 127 / np.maximum(largest_weight, largest_sum)
    spec.weight = np.rint(matrix * spec.weight_scale[:, None]).astype(np.int8)


def _set_tables(spec: Any, stored: StoredModel, in_int8: bool) -> None:
    """Give the embedding tables to CTranslate2's model."""
    shape, weights, tokenizer = stored.architecture, stored.weights, stored.tokenizers.target
    tables = {
        name: _shaped(weights, f"{name}.table", rows, shape.d_model)
        for name, rows in shape.table_rows.items()
    }
    parts = spec.encoder.embeddings[0], spec.decoder.embeddings, spec.decoder.projection
    owners: dict[str, Any] = {}  # the first part with each table, which quantises it for all
    for part, name in zip(parts, shape.tables, strict=True):
        if name in owners:
            part.weight, part.weight_scale = owners[name].weight, owners[name].weight_scale
        else:
            _set_matrix(part, tables[name], in_int8)
            owners[name] = part
    if (scale := shape.style.embedding_scale) is not None:
        # It takes a number for the scale, but only a truth value for none.
        spec.encoder.scale_embeddings = spec.decoder.scale_embeddings = scale != 1 and float(scale)
    if shape.style.output_scale != 1:
        spec.decoder.scale_outputs = float(shape.style.output_scale)
    bias = weights.get("logits.bias", np.zeros(len(tokenizer), np.float32))
    bias[tokenizer.banned] = -1e4
    spec.decoder.projection.bias = bias


def _set_positions(stack: Any, name: str, stored: StoredModel) -> None:
    shape = stored.architecture
    if shape.style.positions == "relative":
        for layer in stack.layer:
            attention = layer.self_attention
            attention.relative_attention_bias = stored.weights[f"{name}.positions.table"]
            attention.relative_attention_max_distance = np.int32(shape.style.max_distance)
        return
    positions = np.arange(stored.position_limit + _ROOM_FOR_TAGS)[:, None]
    if shape.style.positions == "rotary":
        stack.position_encodings.encodings = np.zeros((len(positions), shape.d_model), np.float32)
    else:  # CTranslate2's own table is laid out differently
        rates, phases = position_waves(shape.d_model, shape.style.positions)
        stack.position_encodings.encodings = np.sin(positions * rates + phases).astype(np.float32)


def _set_layers(
    stack: Any, name: str, shape: Architecture, weights: Mapping[str, np.ndarray], in_int8: bool
) -> None:
    style, heads_width = shape.style, shape.num_heads * shape.head_size
    sizes = dict.fromkeys(("query", "key", "value"), (shape.d_model, heads_width))
    sizes |= dict.fromkeys(("inner", "gate"), (shape.d_model, shape.d_ff))
    sizes |= {"output": (heads_width, shape.d_model), "outer": (shape.d_ff, shape.d_model)}

    def norm(spec: Any, path: str) -> None:
        spec.gamma = _shaped(weights, f"{path}.scale", shape.d_model)
        if style.norm_kind == "layer":
            spec.beta = weights[f"{path}.offset"]

    def linear(spec: Any, path: str, *parts: str) -> None:
        """Fuse several of our projections into one. Keys have no bias."""
        kernels = [_shaped(weights, f"{path}.{part}.kernel", *sizes[part]) for part in parts]
        _set_matrix(spec, np.concatenate(kernels, 1).T.copy(), in_int8)
        if style.biases:
            zeros = np.zeros(kernels[0].shape[1], np.float32)
            spec.bias = np.concatenate([weights.get(f"{path}.{p}.bias", zeros) for p in parts])

    def attention(spec: Any, path: str, *groups: tuple[str, ...]) -> None:
        norm(spec.layer_norm, f"{path}_norm")
        if style.attention_scale or style.head_size:
            spec.queries_scale = float(style.attention_scale or shape.head_size**-0.5)
        for projection, parts in zip(spec.linear, [*groups, ("output",)], strict=True):
            linear(projection, path, *parts)

    if stack.pre_norm:
        norm(stack.layer_norm, f"{name}.norm")
    for i, layer in enumerate(stack.layer):
        path = f"{name}.{i}"
        attention(layer.self_attention, f"{path}.self_attention", ("query", "key", "value"))
        if name == "decoder":
            attention(layer.attention, f"{path}.cross_attention", ("query",), ("key", "value"))
        norm(layer.ffn.layer_norm, f"{path}.feed_forward_norm")
        linear(layer.ffn.linear_0, f"{path}.feed_forward", "inner")
        if style.gated:
            linear(layer.ffn.linear_0_noact, f"{path}.feed_forward", "gate")
        linear(layer.ffn.linear_1, f"{path}.feed_forward", "outer")


def _shaped(weights: Mapping[str, np.ndarray], name: str, *shape: int) -> np.ndarray:
    """Return a weight. CTranslate2 does not check shapes, and would read past a smaller one."""
    weight = weights[name]
    if weight.shape != shape:
        raise KeyError(f"{name} of the shape {list(shape)}")
    return weight
