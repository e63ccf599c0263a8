"""Whether a model survives int8. Some have outliers that it cannot hold, so each is tried."""

from typing import Any

import numpy as np

from transformer.storage.stored_model import StoredModel

# docs/performance.md has this figure for four models, beside what each loses in chrF.
MOST_ERROR = 0.07  # of a token's log-probability, on average
LONGEST_OUTPUT = 24  # tokens
SENTENCES = (
    "The children are playing in the garden.",
    "Please save your work before you close the window.",
    "Where is the nearest station?",
    "My sister bought a new house last year.",
    "An old man in a blue coat is feeding the pigeons.",
    "The file could not be opened, because the disk is full.",
    "Prices rose by 4 percent in March, the ministry said on Friday.",
    "If it rains tomorrow, we will stay at home and read.",
    "Two women are carrying heavy baskets across a wooden bridge.",
    "Members of the committee disagreed about the budget.",
    "Thank you very much for your help!",
    "Choose a password that you use nowhere else.",
)


def is_int8(translator: Any) -> bool:
    return translator.compute_type.startswith("int8")


def error(stored: StoredModel, exact: Any, coarse: Any) -> float:
    """Return by how much two CTranslate2 translators differ in the log-probability of a token.

    The tokens are those that the exact one writes for `SENTENCES`.
    """
    source, target = stored.tokenizers.both()
    sources = [source.pieces([*stored.tags.source, *ids]) for ids in source.encode(SENTENCES)]
    forced = [target.pieces(stored.tags.target)] * len(sources)
    results = exact.translate_batch(
        sources, forced, beam_size=1, max_decoding_length=LONGEST_OUTPUT
    )
    outputs = [result.hypotheses[0] for result in results]
    right, rounded = (
        np.concatenate([result.log_probs for result in one.score_batch(sources, outputs)])
        for one in (exact, coarse)
    )
    return float(np.abs(right - rounded).mean())
