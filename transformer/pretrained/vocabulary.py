"""A model's pieces, renumbered once, into SentencePiece models whose own ids are ours.

So one kind of tokenizer serves every family, and an export needs only SentencePiece.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from sentencepiece import sentencepiece_model_pb2

from transformer.errors import InputError
from transformer.text.tokenizer import Tokenizer

Piece = sentencepiece_model_pb2.ModelProto.SentencePiece  # type: ignore[attr-defined]
NO_ROW = -1
_SPECIAL = {
    "<pad>": Piece.CONTROL,
    "<unk>": Piece.UNKNOWN,
    "<s>": Piece.CONTROL,
    "</s>": Piece.CONTROL,
}


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    rows: np.ndarray  # for each of our ids, its row in the model's own table

    def tag(self, piece: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.ids([piece]))


def parse(model: bytes) -> Any:
    try:
        proto = sentencepiece_model_pb2.ModelProto.FromString(model)  # type: ignore[attr-defined]
    except DecodeError:
        proto = None
    if not proto or not proto.pieces:
        raise InputError("Its SentencePiece model is damaged. Fetch it again.")
    return proto


def renumbered(
    models: Sequence[bytes], rows: Mapping[str, int], start: int, tags: Collection[str] = ()
) -> list[Vocabulary]:
    """Return a vocabulary for each of the models that share one embedding table.

    `rows` gives each piece's place in that table.

    The row `start` becomes that of an id of its own, apart from padding and the end. Rows of no
    piece are left out, and `tags` become ids that no text can spell.
    """
    protos = [parse(model) for model in models]
    order = {"<pad>": NO_ROW, "<unk>": rows["<unk>"], "<s>": start, "</s>": rows["</s>"]}
    order |= {
        piece: rows[piece]
        for piece in sorted(rows, key=rows.__getitem__)
        if piece and piece not in order
    }
    for proto in protos:
        if proto.trainer_spec.model_type == proto.trainer_spec.BPE:  # its merges pass through them
            steps = (p.piece for p in proto.pieces if len(p.piece) > 1 and p.piece not in order)
            order |= dict.fromkeys(steps, NO_ROW)
    table = np.array(list(order.values()))
    return [Vocabulary(_rewritten(proto, order, set(tags)), table) for proto in protos]


def _rewritten(proto: Any, order: Mapping[str, int], tags: set[str]) -> Tokenizer:
    own = {piece.piece: (piece.type, piece.score) for piece in proto.pieces}
    last_choice = min(score for _, score in own.values()) - 10  # what an unknown character scores
    del proto.pieces[:]
    for piece, row in order.items():
        # A piece that only the table has is of the other language: decoded, but never encoded.
        # A single character is encoded too, as in transformers, because it would else be unknown.
        lacking = (Piece.NORMAL, last_choice) if len(piece) == 1 else (Piece.UNUSED, -1e9)
        kind, score = own.get(piece, lacking)
        kind = Piece.CONTROL if piece in tags else Piece.UNUSED if row == NO_ROW else kind
        proto.pieces.add(piece=piece, score=score, type=_SPECIAL.get(piece, kind))
    spec = proto.trainer_spec
    spec.pad_id, spec.unk_id, spec.bos_id, spec.eos_id = range(4)
    spec.pad_piece, spec.unk_piece, spec.bos_piece, spec.eos_piece = _SPECIAL
    spec.vocab_size, spec.unk_surface = len(order), ""
    for field in "input", "model_prefix":  # paths on its makers' machines
        spec.ClearField(field)
    if hasattr(proto, "self_test_data"):  # it holds the old ids; newer releases lack the field
        proto.ClearField("self_test_data")
    proto.DiscardUnknownFields()
    return Tokenizer(proto.SerializeToString())
