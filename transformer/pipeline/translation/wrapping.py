"""What wraps the plain translator for translation: sentences, memory, protection and files.

This is the seam to `localisation`, which gets the model as two functions: `search` and `align`.
"""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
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
from transformer.pipeline.engines.protocol import Engine, in_batches
from transformer.pipeline.translation import plain
from transformer.storage.stored_model import StoredModel
from transformer.text.results import Candidate, Notice
from transformer.text.scripts import Alphabet
from transformer.text.tokenizer import Tokenizer


def rules_for(stored: StoredModel, options: TranslatorOptions, protect: bool) -> Rules:
    languages = stored.record.source_lang, stored.record.target_lang
    return Rules(
        stored.record.task,
        protect,
        stored.record.verbatim,
        languages,
        Alphabet(stored.tokenizers.source),
        Spelling(stored.tokenizers.target, languages[1]),
        Glossary(_read_entries(options.glossary, "glossary", *languages)),
        Memory(_read_entries(options.memory, "memory", *languages)),
    )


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
    given: Any, name: str, source_lang: str | None, target_lang: str | None
) -> Iterator[tuple]:
    """Yield the entries of a path, or of a list of paths and pairs, in the model's direction."""
    one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    items = given.items() if isinstance(given, dict) else [given] if one else given
    for item in [] if given is None else items:
        if isinstance(item, str | os.PathLike):
            from transformer.pipeline.corpora.reader import NoPairs, Reader

            reader = Reader(item, source_lang=source_lang, target_lang=target_lang)
            try:
                yield from reader.entries()
            except NoPairs as error:
                warn(f"--{name} {item} adds nothing. {error}")
            else:
                for warning in reader.warnings:
                    warn(warning)
        elif isinstance(item, tuple | list) and [isinstance(s, str) for s in item] == [True, True]:
            yield tuple(item)
        else:
            raise InputError(f"{name} takes paths, or pairs of strings, and not {item!r:.80}.")
