"""Short strings, such as words, labels and formulas, and the tokenizer that spells them out."""

import re
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import sentencepiece

from transformer.text.scripts import UNSPACED
from transformer.text.tokenizer import Tokenizer, as_spelled

TextKind = Literal["sentences", "words", "symbols"]
MOST_SYMBOLS, MOST_LABELS = 200, 20
LEAST_REPEATS = 5  # of a symbol, on average
LONGEST_STRING = 100  # letters and symbols
_ITEM = re.compile(r"(^|[\t ;|+,])([^\t ;|+,]+)")  # a word or a symbol, after its separator
_SYLLABLES = [chr(code) for code in range(0xAC00, 0xD7A4)]  # of Hangul


def symbols_of(texts: Sequence[str]) -> set[str]:
    """Return the items of the fields that hold a few recurring ones, each with its separator.

    `gehen⇥V;PST` has `⇥V` and `;PST`. So a separator costs no token, and the text stays whole. A
    text's first item counts as following a space. Numbers are left to their digits.
    """
    items: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)  # by field and separator
    texts_having = Counter[tuple[int, str]]()
    for text in texts:
        field, places = 0, set()
        for separator, item in _ITEM.findall(text):
            field += separator == "\t"
            items[field, separator][item] += 1
            places.add((field, separator))
        texts_having.update(places)

    def recur(place: tuple[int, str], most: int) -> bool:
        is_usual = texts_having[place] >= len(texts) / 2
        return is_usual and len(items[place]) <= min(most, items[place].total() / LEAST_REPEATS)

    firsts = [place for place in items if place[1] in ("", "\t")]
    chosen = [place for place in items if place not in firsts and recur(place, MOST_SYMBOLS)]
    later = {item for place in chosen for item in items[place]}
    # A field's first item may be a stem that recurs with many tags. A stem must stay in letters.
    for place in firsts:
        like_later = sum(number for item, number in items[place].items() if item in later)
        if recur(place, MOST_SYMBOLS if like_later > items[place].total() / 2 else MOST_LABELS):
            chosen.append(place)
    found = ((place[1] or " ") + item for place in chosen for item in items[place])
    return {symbol for symbol in found if not re.search(r"\d\d", symbol)}


def starts_with_symbol(text: str, symbols: Collection[str]) -> bool:
    first = _ITEM.match(text)
    return bool(first and f" {first[2]}" in symbols)


def count_words(text: str) -> float:
    """Return about how many words a text has, in a script without spaces too."""
    unspaced = (c for c in UNSPACED.findall(text) if not _SYLLABLES[0] <= c <= _SYLLABLES[-1])
    return len(text.split()) + sum(1 for _ in unspaced) / 5


def kind_of(texts: Sequence[str]) -> TextKind:
    """Return whether these are running text, short strings, or symbols with spaces between."""
    symbols = symbols_of(texts)

    def without_symbols(text: str) -> str:
        return _ITEM.sub(lambda m: "#" if (m[1] or " ") + m[2] in symbols else m[0], text)

    rests = list(map(without_symbols, texts))
    short = sum(len(rest) <= LONGEST_STRING and count_words(rest) <= 3 for rest in rests)
    if short < 0.9 * len(texts):
        return "sentences"
    is_spaced = sum(
        " " in text and not rest.strip("#") for text, rest in zip(texts, rests, strict=True)
    )
    return "symbols" if is_spaced > len(texts) / 2 else "words"


def letters_of(characters: Collection[str]) -> set[str]:
    """Return the characters, with each syllable of Hangul taken apart into its letters.

    That is left undone if the text has such letters itself, for they would come back joined.
    """
    if any("\u1100" <= character <= "\u11ff" for character in characters):
        return set(characters)
    syllables = set(_SYLLABLES).intersection(characters)
    return {*characters, *unicodedata.normalize("NFD", "".join(syllables))} - syllables


def letter_tokenizer(
    characters: Collection[str],
    symbols: Collection[str],
    tags: Collection[str],
    starts_spaced: bool,
) -> Tokenizer:
    """Return a tokenizer with a piece for each letter and symbol, and none for bytes.

    With `starts_spaced`, a text's first symbol gets the same piece as after a space.
    """
    from sentencepiece import sentencepiece_model_pb2

    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    kinds, letters = model.SentencePiece, letters_of({*characters, " "})
    pieces = {"<pad>": kinds.CONTROL, "<unk>": kinds.UNKNOWN}
    pieces |= dict.fromkeys(["<s>", "</s>", *tags], kinds.CONTROL)
    for text in [*sorted(letters - {"\0"}), *sorted(symbols)]:
        kind = kinds.USER_DEFINED if len(text) > 1 else kinds.NORMAL
        pieces.setdefault(as_spelled(text).replace(" ", "\u2581"), kind)
    for piece, kind in pieces.items():
        model.pieces.add(piece=piece, type=kind)
    trainer, normalizer = model.trainer_spec, model.normalizer_spec
    trainer.model_type = trainer.CHAR
    trainer.pad_id, trainer.unk_id, trainer.bos_id, trainer.eos_id = range(4)
    trainer.unk_surface = ""
    normalizer.add_dummy_prefix, normalizer.remove_extra_whitespaces = starts_spaced, False
    if not letters >= set(characters):
        _take_hangul_apart(model)
    return Tokenizer(model.SerializeToString())


def _take_hangul_apart(model: Any) -> None:
    """Put the rules into the model, so that SentencePiece alone also joins the letters again."""
    apart = {syllable: unicodedata.normalize("NFD", syllable) for syllable in _SYLLABLES}
    joined = {letters: syllable for syllable, letters in apart.items()}
    for spec, rules in (model.normalizer_spec, apart), (model.denormalizer_spec, joined):
        rows = ([" ".join(f"{ord(c):X}" for c in side) for side in rule] for rule in rules.items())
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "rules.tsv")).write_text("\n".join(map("\t".join, rows)))
            sentencepiece.set_min_log_level(2)
            compiled = sentencepiece.SentencePieceNormalizer(rule_tsv=str(path))
        compiled = type(model).FromString(compiled.serialized_model_proto())
        spec.precompiled_charsmap = compiled.normalizer_spec.precompiled_charsmap
    back = model.denormalizer_spec
    back.add_dummy_prefix = back.remove_extra_whitespaces = back.escape_whitespaces = False
