"""From sentences to the model's drafts of them: tokenise, batch, search, and decode."""

import itertools
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from transformer import machine
from transformer.config.options import SamplingOptions, SearchOptions
from transformer.engines.protocol import Candidate, Engine
from transformer.storage.stored_model import StoredModel
from transformer.text import sentences
from transformer.text.normalizing import normalize
from transformer.translation.results import Draft, joined

BATCH_TOKENS = 4096  # source tokens times hypotheses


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
        sizes = [(len(ids) + 1) * max(options.beam, 2) for ids in parts]
        found = iter(in_batches(lambda batch: engine.search(batch, options, n_best), parts, sizes))
    else:
        # The texts are part of the seed, or each group of a stream would get the same numbers.
        seed = random.Random(None if options.seed is None else repr((options.seed, parts)))
        found = iter(engine.sample(parts, options, seed.getrandbits(31), n_best) if parts else [])
    drafts = []
    for text, ids, own in zip(texts, encoded, cut, strict=True):
        notes = []
        if not own:
            notes.append(
                f"it is past the limit of {stored.position_limit:,} tokens and was left out"
            )
        elif len(own) == 1 and len(ids) > stored.source_limit:
            notes.append(f"an input of {len(ids):,} tokens is far longer than any in training")
        elif len(own) > 1:
            notes.append(
                f"a sentence of {len(ids):,} tokens is far longer than any in training and was "
                f"translated in {len(own)} pieces"
            )
        if tag := stored.tokenizers.source.lacks_tag(text):
            notes.append(f"the tag {tag} is not one that the model was trained with")
        each = [[_draft(stored, candidate) for candidate in next(found)] for _ in own]
        drafts.append(joined([[Draft("", notes=tuple(notes))], *each]) if notes else each[0])
    return drafts


def in_batches(
    function: Callable[[list], list], items: Sequence[Any], sizes: Sequence[int]
) -> list:
    """Apply `function` to batches of like size, on all cores, and restore the order."""
    batches: list[list[int]] = []
    for i in sorted(range(len(items)), key=lambda i: -sizes[i]):
        if not batches or (len(batches[-1]) + 1) * sizes[batches[-1][0]] > BATCH_TOKENS:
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
    return Draft(
        normalize(tokenizer.decode(found.ids)),
        found.log_prob,
        tuple(tokenizer.pieces(found.ids)),
        len(found.ids) + found.ended + len(stored.tags.target),
        () if found.ended else (f"the output did not end within {stored.target_limit} tokens",),
    )
