"""The tokenizers of a run from nothing: learnt from its text, or made from the user's file."""

import contextlib
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

from transformer.config.options import TOKENIZERS, TrainOptions, tokenizer_kinds
from transformer.errors import InputError
from transformer.pipeline.data.corpus import Text
from transformer.reading.request import Pair
from transformer.storage.record import Sides
from transformer.storage.run_folder import digest
from transformer.text import letters
from transformer.text.tokenizer import INDENT, Tokenizer, typed_tags


def check(name: str, options: TrainOptions) -> None:
    if not (kinds := tokenizer_kinds(name)):
        _from_file(name, ())
        if options.vocab_size:
            warnings.warn("--vocab-size has no effect on a tokenizer from a file.", stacklevel=1)
    elif (options.both_directions or options.monolingual) and kinds[0] != kinds[1]:
        flag = "--monolingual" if options.monolingual else "--both-directions"
        raise InputError(f"With {flag} one tokenizer serves both sides. Name one kind.")


def choose(text: Text, is_shared: bool) -> str:
    """Return the kind of tokenizer: letters for a side of short strings, and else BPE."""
    source, target = ("bpe" if kind == "sentences" else "char" for kind in text.kinds.both())
    if source == target:
        return source
    return "bpe" if is_shared else f"{source},{target}"


def make(
    name: str, text: Text, sample: Sequence[Pair], size: int, tags: Collection[str]
) -> Sides[Tokenizer]:
    """Learn or load the tokenizers.

    Sides of one kind share a tokenizer, and so their embeddings, unless their letters differ.
    `tags` are for a model whose sides change places, and so always share.
    """
    if not (kinds := tokenizer_kinds(name)):
        from transformer.pretrained.growing import with_characters

        characters = set().union(*text.characters.both())
        (one,) = with_characters([_from_file(name, tags)], [characters], characters, text.verbatim)
        return Sides(one, one)

    def for_sides(*sides: int) -> Tokenizer:
        kind, texts = kinds[sides[0]], [pair[side] for pair in sample for side in sides]
        if kind != "char":
            return Tokenizer.train(texts, size, kind, tags)
        characters = set("".join(texts)).union(*(text.characters.both()[side] for side in sides))
        symbols, starts_spaced = set(typed_tags(texts)), False
        for side in sides if text.task == "text" else ():
            own = letters.symbols_of([pair[side] for pair in text.judged])
            starts_spaced |= letters.starts_with_symbol(text.judged[0][side], own)
            symbols |= own
        spelling = letters.letter_tokenizer(characters - {INDENT}, symbols, tags, starts_spaced)
        return spelling if len(spelling) <= size else Tokenizer.train(texts, size, kind, tags)

    if kinds[0] != kinds[1] or (kinds[0] == "char" and not tags and not _share_letters(text)):
        return Sides(for_sides(0), for_sides(1))
    one = for_sides(0, 1)
    return Sides(one, one)


def _share_letters(text: Text) -> bool:
    """Return whether the targets are mostly written in letters that the sources have too."""
    source, target = text.characters.both()
    shared = sum(number for character, number in target.items() if character in source)
    has_symbols = [kind == "symbols" for kind in text.kinds.both()]
    return shared > target.total() / 2 and has_symbols[0] == has_symbols[1]


def is_file(name: str | None) -> bool:
    return bool(name and not tokenizer_kinds(name))


def fingerprint(name: str | None) -> str | None:
    """Return a hash of the user's own tokenizer file, if there is one."""
    if name and is_file(name):
        with contextlib.suppress(OSError):  # a resumed run has its own copy
            return digest(Path(name).read_bytes())
    return None


def _from_file(name: str, tags: Collection[str]) -> Tokenizer:
    """Load a tokenizer, and put its ids in our order."""
    from transformer.pretrained import vocabulary

    try:
        model = Path(name).read_bytes()
        pieces = vocabulary.parse(model).pieces
        special = vocabulary.Piece.UNKNOWN, vocabulary.Piece.CONTROL
        names = ["<unk>", "</s>", *tags, *(p.piece for p in pieces if p.type not in special)]
        (own,) = vocabulary.renumbered([model], dict.fromkeys(names, 0), 0, tags)
    except (OSError, InputError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "It is not one"
        raise InputError(
            f"--tokenizer must be {', '.join(TOKENIZERS)} or a SentencePiece .model file, "
            f"not {name}. {cause}."
        ) from None
    return own.tokenizer
