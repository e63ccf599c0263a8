"""The tokenizers of a run from nothing: learnt from its text, or made from the user's file."""

import contextlib
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path

from transformer.config.options import TOKENIZERS, TrainOptions, tokenizer_kinds
from transformer.errors import InputError
from transformer.pipeline.data.task import are_single_words
from transformer.reading.request import Pair
from transformer.storage.record import Sides
from transformer.storage.run_folder import digest
from transformer.text.tokenizer import Tokenizer


def check(name: str, options: TrainOptions) -> None:
    if not (kinds := tokenizer_kinds(name)):
        _from_file(name, (), ())
        if options.vocab_size:
            warnings.warn("--vocab-size has no effect on a tokenizer from a file.", stacklevel=1)
    elif (options.both_directions or options.monolingual) and kinds[0] != kinds[1]:
        flag = "--monolingual" if options.monolingual else "--both-directions"
        raise InputError(f"With {flag} one tokenizer serves both sides. Name one kind.")


def choose(sample: Sequence[Pair], both_directions: bool) -> str:
    """Return the kind of tokenizer: characters for a side of single words, and else BPE."""
    source, target = (
        "char" if are_single_words(side) else "bpe" for side in zip(*sample, strict=True)
    )
    if source == target:
        return source
    return "char" if both_directions else f"{source},{target}"


def make(name: str, sample: Sequence[Pair], size: int, tags: Collection[str]) -> Sides[Tokenizer]:
    """Learn or load the tokenizers.

    Sides of one kind share a tokenizer, and so their embeddings.
    """
    kinds, texts = tokenizer_kinds(name), [side for pair in sample for side in pair]
    if len(set(kinds)) == 2:
        return Sides(*(Tokenizer.train(texts[i::2], size, kinds[i]) for i in (0, 1)))
    one = Tokenizer.train(texts, size, kinds[0], tags) if kinds else _from_file(name, texts, tags)
    return Sides(one, one)


def is_file(name: str | None) -> bool:
    return bool(name and not tokenizer_kinds(name))


def fingerprint(name: str | None) -> str | None:
    """Return a hash of the user's own tokenizer file, if there is one."""
    if name and is_file(name):
        with contextlib.suppress(OSError):  # a resumed run has its own copy
            return digest(Path(name).read_bytes())
    return None


def _from_file(name: str, texts: Sequence[str], tags: Collection[str]) -> Tokenizer:
    """Load a tokenizer, put its ids in our order, and add the characters that it lacks."""
    from transformer.pretrained import growing, vocabulary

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
    return growing.with_pieces(own.tokenizer, own.tokenizer.unknown(set("".join(texts))))
