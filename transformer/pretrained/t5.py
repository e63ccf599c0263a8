"""T5: version 1.0, and version 1.1 as in flan-t5, mT5 and MADLAD."""

import re
from typing import Any

from transformer.config.architecture import Architecture, Style
from transformer.pretrained.blueprint import Blueprint, activation
from transformer.pretrained.repository import Folder
from transformer.pretrained.vocabulary import Vocabulary, parse, renumbered
from transformer.storage.record import ANY_LANGUAGE, Directions, Sides, Tags
from transformer.text.languages import Language

STYLE_KEYS = {  # the key in config.json for each of ours, and what its absence means
    "norm_epsilon": ("layer_norm_epsilon", 1e-6),
    "buckets": ("relative_attention_num_buckets", 32),
    "max_distance": ("relative_attention_max_distance", 128),
    "head_size": ("d_kv", 64),
}
TABLE = (
    "shared.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "lm_head.weight",
)


def describe(repository: Folder, config: dict[str, Any]) -> Blueprint:
    model, multilingual = repository.read("spiece.model"), config["model_type"] == "mt5"
    rows = {p.piece: i for i, p in enumerate(parse(model).pieces) if "<extra_id_" not in p.piece}
    (vocabulary,) = renumbered([model], rows, config.get("decoder_start_token_id") or 0)

    network = config.get("feed_forward_proj", "gated-gelu" if multilingual else "relu")
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    style = Style(
        norm_kind="rms",
        activation=activation("gelu_new" if network == "gated-gelu" else network.split("-")[-1]),
        gated=network.startswith("gated"),
        biases=False,
        positions="relative",
        **{name: config.get(*key) for name, key in STYLE_KEYS.items()},
        attention_scale=1.0,
        embedding_scale=1.0,
        output_scale=config["d_model"] ** -0.5 if scaled and not multilingual else 1.0,
        output_bias=True,
    )
    depths = config["num_layers"], config.get("num_decoder_layers") or config["num_layers"]
    sizes = config["d_model"], config["num_heads"], config["d_ff"]
    shape = Architecture(len(vocabulary.rows), None, *depths, *sizes, "pre", style)
    return Blueprint(
        "T5",
        shape,
        Sides(vocabulary, vocabulary),
        _directions(config, vocabulary, list(rows)),
        layers(shape),
        Sides(TABLE, TABLE),
        output_table="lm_head.weight",
    )


def _directions(
    config: dict[str, Any], vocabulary: Vocabulary, pieces: list[str]
) -> tuple[Directions, ...]:
    """Return the directions that the model knows.

    T5 lists the words that ask for each; MADLAD has a piece such as <2de> for each target.
    """

    def tags(prefix: str) -> Tags:
        return Tags(tuple(vocabulary.tokenizer.encode([prefix])[0]))

    targets: dict[str, dict[str, Tags]] = {}
    for task, settings in (config.get("task_specific_params") or {}).items():
        if match := re.fullmatch(r"translation_([a-z]+)_to_([a-z]+)", task):
            targets.setdefault(match[1], {})[match[2]] = tags(settings["prefix"])
    for piece in pieces:
        if match := re.fullmatch(r"<2([a-z]{2,3}(_\w+)?)>", piece):
            code = Language(match[1]).tag or match[1]
            targets.setdefault(ANY_LANGUAGE, {}).setdefault(code, tags(piece))
    return tuple(Directions({source: Tags()}, into) for source, into in targets.items())


def layers(shape: Architecture) -> dict[str, str]:
    parts = {"query": "q", "key": "k", "value": "v", "output": "o"}
    network = {"inner": "wi_0", "gate": "wi_1"} if shape.style.gated else {"inner": "wi"}
    own = "self_attention", "SelfAttention", parts
    across = "cross_attention", "EncDecAttention", parts
    last = "feed_forward", "DenseReluDense", {**network, "outer": "wo"}
    names = {}
    for stack, depth, sublayers in (
        ("encoder", shape.num_layers, [own, last]),
        ("decoder", shape.num_decoder_layers, [own, across, last]),
    ):
        names[f"{stack}.norm"] = f"{stack}.final_layer_norm"
        names[f"{stack}.positions"] = (
            f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
        )
        for i in range(depth):
            for place, (our_name, hub_name, projections) in enumerate(sublayers):
                path = f"{stack}.block.{i}.layer.{place}"
                names[f"{stack}.{i}.{our_name}_norm"] = f"{path}.layer_norm"
                names |= {
                    f"{stack}.{i}.{our_name}.{a}": f"{path}.{hub_name}.{b}"
                    for a, b in projections.items()
                }
    return names
