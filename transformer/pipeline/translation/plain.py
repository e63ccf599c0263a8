"""The plain translator: tokenize, search, decode. A model of the task "text" needs no more."""

import dataclasses
import functools
import random
from collections.abc import Sequence

from transformer.config.translation_options import DecodingOptions
from transformer.errors import InputError
from transformer.pipeline.engines.protocol import Engine, Found, finished_for, in_batches
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize
from transformer.text.results import Candidate, Notice, Origin, Problem

MOST_FINISHED = 16  # times the beam: the hypotheses that the longest search waits for


def translate(
    stored: StoredModel, engine: Engine, texts: Sequence[str], options: DecodingOptions, count: int
) -> list[list[Candidate]]:
    """Return `count` candidates for each text: the best first or, with sampling, as drawn."""
    whole, most = stored.tokenizers.source.encode(texts), stored.position_limit
    sources = [ids[: stored.record.truncate_at] for ids in whole]
    found = iter(search(stored, engine, [s for s in sources if len(s) <= most], options, count))
    translations = []
    for text, ids, all_ids in zip(texts, sources, whole, strict=True):
        if len(ids) > most:
            phrase = f"it has {len(ids):,} tokens, past the limit of {most:,}, and was left out"
            candidates = [Candidate("", origin=Origin.COPY)]
            warnings = [Notice(phrase, Problem.TOO_LONG)]
        else:
            candidates, warnings = next(found), _unfamiliar(stored, text, ids)
            if len(ids) < len(all_ids):
                phrase = f"its {len(all_ids):,} tokens were cut to the first {len(ids):,}"
                warnings.append(Notice(phrase, Problem.TRUNCATED))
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
    if max(options.min_tokens, options.max_tokens or 0) >= stored.position_limit:
        raise InputError(f"--min-tokens and --max-tokens must be below {stored.position_limit:,}.")
    if options.is_sampling and sources:
        # The sources are part of the seed, or each group of a stream would get the same numbers.
        seed = random.Random(None if options.seed is None else repr((options.seed, sources)))
        drawn = engine.sample(sources, options, seed.getrandbits(31), count)
        return [[_decoded(stored, one, options) for one in found] for found in drawn]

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
            best[i] = [_decoded(stored, one, options) for one in ranked[:count]]
            has_ended = ranked[0][0][-1:] == [stored.tokenizers.target.special.end]
            if has_ended and found.index(ranked[0]) > finished * 2 // 3:
                unsure.append(i)
        finished *= 2
    return best


def _decoded(stored: StoredModel, found: Found, options: DecodingOptions) -> Candidate:
    (ids, log_prob), tokenizer = found, stored.tokenizers.target
    length, warnings = len(stored.tags.target) + len(ids), []
    if ids[-1:] == [tokenizer.special.end]:
        ids = ids[:-1]
    elif options.max_tokens:
        warnings.append(Notice(f"the output was cut at {len(ids):,} tokens (--max-tokens)"))
    else:
        warnings.append(Notice(f"the output did not end within {length} tokens", Problem.UNENDED))
    text = normalize(tokenizer.decode(ids), stored.record.verbatim)
    return Candidate(text, log_prob, tuple(tokenizer.pieces(ids)), length, tuple(warnings))


def _unfamiliar(stored: StoredModel, text: str, ids: list[int]) -> list[Notice]:
    """Return a warning for each way in which an input is unlike the training data."""
    tokenizer, phrases, unseen = stored.tokenizers.source, [], set[str]()
    if len(ids) > stored.source_limit:
        phrases.append(f"an input of {len(ids):,} tokens is far longer than any in training")
    if not stored.record.origin and tokenizer.spells_out:
        unseen = tokenizer.without_a_piece(set(text) - {" "})
    elif stored.record.task == "text" and tokenizer.special.unknown in ids:
        unseen = tokenizer.unknown(set(text))
    if unseen:
        shown = (c if c.isprintable() else repr(c) for c in sorted(unseen))
        phrases.append(f"the model never saw {', '.join(shown)} in training")
    if tag := tokenizer.lacks_tag(text):
        phrases.append(f"the tag {tag} is not one that the model was trained with")
    return list(map(Notice, phrases))
