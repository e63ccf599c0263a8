"""What a family's module says of one of its models. `importing` does the rest."""

from dataclasses import dataclass
from typing import Any

from transformer.config.architecture import Architecture, Style
from transformer.errors import InputError
from transformer.pretrained.vocabulary import Vocabulary
from transformer.storage.record import Directions, Sides

ACTIVATIONS: dict[str, Any] = {
    "relu": "relu",
    "swish": "swish",
    "silu": "swish",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
}

FAIRSEQ_SIZES = {  # the key in config.json for each of ours
    "num_layers": "encoder_layers",
    "num_decoder_layers": "decoder_layers",
    "d_model": "d_model",
    "num_heads": "encoder_attention_heads",
    "d_ff": "encoder_ffn_dim",
}


@dataclass(frozen=True)
class Blueprint:
    family: str
    architecture: Architecture  # with a tied output, which `output_table` may undo
    vocabularies: Sides[Vocabulary]
    directions: tuple[Directions, ...]
    layers: dict[str, str]  # the file's name for each of our layers; kernels get transposed
    tables: Sides[tuple[str, ...]]  # the names that each side's embedding may have, best first
    output_table: str | None = None  # counts only if it is there and differs from the target's
    output_bias: str | None = None


def activation(name: str) -> Any:
    if name not in ACTIVATIONS:
        raise InputError(f"Its activation {name!r} is not one of {', '.join(ACTIVATIONS)}.")
    return ACTIVATIONS[name]


def fairseq_architecture(
    config: dict[str, Any], sizes: tuple[int, int | None], norm: str, **style: Any
) -> Architecture:
    """Read the architecture of Marian or M2M-100, whose settings have the same names."""
    for key in ("attention_heads", "ffn_dim"):
        if config[f"encoder_{key}"] != config[f"decoder_{key}"]:
            raise InputError(f"Its encoder and decoder differ in {key}, which ours cannot.")
    layers, decoder_layers, width, heads, d_ff = (config[key] for key in FAIRSEQ_SIZES.values())
    own = Style(
        norm_epsilon=1e-5,
        activation=activation(config["activation_function"]),
        embedding_scale=None if config["scale_embedding"] else 1.0,
        output_bias=True,
        **style,
    )
    return Architecture(*sizes, layers, decoder_layers, width, heads, d_ff, norm, own)


def fairseq_layers(shape: Architecture) -> dict[str, str]:
    """Map our names of layers to those of Marian and M2M-100."""
    parts = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
    names: dict[str, str] = {}
    for stack, depth in ("encoder", shape.num_layers), ("decoder", shape.num_decoder_layers):
        block = {
            "feed_forward.inner": "fc1",
            "feed_forward.outer": "fc2",
            "feed_forward_norm": "final_layer_norm",
        }
        attentions = [("self_attention", "self_attn"), ("cross_attention", "encoder_attn")]
        for our_name, hub_name in attentions[: 1 if stack == "encoder" else 2]:
            block |= {f"{our_name}.{part}": f"{hub_name}.{name}" for part, name in parts.items()}
            block[f"{our_name}_norm"] = f"{hub_name}_layer_norm"
        for i in range(depth):
            names |= {f"{stack}.{i}.{a}": f"model.{stack}.layers.{i}.{b}" for a, b in block.items()}
        if shape.norm == "pre":
            names[f"{stack}.norm"] = f"model.{stack}.layer_norm"
    return names


def weights_of(layers: dict[str, str], shape: Architecture) -> dict[str, tuple[str, tuple]]:
    """Return, for each of our layers' weights, its name and shape in a file. Kernels are turned."""
    style, width = shape.style, shape.d_model
    found: dict[str, tuple[str, tuple]] = {}
    for ours, theirs in layers.items():
        part, weight, bias = ours.rpartition(".")[2], f"{theirs}.weight", f"{theirs}.bias"
        own: dict[str, tuple[str, tuple]]
        if part == "positions":
            own = {"table": (weight, (style.buckets, shape.num_heads))}
        elif part.endswith("norm"):
            own = {"scale": (weight, (width,))}
            own |= {"offset": (bias, (width,))} if style.norm_kind == "layer" else {}
        else:
            inner = shape.d_ff if ".feed_forward." in ours else shape.num_heads * shape.head_size
            sizes = (width, inner) if part in ("output", "outer") else (inner, width)
            own = {"kernel": (weight, sizes)}
            own |= {"bias": (bias, sizes[:1])} if style.biases else {}
        found |= {f"{ours}.{name}": place for name, place in own.items()}
    return found


# A file keeps one name of a tied tensor. The output's is last, for some uploads hold a wrong one.
FAIRSEQ_TABLE = (
    "model.shared.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight",
    "lm_head.weight",
)
