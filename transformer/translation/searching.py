"""From sentences to the model's drafts of them: tokenise, batch, search, and decode."""

import dataclasses
import functools
import itertools
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer import machine
from transformer.config.options import SamplingOptions, SearchOptions
from transformer.engines.protocol import Candidate, Engine, finished_for
from transformer.storage.stored_model import StoredModel
from transformer.text import sentences
from transformer.text.normalizing import normalize
from transformer.text.tokenizer import Tokenizer
from transformer.translation.notices import Notice, Problem
from transformer.translation.projection import words_of
from transformer.translation.results import Draft, joined, only_warnings

BATCH_TOKENS = 4096  # source tokens times hypotheses
BATCHES_PER_CORE = 4  # so that the cores end together
FEWEST_TOKENS = 512  # in a batch, below which a core is used poorly
MOST_FINISHED = 16  # times the beam: the hypotheses that the longest search waits for


@dataclass(frozen=True)
class Searcher:
    """A model, with one call's way of searching."""

    stored: StoredModel
    engine: Engine
    options: SearchOptions
    sampling: SamplingOptions
    n_best: int

    @property
    def is_sampling(self) -> bool:
        return self.sampling.is_sampling

    @property
    def length_penalty(self) -> float:
        return self.options.length_penalty

    @property
    def can_align(self) -> bool:
        return self.engine.can_align

    def search(self, texts: Sequence[str], least_beam: int) -> list[list[Draft]]:
        """Return all of the beam's drafts for each text. A text that comes again is done once."""
        if not texts:
            return []
        if self.is_sampling:
            return search(
                self.stored, self.engine, texts, self.sampling, max(self.n_best, least_beam)
            )
        options = dataclasses.replace(self.options, beam=max(self.options.beam, least_beam))
        unique = list(dict.fromkeys(texts))
        found = search(self.stored, self.engine, unique, options, options.beam)
        return list(map(dict(zip(unique, found, strict=True)).__getitem__, texts))

    def align(
        self, pairs: Sequence[tuple[str, str]], tags: Sequence[str]
    ) -> list[np.ndarray | None]:
        return align(self.stored, self.engine, pairs, tags) if pairs else []


def search(
    stored: StoredModel,
    engine: Engine,
    texts: Sequence[str],
    options: SearchOptions | SamplingOptions,
    n_best: int,
) -> list[list[Draft]]:
    """Return each text's drafts: the best first or, with sampling, as they were drawn."""
    encoded = stored.tokenizers.source.encode(texts)
    cut = [_in_parts(stored, ids) for ids in encoded]
    parts = list(itertools.chain(*cut))
    if isinstance(options, SearchOptions):
        found = (ranked[:n_best] for ranked in _best_first(stored, engine, parts, options))
    else:
        # The texts are part of the seed, or each group of a stream would get the same numbers.
        seed = random.Random(None if options.seed is None else repr((options.seed, parts)))
        found = iter(engine.sample(parts, options, seed.getrandbits(31), n_best) if parts else [])
    drafts = []
    for text, ids, text_parts in zip(texts, encoded, cut, strict=True):
        each = [[_draft(stored, candidate) for candidate in next(found)] for _ in text_parts]
        warnings = _input_warnings(stored, text, len(ids), len(text_parts))
        drafts.append(joined([[only_warnings(*warnings)], *each]) if warnings else each[0])
    return drafts


def _best_first(
    stored: StoredModel, engine: Engine, sources: Sequence[list[int]], options: SearchOptions
) -> list[list[Candidate]]:
    """Search, and rank each source's candidates by their scores, with the length penalty.

    An engine returns the likeliest of the hypotheses that finished, and those are the shorter ones.
    If the best score is at the end of its list, a better one may have been cut off. So that source
    is searched again for a longer list.
    """

    def score(candidate: Candidate) -> float:
        length = len(candidate.ids) + candidate.ended + len(stored.tags.target)
        return candidate.log_prob / length**options.length_penalty

    ranked: list[list[Candidate]] = [[] for _ in sources]
    unsure, count = list(range(len(sources))), finished_for(options.beam)
    while unsure and count <= MOST_FINISHED * options.beam:
        sizes = [(len(sources[i]) + 1) * max(options.beam, 2) for i in unsure]
        search_batch = functools.partial(engine.search, search=options, count=count)
        found = in_batches(search_batch, [sources[i] for i in unsure], sizes)
        searched, unsure = unsure, []
        for i, candidates in zip(searched, found, strict=True):
            ranked[i] = sorted(candidates, key=score, reverse=True)
            if ranked[i][0].ended and candidates.index(ranked[i][0]) > count * 2 // 3:
                unsure.append(i)
        count *= 2
    return ranked


def _input_warnings(stored: StoredModel, text: str, tokens: int, parts: int) -> list[Notice]:
    warnings = []
    if not parts:
        phrase = f"it is past the limit of {stored.position_limit:,} tokens and was left out"
        warnings.append(Notice(phrase, Problem.TOO_LONG))
    elif parts == 1 and tokens > stored.source_limit:
        warnings.append(Notice(f"an input of {tokens:,} tokens is far longer than any in training"))
    elif parts > 1:
        phrase = f"a sentence of {tokens:,} tokens is far longer than any in training"
        warnings.append(Notice(f"{phrase} and was translated in {parts} pieces"))
    if not stored.record.origin and (unseen := _unseen_letters(stored, text)):
        warnings.append(Notice(f"the model never saw {', '.join(unseen)} in training"))
    if tag := stored.tokenizers.source.lacks_tag(text):
        warnings.append(Notice(f"the tag {tag} is not one that the model was trained with"))
    return warnings


def _unseen_letters(stored: StoredModel, text: str) -> list[str]:
    """Return the letters that a character model never saw in training, such as capitals."""
    tokenizer = stored.tokenizers.source
    if not tokenizer.is_of_letters:
        return []
    return sorted(
        letter for letter in set(text) if letter.isalpha() and not tokenizer.has_piece(letter)
    )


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


def in_batches(
    function: Callable[[list], list], items: Sequence[Any], sizes: Sequence[int]
) -> list:
    """Apply `function` to batches of like size, on all cores, and restore the order."""
    batches: list[list[int]] = []
    most = min(
        BATCH_TOKENS, max(sum(sizes) // (BATCHES_PER_CORE * machine.streams()), FEWEST_TOKENS)
    )
    for i in sorted(range(len(items)), key=lambda i: -sizes[i]):
        if not batches or (len(batches[-1]) + 1) * sizes[batches[-1][0]] > most:
            batches.append([])
        batches[-1].append(i)
    inputs = [[items[i] for i in batch] for batch in batches]
    with ThreadPoolExecutor(machine.streams()) as pool:
        outputs = list(pool.map(function, inputs) if len(inputs) > 1 else map(function, inputs))
    results = dict(zip(itertools.chain(*batches), itertools.chain(*outputs), strict=True))
    return [results[i] for i in range(len(items))]


def _in_parts(stored: StoredModel, ids: list[int]) -> list[list[int]]:
    if len(ids) <= stored.source_limit:
        return [ids]
    if stored.record.task == "text":  # the answers to its pieces would not add up to an answer
        return [ids] if len(ids) <= stored.position_limit else []
    pieces = stored.tokenizers.source.pieces(ids)
    cuts = sentences.cut_points(pieces, max(stored.record.longest.source, 4))
    return [ids[first:last] for first, last in itertools.pairwise(cuts)]


def _draft(stored: StoredModel, found: Candidate) -> Draft:
    tokenizer = stored.tokenizers.target
    unended = "" if found.ended else f"the output did not end within {stored.target_limit} tokens"
    return Draft(
        normalize(tokenizer.decode(found.ids)),
        found.log_prob,
        tuple(tokenizer.pieces(found.ids)),
        len(found.ids) + found.ended + len(stored.tags.target),
        () if found.ended else (Notice(unended, Problem.UNENDED),),
    )
