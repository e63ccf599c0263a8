"""The ids that are no text: padding, the unknown piece, the start and the end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

PAD = 0  # in every model


@dataclass(frozen=True)
class SpecialIds:
    unknown: int = 1
    start: int = 2
    end: int = 3


USUAL = SpecialIds()


def pad(rows: Sequence[Sequence[int]], least: int = 0) -> np.ndarray:
    """Return lists of ids as one array, padded with 0 to at least that many columns."""
    array = np.full((len(rows), max(least, *map(len, rows))), PAD, np.int32)
    for i, row in enumerate(rows):
        array[i, : len(row)] = row
    return array
