"""Text to ids and back, by a SentencePiece model whose ids are the network's own."""

import functools
import io
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sentencepiece

from transformer import machine
from transformer.text.ids import PAD, USUAL, SpecialIds
from transformer.text.normalizing import split_tag

_FIXED_PIECES = 4 + 256  # the special ids, and the bytes that spell any character
# SentencePiece writes a space as U+2581, so a real U+2581 travels as a Unicode noncharacter.
_SPACE_MARK, _STAND_IN = "\u2581", "\ufdd0"
BREAKS, INDENT = "\n\r\t", "  "
_PLAINER = {
    **dict.fromkeys("’‘‚‹›", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("–—", "-"),
}


def as_spelled(text: str) -> str:
    """Return the text as SentencePiece is given it."""
    return text.replace(_SPACE_MARK, _STAND_IN)


def typed_tags(texts: Iterable[str]) -> list[str]:
    return sorted({split_tag(text)[0].strip() for text in texts} - {""})


class Tokenizer:
    def __init__(self, model: bytes, special: SpecialIds = USUAL) -> None:
        self.model, self.special = model, special
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    @classmethod
    def train(
        cls,
        sentences: Sequence[str],
        vocab_size: int,
        kind: str = "bpe",
        tags: Collection[str] = (),
    ) -> "Tokenizer":
        """Learn at most `vocab_size` pieces, and more only where that holds too few letters.

        `tags` become ids that no text can spell. A tag that is typed into the text is one piece,
        and so is a line break or a tab.
        """
        sentences = list(map(as_spelled, sentences))
        text = "".join(sentences)
        letters = set(text)
        whole = [*typed_tags(sentences), *filter(letters.__contains__, BREAKS)]
        symbols: dict[str, Any] = {"control_symbols": list(tags), "user_defined_symbols": whole}
        if any(INDENT in sentence for sentence in sentences):  # so that indentation gets pieces
            symbols["allow_whitespace_only_pieces"] = True
        fixed = _FIXED_PIECES + len(tags) + len(whole)
        # Letters get up to three quarters of the room; the rarest beyond that are spelled in bytes.
        room = max((vocab_size - fixed) * 3 // 4, 64)
        by_frequency = Counter(text).most_common() if len(letters) > room else []
        rare = {ord(letter): " " for letter, _ in by_frequency[room:]}
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(s.translate(rare) for s in sentences) if rare else iter(sentences),
            model_writer=model,
            model_type=kind,
            vocab_size=max(vocab_size, fixed + min(len(letters), room) + 2),
            hard_vocab_limit=False,
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=2**20,
            pad_id=PAD,
            unk_id=USUAL.unknown,
            bos_id=USUAL.start,
            eos_id=USUAL.end,
            num_threads=1,  # the count is written into the model, which should not vary by machine
            minloglevel=2,
            **{name: pieces for name, pieces in symbols.items() if pieces},
        )
        return cls(model.getvalue())

    def encode(self, texts: Iterable[str]) -> list[list[int]]:
        """Return each text's ids, without start or end."""
        batch = [text if text.isascii() else text.translate(self._respelling) for text in texts]
        threads = machine.cores() if len(batch) > 256 else 1
        return self._processor.encode(batch, num_threads=threads) if batch else []

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of `ids`, in which padding, start and end leave no trace."""
        numbers = [int(i) for i in ids]
        text = self._processor.decode(numbers)
        if _SPACE_MARK in text:  # a word tokenizer spells a rare word in bytes, with its space
            first = next(i for i in numbers if not self._processor.is_control(i))
            text = text.removeprefix(_SPACE_MARK) if self._processor.is_byte(first) else text
            text = text.replace(_SPACE_MARK, " ")
        return text.replace(_STAND_IN, _SPACE_MARK)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._processor.id_to_piece(int(i)) for i in ids]

    def ids(self, pieces: Iterable[str]) -> list[int]:
        return [self._processor.piece_to_id(piece) for piece in pieces]

    def has_piece(self, piece: str) -> bool:
        (number,) = self.ids([piece])
        return number != self.special.unknown and not self._processor.is_unused(number)

    def lacks_tag(self, text: str) -> str | None:
        """Return the tag typed before `text`, if this knows other tags but not that one."""
        tag = split_tag(text)[0].strip()
        return tag if tag and not self.has_piece(tag) and self._has_tags else None

    def unknown(self, characters: Iterable[str]) -> set[str]:
        """Return the characters that `encode` has no piece for, as it would look them up."""
        letters = {letter for c in characters for letter in self._processor.normalize(c)}
        return {c for c in letters if self.special.unknown in self._processor.encode(c)}

    def without_a_piece(self, characters: Iterable[str]) -> set[str]:
        """Return the characters that are unknown, or that are spelled in bytes."""
        letters = {letter for c in characters for letter in self._processor.normalize(c)}
        return {letter for letter in letters if not self.has_piece(letter)}

    def rewritten(self, characters: Iterable[str]) -> set[str]:
        """Return the characters that become others before they are looked up, as ² becomes 2."""
        spelled = {as_spelled(c) for c in characters if len(c) == 1} - {" "}
        return {c for c in spelled if self._processor.normalize(c).lstrip(_SPACE_MARK) != c}

    @property
    def banned(self) -> list[int]:
        """The ids that no output holds: those that are no text, and line breaks it never saw."""
        control = self._processor.is_control(list(range(len(self))))
        marks = [i for i, is_mark in enumerate(control) if is_mark and i != self.special.end]
        breaks = self.ids(f"<0x{ord(c):02X}>" for c in "\n\r" if not self.has_piece(c))
        return sorted({PAD, self.special.unknown, *marks, *breaks})

    @functools.cached_property
    def spells_out(self) -> bool:
        """Whether it goes letter by letter, apart from a few symbols."""
        from sentencepiece import sentencepiece_model_pb2

        spec = sentencepiece_model_pb2.ModelProto.FromString(self.model).trainer_spec  # type: ignore[attr-defined]
        return spec.model_type == spec.CHAR

    @functools.cached_property
    def _has_tags(self) -> bool:
        return any(split_tag(f"{piece} x")[0] for piece in self.pieces(range(len(self))))

    @functools.cached_property
    def _respelling(self) -> dict[int, str]:
        """Quotes and dashes that the model lacks are straightened, as in its training data."""
        plainer = {mark: plain for mark, plain in _PLAINER.items() if self.unknown(mark)}
        return str.maketrans({**plainer, _SPACE_MARK: _STAND_IN})
