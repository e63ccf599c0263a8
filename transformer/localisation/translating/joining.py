"""The candidates of a whole text, from those of its parts."""

import itertools
from collections.abc import Sequence

from transformer.localisation.protection.sentences import space_after
from transformer.text.results import Candidate, Notice, Origin, origin_of_whole


def only_warnings(*warnings: Notice) -> Candidate:
    """Return a part that adds no text to a whole."""
    return Candidate("", warnings=warnings, origin=Origin.COPY)


def total(text: str, parts: Sequence[Candidate]) -> Candidate:
    """Return the candidate of a text that was made of these parts."""
    return Candidate(
        text,
        sum(part.log_prob for part in parts),
        tuple(itertools.chain(*(part.tokens for part in parts))),
        sum(part.length for part in parts),
        tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        origin_of_whole({part.origin for part in parts}),
    )


def joined(parts: Sequence[str | Sequence[Candidate]]) -> list[Candidate]:
    """Return the candidates of a whole, of which the nth has the nth of each part.

    Two candidates with no string between them are sentences, and get the space of their script.
    """
    candidates = []
    for rank in range(max((len(p) for p in parts if not isinstance(p, str)), default=1)):
        texts, used, gap = [], [], ""
        for part in parts:
            if isinstance(part, str):
                texts.append(part)
                gap = ""
            else:
                used.append(candidate := part[min(rank, len(part) - 1)])
                if candidate.text:
                    texts.append(gap + candidate.text)
                    gap = space_after(candidate.text)
        candidates.append(total("".join(texts), used))
    return candidates
