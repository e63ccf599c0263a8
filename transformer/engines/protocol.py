"""What an engine does: turn id lists into hypotheses, and score given pairs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from transformer.config.architecture import Architecture
from transformer.config.options import SamplingOptions, SearchOptions

SAMPLED_TOGETHER = 32  # sentences
Ids = Sequence[int]  # of one sentence, without tags, start or end: the engine adds those


class Candidate(NamedTuple):
    ids: list[int]
    log_prob: float
    ended: bool  # or else it was cut at the length limit

    @classmethod
    def of(cls, ids: list[int], log_prob: float, end: int) -> "Candidate":
        ended = ids[-1:] == [end]
        return cls(ids[:-1] if ended else ids, log_prob, ended)


def finished_for(beam: int) -> int:
    """Return how many hypotheses a search lets finish. Greedy search has only one."""
    return 2 * beam - 1


def alignment_layer(architecture: Architecture) -> int:
    """Return the decoder layer whose attention tells best which words translate each other."""
    return max(architecture.num_decoder_layers - 2, 0)


class Engine(Protocol):
    name: str
    can_align: bool

    def search(
        self, sources: Sequence[Ids], search: SearchOptions, count: int
    ) -> list[list[Candidate]]:
        """Return each source's `count` likeliest candidates, in order and with no length penalty.

        A search ends once that many have finished, and no live hypothesis is better than all.
        """

    def sample(
        self, sources: Sequence[Ids], sampling: SamplingOptions, seed: int, count: int
    ) -> list[list[Candidate]]:
        """Return each source's `count` random candidates.

        It batches them, so that the seed fixes all.
        """

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        """Return the log-probability of each target and its end."""

    def align(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Return each pair's attention in `alignment_layer`, as `[target, source]`.

        Tags and end tokens are left out.
        """
