"""M2M-100 and NLLB: one network, with two ways of numbering its pieces and languages."""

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
from transformer.storage.record import Directions, Sides, Tags
from transformer.text.languages import Language

_LANGUAGE = re.compile(r"__[a-z]{2,3}__|[a-z]{3}_[A-Z][a-z]{3}")


def describe(repository: Folder, config: dict[str, Any]) -> Blueprint:
    config = {"activation_function": "relu", "scale_embedding": True, **config}
    model = repository.read("sentencepiece.bpe.model")
    rows = repository.json("vocab.json", optional=True)
    family = "M2M-100" if rows else "NLLB"
    if not rows:  # fairseq's padding has pushed every piece on by one
        rows = {piece.piece: i + 1 for i, piece in enumerate(parse(model).pieces)}
        rows |= {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3}
    languages = _languages(repository, first=len(rows))
    (vocabulary,) = renumbered(
        [model], rows | languages, config.get("decoder_start_token_id", 2), languages
    )
    tags: dict[str, tuple[int, ...]] = {}
    for piece in languages:
        code = piece.strip("_")
        tags.setdefault(Language(code).tag or code, vocabulary.tag(piece))
    shape = fairseq_architecture(
        config, (len(vocabulary.rows), None), "pre", positions="halves_from_2"
    )
    directions = Directions(
        {code: Tags(source=tag) for code, tag in tags.items()},
        {code: Tags(target=tag) for code, tag in tags.items()},
    )
    return Blueprint(
        family,
        shape,
        Sides(vocabulary, vocabulary),
        (directions,),
        fairseq_layers(shape),
        Sides(FAIRSEQ_TABLE, FAIRSEQ_TABLE),
        output_table=None if config.get("tie_word_embeddings", True) else "lm_head.weight",
    )


def _languages(repository: Folder, first: int) -> dict[str, int]:
    """Return each tag's row as a file states it, or else counted from `first`."""

    def tags(rows: dict[Any, Any]) -> dict[str, int]:
        return {tag: int(row) for tag, row in rows.items() if _LANGUAGE.fullmatch(tag)}

    def read(file: str) -> dict[str, Any]:
        return repository.json(file, optional=True)

    settings = read("tokenizer_config.json")
    added = settings.get("added_tokens_decoder", {})
    stated = (
        tags({token["content"]: row for row, token in added.items()})
        or tags(read("added_tokens.json"))
        or tags({t["content"]: t["id"] for t in read("tokenizer.json").get("added_tokens", [])})
    )
    listed = (
        settings.get("additional_special_tokens")
        or settings.get("extra_special_tokens")
        or read("special_tokens_map.json").get("additional_special_tokens", [])
    )
    names = [token["content"] if isinstance(token, dict) else token for token in listed]
    if found := stated or tags({name: first + i for i, name in enumerate(names)}):
        return found
    raise InputError("Its tokenizer_config.json and special_tokens_map.json list no languages.")
