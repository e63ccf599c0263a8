"""Tiny models with random weights, in folders laid out as the hub's real ones are."""

import io
import json
import random

import numpy as np
import safetensors.numpy
import sentencepiece

from tests import toys
from transformer.storage.record import Sides

KINDS = "marian", "marian-big", "marian-apart", "t5", "mt5", "m2m", "nllb"
TAGS = "deu nld por pob cmn cmn_Hans cmn_Hant srp_Cyrl"
SHORT = Sides(20, 10)
LANGUAGES = {"source_lang": "en", "target_lang": "de"}
SIZES = {
    **{f"{stack}_attention_heads": 2 for stack in ("encoder", "decoder")},
    **{f"{stack}_ffn_dim": 24 for stack in ("encoder", "decoder")},
    "encoder_layers": 2,
    "decoder_layers": 3,
    "d_model": 16,
    "scale_embedding": True,
    "max_position_embeddings": 512,
}


def pieces_of(side, path, **settings):
    texts = [text for pair in toys.pairs(200) for text in pair[side]]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=(model := io.BytesIO()),
        **{"vocab_size": 60, "hard_vocab_limit": False, "minloglevel": 2, **settings},
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return processor.id_to_piece(list(range(len(processor))))


def marian(folder, kind):
    source = pieces_of(slice(1), folder / "source.spm")[3:]
    target = pieces_of(slice(1, 2), folder / "target.spm")[3:]
    tags = [*(f">>{tag}<<" for tag in TAGS.split()), ">>"] if kind == "marian-big" else []
    order = [
        "</s>",
        "<unk>",
        *dict.fromkeys(source + ([f"▁{t}▁" for t in target] if kind == "marian-apart" else target)),
        *tags,
    ]
    if kind == "marian-big":  # its end and unknown ids lie anywhere
        random.Random(0).shuffle(order)
    rows = {piece: row for row, piece in enumerate([*order, "<pad>"])}
    files = {
        "vocab.json": rows,
        "tokenizer_config.json": {"source_lang": "en", "target_lang": "gmw" if tags else "de"},
    }
    config = {
        **SIZES,
        "model_type": "marian",
        "activation_function": "relu" if tags else "swish",
        "vocab_size": len(rows),
        "pad_token_id": len(order),
        "decoder_start_token_id": len(order),
        "eos_token_id": rows["</s>"],
        "forced_eos_token_id": None,
    }
    if kind == "marian-apart":
        order = ["</s>", "<unk>", *target]
        order += [f"▁filler{i}" for i in range(len(rows) - 1 - len(order))] + ["<pad>", "▁more"]
        files["target_vocab.json"] = {piece: row for row, piece in enumerate(order)}
        files["tokenizer_config.json"]["separate_vocabs"] = True
        config |= {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": len(order)}
    return {**files, "config.json": config}


def t5(folder, kind):
    pieces = pieces_of(slice(2), folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tasks = {
        "translation_en_to_de": {"prefix": "dog. "},
        "translation_en_to_fr": {"prefix": "cat. "},
    }
    config = {
        "model_type": kind,
        "vocab_size": len(pieces) + 104,
        "d_model": 16,
        "d_kv": 6,
        "num_heads": 3,
        "d_ff": 24,
        "num_layers": 2,
        "decoder_start_token_id": 0,
        "relative_attention_num_buckets": 8,
        "relative_attention_max_distance": 10,
        "task_specific_params": tasks,
    }
    gated = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    return {"config.json": config | (gated if kind == "mt5" else {})}


def m2m(folder, kind):
    pieces = pieces_of(
        slice(2), folder / "sentencepiece.bpe.model", model_type="bpe", vocab_size=90
    )
    config = {**SIZES, "model_type": "m2m_100", "activation_function": "relu", "vocab_size": 320}
    tags = (
        ["eng_Latn", "deu_Latn", "fra_Latn", "kor_Hang", "por_Latn"]
        if kind == "nllb"
        else ["__de__", "__en__", "__fr__"]
    )
    files = {"config.json": config, "special_tokens_map.json": {"additional_special_tokens": tags}}
    if kind == "m2m":
        order = ["<s>", "<pad>", "</s>", "<unk>", *reversed(pieces[3:])]
        files["vocab.json"] = {piece: row for row, piece in enumerate(order)}
    return files


def without_weights(folder, kind):
    folder.mkdir(parents=True, exist_ok=True)
    family = marian if kind.startswith("marian") else t5 if "t5" in kind else m2m
    files = family(folder, kind)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    licence = "cc-by-nc-4.0" if kind == "nllb" else "apache-2.0"
    (folder / "README.md").write_text(f"---\nlanguage: en\nlicense: {licence}\n---\nA toy.\n")
    return files["config.json"]


def made(folder, kind):
    """With weights that NumPy draws. The slow tests have transformers make them."""
    config = without_weights(folder, kind)
    shapes = t5_shapes(config) if "t5" in kind else fairseq_shapes(config)
    rng = np.random.default_rng(0)
    arrays = {
        name: (rng.normal(0, 0.2, shape) + name.endswith("norm.weight")).astype("float32")
        for name, shape in shapes.items()
    }
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    return folder


def fairseq_shapes(config):
    rows = config.get("decoder_vocab_size", config["vocab_size"])
    shapes, layers = {"model.shared.weight": (rows, 16)}, {}
    if "decoder_vocab_size" in config:
        shapes = {
            f"model.{stack}.embed_tokens.weight": (rows, 16) for stack in ("encoder", "decoder")
        }
    for stack, attentions in ("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"]):
        layers[f"model.{stack}.layer_norm"] = (16,)
        block = {"fc1": (24, 16), "fc2": (16, 24), "final_layer_norm": (16,)}
        for name in attentions:
            block |= {f"{name}.{part}_proj": (16, 16) for part in ("q", "k", "v", "out")}
            block[f"{name}_layer_norm"] = (16,)
        for i in range(config[f"{stack}_layers"]):
            layers |= {f"model.{stack}.layers.{i}.{name}": shape for name, shape in block.items()}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return shapes | {"final_logits_bias": (1, rows)}


def t5_shapes(config):
    gated = "feed_forward_proj" in config
    shapes = dict.fromkeys(["shared", "lm_head"][: 1 + gated], (config["vocab_size"], 16))
    attention = {**dict.fromkeys("qkv", (18, 16)), "o": (16, 18)}
    network = {**dict.fromkeys(["wi_0", "wi_1"] if gated else ["wi"], (24, 16)), "wo": (16, 24)}
    for stack, names in (
        ("encoder", ["SelfAttention"]),
        ("decoder", ["SelfAttention", "EncDecAttention"]),
    ):
        shapes[f"{stack}.final_layer_norm"] = (16,)
        shapes[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"] = 8, 3
        for i in range(2):
            for place, name in enumerate([*names, "DenseReluDense"]):
                path, parts = (
                    f"{stack}.block.{i}.layer.{place}",
                    attention if name in names else network,
                )
                shapes |= {f"{path}.{name}.{part}": shape for part, shape in parts.items()}
                shapes[f"{path}.layer_norm"] = (16,)
    return {f"{name}.weight": shape for name, shape in shapes.items()}
