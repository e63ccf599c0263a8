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
from transformer.text.tokenizer import BREAKS, INDENT, Tokenizer, as_spelled

_INDENTS = ["\u2581" * spaces for spaces in (2, 3, 4)]


@dataclass(frozen=True)
class Grown:
    architecture: Architecture | None
    tokenizers: Sides[Tokenizer]
    weights: Mapping[str, np.ndarray]
    added: tuple[str, ...] = ()


def grow(stored: StoredModel, characters: Sides[set[str]], verbatim: bool) -> Grown:
    """Return the model with pieces for the characters. The targets' are never rewritten."""
    shape, old = stored.record.architecture, stored.tokenizers.both()
    if shape is None:  # nothing tells which weights of a user's model go by id
        return Grown(shape, stored.tokenizers, stored.weights)
    kept = characters.source if verbatim else set()
    if shape.target_vocab_size is None:  # one table, so the sides' ids must stay the same
        source, target = with_characters(old, characters.both(), kept | characters.target, verbatim)
    else:
        (source,) = with_characters(old[:1], [characters.source], kept, verbatim)
        (target,) = with_characters(old[1:], [characters.target], characters.target, verbatim)
    if (source.model, target.model) == (old[0].model, old[1].model):
        return Grown(shape, stored.tokenizers, stored.weights)

    added = set()
    weights = ChainMap[str, np.ndarray]({}, stored.weights)  # type: ignore[arg-type]
    sides = (old[0], source), (old[1], target), (old[1], target)
    for name, (before, after) in dict(zip(shape.tables, sides, strict=True)).items():
        table = weights[f"{name}.table"]
        new = after.pieces(range(len(before), len(after)))
        added.update(new)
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
    return Grown(shape, Sides(source, target), weights, tuple(sorted(added)))


def with_characters(
    tokenizers: Sequence[Tokenizer],
    characters: Sequence[Collection[str]],
    kept: Collection[str],
    verbatim: bool,
) -> list[Tokenizer]:
    """Return tokenizers that share their ids, each with pieces for all of its `characters`.

    Those that are to be `kept` are no longer rewritten, as ² is to 2. For `verbatim` text nothing
    is, and runs of spaces stay too.
    """
    whole = {character for character in BREAKS if character in kept}
    lacking = set()
    if not tokenizers[-1].spells_out:  # ours rewrites only Hangul, which it puts together again
        tokenizers = [_without_rewriting(one) if verbatim else one for one in tokenizers]
        whole |= tokenizers[-1].rewritten(kept)
        lacking |= set(_INDENTS if INDENT in kept else ())
    for tokenizer, own in zip(tokenizers, characters, strict=True):
        lacking |= tokenizer.unknown(set(map(as_spelled, own)) - whole)
    return [_with_pieces(one, lacking - {"\0"}, whole - {"\0"}) for one in tokenizers]


def _without_rewriting(tokenizer: Tokenizer) -> Tokenizer:
    proto = parse(tokenizer.model)
    spec = proto.normalizer_spec
    spec.name, spec.precompiled_charsmap, spec.remove_extra_whitespaces = "identity", b"", False
    return Tokenizer(proto.SerializeToString(), tokenizer.special)


def _with_pieces(tokenizer: Tokenizer, lacking: set[str], whole: set[str]) -> Tokenizer:
    """Add pieces. SentencePiece never rewrites those that are "user-defined", as `whole` become."""
    if not lacking and not whole:
        return tokenizer
    proto = parse(tokenizer.model)
    least = min(piece.score for piece in proto.pieces if piece.type == Piece.NORMAL)
    space_score = proto.pieces[tokenizer.ids([_INDENTS[0][0]])[0]].score
    for text in sorted(lacking | whole):
        (known,) = tokenizer.ids([text])  # as a piece of the other side, it has its row
        is_new = known == tokenizer.special.unknown
        piece = proto.pieces.add(piece=text) if is_new else proto.pieces[known]
        if text in whole:
            piece.type = Piece.USER_DEFINED
        elif is_new or piece.type == Piece.UNUSED:
            piece.type, piece.score = Piece.NORMAL, space_score if text in _INDENTS else least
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
        random = np.random.RandomState(sum(map(ord, character)))
        leans[i] = random.standard_normal(len(spread)) * spread
        bare = unicodedata.normalize("NFKD", character)[0]
        if relatives := set(tokenizer.ids([character.swapcase(), bare])) - {unknown}:
            kin[i] = table[sorted(relatives)].mean(0) - middle
    common = sum(kin.values()) / max(len(kin), 1)
    for i, row in kin.items():
        leans[i] = leans[i] / 2 + row - 0.6 * common
    return (table[unknown] + leans / 2).astype(table.dtype)
