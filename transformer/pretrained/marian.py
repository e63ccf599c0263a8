"""Marian: the OPUS-MT models, classic and tc-big, of one direction or of many."""

import re
from typing import Any

from transformer.errors import InputError
from transformer.pretrained.blueprint import (
    FAIRSEQ_TABLE,
    Blueprint,
    fairseq_architecture,
    fairseq_layers,
)
from transformer.pretrained.repository import Folder
from transformer.pretrained.vocabulary import parse, renumbered
from transformer.storage.record import ANY_LANGUAGE, Directions, Sides, Tags
from transformer.text.languages import Language

_TAG = re.compile(r">>([\w-]+)<<")
_SERBO_CROATIAN = "sh", "hbs"  # a group here, though the standard takes it for Serbian
MOST_MISSING = 0.2  # of the source's pieces; healthy models lack at most 0.5%


def describe(repository: Folder, config: dict[str, Any]) -> Blueprint:
    config = {"activation_function": "gelu", "scale_embedding": False, **config}
    settings = repository.json("tokenizer_config.json", optional=True)
    models = [repository.read(f"{side}.spm") for side in ("source", "target")]
    rows, start = repository.json("vocab.json"), config["decoder_start_token_id"]
    _check_source_vocabulary(models[0], rows)
    tags = [piece for piece in rows if _TAG.fullmatch(piece)]
    if settings.get("separate_vocabs"):
        (source,) = renumbered(models[:1], rows, rows["</s>"], tags)
        (target,) = renumbered(models[1:], repository.json("target_vocab.json"), start)
    else:
        source, target = renumbered(models, rows, start, tags)

    shared = config.get("share_encoder_decoder_embeddings", True)
    one_table = shared and not settings.get("separate_vocabs")
    sizes = len(source.rows), None if one_table else len(target.rows)
    shape = fairseq_architecture(config, sizes, "post", positions="halves")

    # A group of languages, such as "ROMANCE" or "mul", does not list its members.
    named = re.search(r"opus-(?:mt|tatoeba)-.*?(\w+)-(\w+)$", repository.name)
    codes = (
        settings.get(f"{side}_lang") or (named[i] if named else "")
        for i, side in enumerate(("source", "target"), 1)
    )
    source_lang, target_lang = (
        ANY_LANGUAGE if code in _SERBO_CROATIAN else Language(code).tag or ANY_LANGUAGE
        for code in codes
    )
    targets = {language: Tags(source.tag(piece)) for language, piece in _by_language(tags).items()}
    return Blueprint(
        "Marian",
        shape,
        Sides(source, target),
        (Directions({source_lang: Tags()}, targets or {target_lang: Tags()}),),
        fairseq_layers(shape),
        Sides(FAIRSEQ_TABLE, FAIRSEQ_TABLE)
        if shared
        else Sides(FAIRSEQ_TABLE[1:2], FAIRSEQ_TABLE[2:]),
        output_table=None if config.get("tie_word_embeddings", True) else "lm_head.weight",
        output_bias="final_logits_bias",
    )


def _by_language(tags: list[str]) -> dict[str, str]:
    """Return the tag for each language. >>cmn<< is rare and mixes scripts, so >>cmn_Hans<< wins."""
    languages = {Language(piece[2:-2]): piece for piece in sorted(tags, key=len)}
    stated = {
        one.written_form[:2] for one in languages if re.search("_[A-Z][a-z]{3}", one.spelling)
    }
    found: dict[str, str] = {}
    for language, piece in languages.items():
        if "_" in piece or language.written_form[:2] not in stated:
            found.setdefault(language.tag or language.spelling, piece)
    return found


def _check_source_vocabulary(model: bytes, rows: dict[str, int]) -> None:
    pieces = [piece.piece for piece in parse(model).pieces]
    missing = sum(piece not in rows for piece in pieces) / len(pieces)
    if missing > MOST_MISSING:
        raise InputError(
            f"Its vocab.json lacks {missing:.0%} of the pieces of source.spm, so it could not read "
            "its own source language. This upload is broken: choose another model."
        )
