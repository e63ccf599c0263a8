"""New pieces for the characters that a model lacks, so that it can learn to read and write them."""

import dataclasses
import unicodedata
from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from transformer.config.architecture import Architecture
from transformer.pretrained.vocabulary import Piece, parse
from transformer.storage.record import Sides
from transformer.storage.stored_model import StoredModel
from transformer.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Grown:
    architecture: Architecture | None
    tokenizers: Sides[Tokenizer]
    weights: Mapping[str, np.ndarray]
    added: tuple[str, ...] = ()


def grow(stored: StoredModel, characters: Sides[set[str]]) -> Grown:
    shape, old = stored.record.architecture, stored.tokenizers.both()
    if shape is None:  # nothing tells which weights of a user's model go by id
        return Grown(shape, stored.tokenizers, stored.weights)
    lacking = list(map(Tokenizer.unknown, old, characters.both()))
    if not any(lacking):
        return Grown(shape, stored.tokenizers, stored.weights)
    if shape.target_vocab_size is None:  # one table, so the sides' ids must stay the same
        lacking = [lacking[0] | lacking[1]] * 2
    source, target = map(with_pieces, old, lacking)

    weights = ChainMap[str, np.ndarray]({}, stored.weights)  # type: ignore[arg-type]
    sides = (old[0], source), (old[1], target), (old[1], target)
    for name, (before, after) in dict(zip(shape.tables, sides, strict=True)).items():
        table = weights[f"{name}.table"]
        new = after.pieces(range(len(before), len(after)))
        weights[f"{name}.table"] = np.vstack([table, _first_rows(new, table, before)])
    if shape.style.output_bias:
        bias = weights["logits.bias"]
        more = np.full(len(target) - len(bias), np.median(bias), bias.dtype)
        weights["logits.bias"] = np.concatenate([bias, more])
    shape = dataclasses.replace(
        shape,
        source_vocab_size=len(source),
        target_vocab_size=shape.target_vocab_size and len(target),
    )
    return Grown(shape, Sides(source, target), weights, tuple(sorted(lacking[0] | lacking[1])))


def with_pieces(tokenizer: Tokenizer, characters: Collection[str]) -> Tokenizer:
    proto = parse(tokenizer.model)
    least = min(piece.score for piece in proto.pieces if piece.type == Piece.NORMAL)
    for character in sorted(characters):
        (known,) = tokenizer.ids([character])  # as a piece of the other side, it has its row
        is_new = known == tokenizer.special.unknown
        piece = proto.pieces.add(piece=character) if is_new else proto.pieces[known]
        if is_new or piece.type == Piece.UNUSED:
            piece.type, piece.score = Piece.NORMAL, least
    return Tokenizer(proto.SerializeToString(), tokenizer.special)


def _first_rows(characters: Sequence[str], table: np.ndarray, tokenizer: Tokenizer) -> np.ndarray:
    """Return initial rows for new pieces, near that of the unknown piece, which they replace.

    Each leans in a direction of its own, and towards its relatives, as Ä does to ä and A. Most of
    what all relatives share is left out, or Ä would take the place of ö. The rest puts letters
    before new symbols where a letter is due.
    """
    unknown, usual = tokenizer.special.unknown, table[:: max(len(table) // 2000, 1)]
    spread, middle = usual.std(0), usual.mean(0)
    leans, kin = np.zeros((len(characters), table.shape[1])), {}
    for i, character in enumerate(characters):
        leans[i] = np.random.RandomState(ord(character)).standard_normal(len(spread)) * spread
        bare = unicodedata.normalize("NFKD", character)[0]
        if relatives := set(tokenizer.ids([character.swapcase(), bare])) - {unknown}:
            kin[i] = table[sorted(relatives)].mean(0) - middle
    common = sum(kin.values()) / max(len(kin), 1)
    for i, row in kin.items():
        leans[i] = leans[i] / 2 + row - 0.6 * common
    return (table[unknown] + leans / 2).astype(table.dtype)
