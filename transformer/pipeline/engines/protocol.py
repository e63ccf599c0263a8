"""What an engine does: turn id lists into hypotheses, and score given pairs."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np

from transformer import machine
from transformer.config.architecture import Architecture
from transformer.config.translation_options import DecodingOptions, SearchOptions

BATCH_TOKENS = 4096  # source tokens times hypotheses
BATCHES_PER_CORE = 4  # so that the cores end together
FEWEST_TOKENS = 512  # in a batch, below which a core is used poorly
SAMPLED_TOGETHER = 32  # sentences
Ids = Sequence[int]  # of one sentence, without tags, start or end: the engine adds those
Found = tuple[list[int], float]  # an output's ids, with its end unless it was cut; its log_prob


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
    ) -> list[list[Found]]:
        """Return each source's `count` likeliest outputs, in order and with no length penalty.

        A search ends once that many have finished, and no live hypothesis is better than all.
        """

    def sample(
        self, sources: Sequence[Ids], sampling: DecodingOptions, seed: int, count: int
    ) -> list[list[Found]]:
        """Return each source's `count` random outputs.

        It batches them, so that the seed fixes all.
        """

    def score(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[float]:
        """Return the log-probability of each target and its end."""

    def align(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Return each pair's attention in `alignment_layer`, as `[target, source]`.

        Tags and end tokens are left out.
        """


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
