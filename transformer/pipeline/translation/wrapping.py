"""What wraps the plain translator for translation: sentences, memory, protection and files.

This is the seam to `localisation`, which gets the model as two functions: `search` and `align`.
"""

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from transformer.config.translation_options import DecodingOptions, TranslatorOptions
from transformer.console import warn
from transformer.errors import InputError
from transformer.localisation.protection import sentences
from transformer.localisation.protection.glossary import Glossary
from transformer.localisation.protection.projection import words_of
from transformer.localisation.protection.spelling import Spelling
from transformer.localisation.translating.joining import joined, only_warnings
from transformer.localisation.translating.memory import Memory
from transformer.localisation.translating.rules import Model, Rules
from transformer.pipeline.engines.int8 import SENTENCES
from transformer.pipeline.engines.protocol import Engine, in_batches
from transformer.pipeline.translation import plain
from transformer.reading.request import OtherLanguage
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Language, Languages
from transformer.text.results import Candidate, Notice
from transformer.text.scripts import Alphabet
from transformer.text.tokenizer import Tokenizer


def rules_for(
    stored: StoredModel,
    options: TranslatorOptions,
    protect: bool,
    guessed_target: Callable[[], str | None],
) -> Rules:
    record = stored.record
    languages = record.source_lang, record.target_lang
    is_t5 = record.origin and record.origin.family == "T5"
    return Rules(
        record.task,
        protect,
        record.verbatim,
        languages,
        Alphabet(stored.tokenizers.source),
        Spelling(stored.tokenizers.target, languages[1] if is_t5 else None),
        Glossary(
            _read_entries(options.glossary, "glossary", languages, guessed_target), languages[0]
        ),
        Memory(_read_entries(options.memory, "memory", languages, guessed_target)),
    )


def written_language(stored: StoredModel, engine: Engine) -> str | None:
    """Return the language of most of what a model writes for a few fixed sentences."""
    from transformer.pipeline.data.identifying import NO_LANGUAGE, identify

    found = plain.translate(stored, engine, SENTENCES, DecodingOptions(beam=1), 1)
    shares = identify(2 * [best.text for best, *_ in found]).shares
    return next((code for code in shares if shares[code] > 0.6 and code != NO_LANGUAGE), None)


def check_language(
    file: object, named: str | None, texts: list[str], written: Callable[[], str | None]
) -> None:
    """Refuse a file in another language than a model writes, which has stored none itself."""
    from transformer.pipeline.data.identifying import are_related, identify, is_known

    wanted = named or identify(texts).language
    if wanted and is_known(wanted) and (own := written()) and not are_related(own, wanted):
        raise OtherLanguage(f"{file} is for {wanted}, but the model seems to write {own}.")


def as_model(stored: StoredModel, engine: Engine, options: DecodingOptions, n_best: int) -> Model:
    def search(texts: Sequence[str], least_beam: int) -> list[list[Candidate]]:
        if options.is_sampling:
            return _in_parts(stored, engine, texts, options, max(n_best, least_beam))
        wider = dataclasses.replace(options, beam=max(options.beam, least_beam))
        unique = list(dict.fromkeys(texts))
        found = dict(zip(unique, _in_parts(stored, engine, unique, wider, wider.beam), strict=True))
        return [found[text] for text in texts]

    aligning = functools.partial(align, stored, engine) if engine.can_align else None
    return Model(search, aligning, n_best, options.length_penalty, options.is_sampling)


def _in_parts(
    stored: StoredModel, engine: Engine, texts: Sequence[str], options: DecodingOptions, count: int
) -> list[list[Candidate]]:
    """Translate the texts, and cut a sentence that is far longer than any in training."""
    tokenizer, record = stored.tokenizers.source, stored.record
    may_cut = record.task == "translation" or record.split  # other answers would not add up
    encoded = dict(zip(texts, tokenizer.encode(texts), strict=True))
    long = {text for text, ids in encoded.items() if may_cut and len(ids) > stored.source_limit}
    whole = iter(
        plain.translate(stored, engine, [t for t in texts if t not in long], options, count)
    )

    def by_parts(ids: list[int]) -> list[Candidate]:
        cuts = sentences.cut_points(tokenizer.pieces(ids), max(record.longest.source, 4))
        parts = [ids[first:last] for first, last in itertools.pairwise(cuts)]
        warning = Notice(
            f"a sentence of {len(ids):,} tokens is far longer than any in training "
            f"and was translated in {len(parts)} pieces"
        )
        return joined(
            [[only_warnings(warning)], *plain.search(stored, engine, parts, options, count)]
        )

    return [by_parts(encoded[text]) if text in long else next(whole) for text in texts]


def align(
    stored: StoredModel, engine: Engine, pairs: Sequence[tuple[str, str]], tags: Sequence[str]
) -> list[np.ndarray | None]:
    """Return each pair's attention, `[target words, source words]`; None if it is too long."""
    sources = [
        _tokens_by_word(stored.tokenizers.source, s, tag)
        for (s, _), tag in zip(pairs, tags, strict=True)
    ]
    targets = [_tokens_by_word(stored.tokenizers.target, target) for _, target in pairs]
    sizes = [
        max(len(source[0]), len(target[0])) for source, target in zip(sources, targets, strict=True)
    ]
    fitting = [i for i, size in enumerate(sizes) if size < stored.position_limit and targets[i][0]]

    def attend(batch: list[int]) -> list[np.ndarray]:
        return engine.align([sources[i][0] for i in batch], [targets[i][0] for i in batch])

    found: list[np.ndarray | None] = [None] * len(pairs)
    for i, by_token in zip(
        fitting, in_batches(attend, fitting, [2 * sizes[i] for i in fitting]), strict=True
    ):
        by_word = targets[i][1] @ by_token @ sources[i][1].T
        found[i] = by_word / np.maximum(by_word.sum(1, keepdims=True), 1e-9)
    return found


def _tokens_by_word(tokenizer: Tokenizer, text: str, tag: str = "") -> tuple[list[int], np.ndarray]:
    """Return a text's ids, and which of them each of its words has, `[words, tokens]`."""
    ends = [end for _, end in words_of(text)]
    ids, *prefixes = tokenizer.encode(
        [tag + text, tag.strip(), *(tag + text[:end] for end in ends)]
    )
    edges = [min(len(prefix), len(ids)) for prefix in prefixes]
    has_token = np.zeros((len(ends), len(ids)), np.float32)
    for word, (first, last) in enumerate(itertools.pairwise(edges)):
        has_token[word, max(min(first, last - 1), 0) : last] = 1  # two words may share a token
    return ids, has_token


def _read_entries(
    given: Any, name: str, languages: Languages, guessed_target: Callable[[], str | None]
) -> Iterator[tuple]:
    """Yield the entries of a path, or of a list of paths and pairs, in the model's direction."""
    one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    items = list(given.items()) if isinstance(given, dict) else [given] if one else list(given)
    while given is not None and items:
        item = items.pop(0)
        if isinstance(item, tuple | list) and [isinstance(s, str) for s in item] == [True, True]:
            yield tuple(item)
            continue
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"{name} takes paths, or pairs of strings, and not {item!r:.80}.")
        from transformer.pipeline.corpora.reader import NoPairs, Reader, holds_one_language

        paths: list[Any] = [item]
        if items and holds_one_language(item) and holds_one_language(items[0]):
            paths.append(items.pop(0))  # an app's source, and its translation
        reader = Reader(*paths, source_lang=languages[0], target_lang=languages[1])
        try:
            if not any(languages) and next(reader.entries()) and reader.source_lang:
                # Only the model's own output can tell which of the file's languages it writes.
                if Language(reader.source_lang).is_same_language(guessed_target() or ""):
                    reader = Reader(*paths, target_lang=reader.source_lang)
                elif not Language(reader.target_lang or "").is_same_language(
                    guessed_target() or "-"
                ):
                    warn(
                        f"The model names no languages, so {item} is read from "
                        f"{reader.source_lang} to {reader.target_lang}. If that is wrong, give "
                        "--source-lang and --target-lang."
                    )
            yield from reader.entries()
        except NoPairs as error:
            warn(f"--{name} {item} adds nothing. {error}")
        else:
            for warning in reader.warnings:
                warn(warning)
