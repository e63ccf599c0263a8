"""A model back in the hub's layout, for transformers: the importers' tables, read in reverse."""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from transformer.config.architecture import SHAPE, Architecture
from transformer.pretrained import blueprint, t5
from transformer.pretrained.importing import BANNED
from transformer.pretrained.vocabulary import Piece, parse
from transformer.storage.stored_model import StoredModel


def write_transformers(stored: StoredModel, folder: Path) -> None:
    assert stored.record.origin
    family, shape, weights = stored.record.origin.family, stored.architecture, stored.weights
    source, target = stored.tokenizers.both()
    # Our ids stay, but M2M-100 counts its positions from that of padding, which must be 1.
    order = np.arange(len(target))
    order[:2] = (0, 1) if family in ("T5", "Marian") else (1, 0)
    ids = {"pad_token_id": int(order[0]), "eos_token_id": target.special.end}
    ids |= {"decoder_start_token_id": target.special.start, "bos_token_id": target.special.start}

    config = _t5_config(shape) if family == "T5" else _fairseq_config(stored, family)
    layers = t5.layers(shape) if family == "T5" else blueprint.fairseq_layers(shape)
    arrays = {}
    for name, (hub_name, sizes) in blueprint.weights_of(layers, shape).items():
        array = np.zeros(sizes, np.float32) if name.endswith(".key.bias") else weights[name]
        arrays[hub_name] = np.ascontiguousarray(array.T if name.endswith(".kernel") else array)
    shared, *of_sides, of_logits = t5.TABLE if family == "T5" else blueprint.FAIRSEQ_TABLE
    tables = [weights[f"{name}.table"] for name in shape.tables]
    if shape.target_vocab_size:
        arrays |= dict(zip(of_sides, tables, strict=False))
    else:
        arrays[shared] = tables[0][order]
    if not config["tie_word_embeddings"]:
        arrays[of_logits] = tables[2][order]
    if family == "Marian":
        arrays["final_logits_bias"] = weights["logits.bias"][None]
    safetensors.numpy.save_file(arrays, folder / "model.safetensors", {"format": "pt"})

    banned = {*target.banned, *np.flatnonzero(weights["logits.bias"] <= BANNED / 2).tolist()}
    search = {"max_length": stored.target_limit + 1, "num_beams": 4, "forced_eos_token_id": None}
    search |= {"forced_bos_token_id": tag for tag in stored.tags.target}  # noqa: B035
    never = sorted(int(order[i]) for i in banned - {*stored.tags.target})
    files: dict[str, Any] = {
        "config.json": {**config, **ids, "vocab_size": len(source), "forced_eos_token_id": None},
        "generation_config.json": {**ids, **search, "suppress_tokens": never},
    }
    settings = {f"{name}_token": f"<{name}>" for name in ("pad", "unk")} | {"eos_token": "</s>"}
    files["vocab.json"] = {piece: i for i, piece in enumerate(target.pieces(order))}
    if family == "Marian":  # whose tokenizer is SentencePiece itself, one for each side
        models = {"source.spm": source.model, "target.spm": target.model}
        if shape.target_vocab_size:
            files["target_vocab.json"] = files["vocab.json"]
            files["vocab.json"] = {p: i for i, p in enumerate(source.pieces(range(len(source))))}
        own = {
            "tokenizer_class": "MarianTokenizer",
            "separate_vocabs": "target_vocab.json" in files,
        }
        own |= {"source_lang": stored.record.source_lang, "target_lang": stored.record.target_lang}
    else:
        models = {"spiece.model" if family == "T5" else "sentencepiece.bpe.model": source.model}
        tags = [] if family == "T5" else source.pieces(stored.tags.source)
        files["tokenizer.json"] = _tokenizer_json(source.model, files["vocab.json"], tags)
        own = {"tokenizer_class": "PreTrainedTokenizerFast"}
    inputs = {"model_input_names": ["input_ids", "attention_mask"]}
    files["tokenizer_config.json"] = (
        settings | own | inputs | {"clean_up_tokenization_spaces": False}
    )
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1))
    for name, model in models.items():
        (folder / name).write_bytes(model)


def _t5_config(shape: Architecture) -> dict[str, Any]:
    style = shape.style
    network = "gelu" if style.gated and style.activation == "gelu_tanh" else _activation(shape)
    return {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        **{name: getattr(shape, name) for name in SHAPE if name != "norm"},
        **{key: getattr(style, name) for name, (key, _) in t5.STYLE_KEYS.items()},
        "feed_forward_proj": f"gated-{network}" if style.gated else network,
        "tie_word_embeddings": style.tied_output and style.output_scale != 1,  # which also scales
    }


def _fairseq_config(stored: StoredModel, family: str) -> dict[str, Any]:
    shape, is_marian = stored.architecture, family == "Marian"
    sizes = {key: getattr(shape, name) for name, key in blueprint.FAIRSEQ_SIZES.items()}
    return {
        "model_type": "marian" if is_marian else "m2m_100",
        "architectures": ["MarianMTModel" if is_marian else "M2M100ForConditionalGeneration"],
        **sizes,
        "decoder_attention_heads": shape.num_heads,
        "decoder_ffn_dim": shape.d_ff,
        "decoder_vocab_size": shape.vocab_sizes[1],
        "share_encoder_decoder_embeddings": shape.target_vocab_size is None,
        "activation_function": _activation(shape),
        "scale_embedding": shape.style.embedding_scale is None,
        "max_position_embeddings": stored.position_limit + 2,
        "tie_word_embeddings": shape.style.tied_output,
    }


def _activation(shape: Architecture) -> str:
    return next(k for k, ours in blueprint.ACTIVATIONS.items() if ours == shape.style.activation)


def _tokenizer_json(model: bytes, ids: dict[str, int], tags: list[str]) -> dict[str, Any]:
    """Describe a SentencePiece model for the tokenizers library, which browsers run too."""
    proto = parse(model)
    pieces, rules = {piece.piece: piece for piece in proto.pieces}, proto.normalizer_spec
    common = {"byte_fallback": proto.trainer_spec.byte_fallback}
    if proto.trainer_spec.model_type == proto.trainer_spec.BPE:
        by_score = sorted(pieces, key=lambda text: -pieces[text].score)
        halves = ((text[:i], text[i:]) for text in by_score for i in range(1, len(text)))
        merges = [pair for pair in halves if pair[0] in pieces and pair[1] in pieces]
        cutting = {
            "type": "BPE",
            "vocab": ids,
            "merges": merges,
            "unk_token": "<unk>",
            "fuse_unk": True,
        }
    else:
        scores = [(text, pieces[text].score) for text in ids]
        cutting = {"type": "Unigram", "vocab": scores, "unk_id": ids["<unk>"]}

    def replacing(pattern: str, content: str) -> dict[str, Any]:
        return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}

    steps, spaces = [{"type": "Prepend", "prepend": "▁"}, replacing(" ", "▁")], None
    whole = {Piece.CONTROL, Piece.UNKNOWN}
    if rules.precompiled_charsmap:  # it must pass over the pieces that the tuning kept whole
        charsmap = base64.b64encode(rules.precompiled_charsmap).decode()
        steps = [{"type": "Precompiled", "precompiled_charsmap": charsmap}, replacing(" +", " ")]
        spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
        whole.add(Piece.USER_DEFINED)
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [
        {"id": i, "content": text, "special": pieces[text].type != Piece.USER_DEFINED, **plain}
        for text, i in ids.items()
        if pieces[text].type in whole
    ]
    frame = [{"SpecialToken": {"id": text, "type_id": 0}} for text in (*tags, "</s>")]
    frame.insert(-1, {"Sequence": {"id": "A", "type_id": 0}})
    marks = {text: {"id": text, "ids": [ids[text]], "tokens": [text]} for text in (*tags, "</s>")}
    joining = [replacing("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    joining.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "version": "1.0",
        "added_tokens": added,
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": spaces,
        "model": cutting | common,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": frame,
            "pair": frame,
            "special_tokens": marks,
        },
        "decoder": {"type": "Sequence", "decoders": joining},
    }
