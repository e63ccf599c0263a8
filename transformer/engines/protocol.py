"""What an engine does: turn id lists into hypotheses, and score given pairs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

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


class Engine(Protocol):
    name: str

    def search(
        self, sources: Sequence[Ids], search: SearchOptions, n_best: int
    ) -> list[list[Candidate]]:
        """Each source's candidates, best first."""

    def sample(
        self, sources: Sequence[Ids], sampling: SamplingOptions, seed: int, count: int
    ) -> list[list[Candidate]]:
        """Each source's `count` random candidates. It batches them, so that the seed fixes all."""

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        """The log-probability of each target and its end."""
