"""The probe: a small fixed batch, and what the model computed on it in training.

CTranslate2 and the cached decoder each compute the model in a second way, and people edit the
model's code. So the probe is stored with the best weights, and whatever is to run those weights
must reproduce it first.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from transformer.text.ids import PAD, USUAL, SpecialIds, pad

LONGEST = 40  # ids: enough to show a change that affects only distant positions
SHORTEST = 3
# Engines differ by about 1e-4 in a log-probability, because they add in different orders.
ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 0.01, 0.001


@dataclass(frozen=True)
class Probe:
    sources: list[list[int]]  # each with its end id
    targets: list[list[int]]  # each with its start and end ids
    banned: list[int]  # ids that no translation holds, and that the softmax leaves out
    log_probs: list[float] = dataclasses.field(default_factory=list)  # of each id after a start

    @classmethod
    def random(
        cls,
        vocab_sizes: Sequence[int],
        lengths: Sequence[int] = (LONGEST, LONGEST),
        special: Sequence[SpecialIds] = (USUAL, USUAL),
        banned: Sequence[Sequence[int]] = ((), ()),
    ) -> "Probe":
        """Make a long pair and a short one. Each argument has the source's value and the target's.

        The ids are random, so that an exported model carries none of its training text.
        """
        generator = np.random.RandomState(0)
        sides = []
        for size, length, ids, excluded in zip(vocab_sizes, lengths, special, banned, strict=True):
            end = min(ids.end, size - 1)
            words = np.setdiff1d(np.arange(size), [PAD, end, *excluded])
            row = generator.choice(words, min(length, LONGEST)).tolist() if len(words) else []
            sides.append([[*row, end], [*row[::-1][:SHORTEST], end]])
        sources, targets = sides
        start = min(special[1].start, vocab_sizes[1] - 1)
        return cls(sources, [[start, *row] for row in targets], list(banned[1]))

    def inputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the source and the decoder's input, each `[2, length]` and padded with 0."""
        return pad(self.sources), pad([row[:-1] for row in self.targets])

    def log_probs_from(self, logits: np.ndarray) -> list[float]:
        """Return each target id's log-probability, given `[2, length, vocabulary]` logits."""
        log_probs = []
        for row_logits, target in zip(np.asarray(logits), self.targets, strict=True):
            labels = target[1:]
            scores = row_logits[: len(labels)].astype(np.float64)
            scores[:, self.banned] = -np.inf
            scores -= scores.max(-1, keepdims=True)
            scores -= np.log(np.exp(scores).sum(-1, keepdims=True))
            log_probs += scores[np.arange(len(labels)), labels].tolist()
        return log_probs

    def answered(self, logits: np.ndarray) -> "Probe":
        """Return this probe with the trained model's own answer."""
        log_probs = [round(value, 5) for value in self.log_probs_from(logits)]
        return dataclasses.replace(self, log_probs=log_probs)

    def agrees_with(self, log_probs: Sequence[float]) -> bool:
        if len(log_probs) != len(self.log_probs):
            return False
        return np.allclose(log_probs, self.log_probs, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)

    def agrees_with_logits(self, logits: np.ndarray) -> bool:
        return self.agrees_with(self.log_probs_from(logits))


def code_has_changed(folder: object) -> str:
    """Return the message for a model that nothing reproduces."""
    return (
        f"The model's code has changed since {folder} was trained: it no longer computes what "
        "it did with those weights. Put the code (and the folder's config.json) back as it was, or "
        "train again with another --checkpoint-folder or with --overwrite."
    )
