"""The plain translator: tokenize, search, decode. A model of the task "text" needs no more."""

import dataclasses
import functools
import random
from collections.abc import Sequence

from transformer.config.translation_options import DecodingOptions
from transformer.pipeline.engines.protocol import Engine, Found, finished_for, in_batches
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize
from transformer.text.results import Candidate, Notice, Origin, Problem

MOST_FINISHED = 16  # times the beam: the hypotheses that the longest search waits for


def translate(
    stored: StoredModel, engine: Engine, texts: Sequence[str], options: DecodingOptions, count: int
) -> list[list[Candidate]]:
    """Return `count` candidates for each text: the best first or, with sampling, as drawn."""
    sources = stored.tokenizers.source.encode(texts)
    fitting = [ids for ids in sources if len(ids) <= stored.position_limit]
    found = iter(search(stored, engine, fitting, options, count))
    translations = []
    for text, ids in zip(texts, sources, strict=True):
        if len(ids) > stored.position_limit:
            phrase = f"it is past the limit of {stored.position_limit:,} tokens and was left out"
            candidates = [Candidate("", origin=Origin.COPY)]
            warnings = [Notice(phrase, Problem.TOO_LONG)]
        else:
            candidates, warnings = next(found), _unfamiliar(stored, text, len(ids))
        translations.append(
            [dataclasses.replace(one, warnings=(*warnings, *one.warnings)) for one in candidates]
        )
    return translations


def search(
    stored: StoredModel,
    engine: Engine,
    sources: Sequence[list[int]],
    options: DecodingOptions,
    count: int,
) -> list[list[Candidate]]:
    """Return `count` candidates for each source's ids.

    An engine returns the likeliest of the hypotheses that finished, and those are the shorter ones.
    If the best score, with its length penalty, is at the end of that list, a better one may have
    been cut off. So that source is searched again for a longer list.
    """
    if options.is_sampling and sources:
        # The sources are part of the seed, or each group of a stream would get the same numbers.
        seed = random.Random(None if options.seed is None else repr((options.seed, sources)))
        drawn = engine.sample(sources, options, seed.getrandbits(31), count)
        return [[_decoded(stored, one) for one in found] for found in drawn]

    def score(found: Found) -> float:
        ids, log_prob = found
        return log_prob / (len(stored.tags.target) + len(ids)) ** options.length_penalty

    best: list[list[Candidate]] = [[] for _ in sources]
    unsure, finished = list(range(len(sources))), finished_for(options.beam)
    while unsure and finished <= MOST_FINISHED * options.beam:
        sizes = [(len(sources[i]) + 1) * max(options.beam, 2) for i in unsure]
        search_batch = functools.partial(engine.search, search=options, count=finished)
        lists = in_batches(search_batch, [sources[i] for i in unsure], sizes)
        searched, unsure = unsure, []
        for i, found in zip(searched, lists, strict=True):
            ranked = sorted(found, key=score, reverse=True)
            best[i] = [_decoded(stored, one) for one in ranked[:count]]
            if found.index(ranked[0]) > finished * 2 // 3 and not best[i][0].has(Problem.UNENDED):
                unsure.append(i)
        finished *= 2
    return best


def _decoded(stored: StoredModel, found: Found) -> Candidate:
    (ids, log_prob), tokenizer = found, stored.tokenizers.target
    length, warnings = len(stored.tags.target) + len(ids), []
    if ids[-1:] == [tokenizer.special.end]:
        ids = ids[:-1]
    else:
        phrase = f"the output did not end within {stored.target_limit} tokens"
        warnings.append(Notice(phrase, Problem.UNENDED))
    text = normalize(tokenizer.decode(ids))
    return Candidate(text, log_prob, tuple(tokenizer.pieces(ids)), length, tuple(warnings))


def _unfamiliar(stored: StoredModel, text: str, tokens: int) -> list[Notice]:
    """Return a warning for each way in which an input is unlike the training data."""
    tokenizer, phrases = stored.tokenizers.source, []
    if tokens > stored.source_limit:
        phrases.append(f"an input of {tokens:,} tokens is far longer than any in training")
    if tokenizer.is_of_letters and not stored.record.origin:
        unseen = sorted(c for c in set(text) if c.isalpha() and not tokenizer.has_piece(c))
        phrases += [f"the model never saw {', '.join(unseen)} in training"] if unseen else []
    if tag := tokenizer.lacks_tag(text):
        phrases.append(f"the tag {tag} is not one that the model was trained with")
    return list(map(Notice, phrases))
