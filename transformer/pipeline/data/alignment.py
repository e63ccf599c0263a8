"""Signs that the two sides of a corpus are not what they are said to be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from transformer.errors import InputError
from transformer.pipeline.data.identifying import Votes, are_related, identify, is_known
from transformer.reading.request import Pair
from transformer.text.languages import Language, Languages

WINDOW = 30  # pairs whose lengths are compared at a time
MOST_WINDOWS = 500
REACH = 5  # lines by which the sides may have slipped
LARGE_SHARE = 0.05  # a large corpus from the web always has a few documents that are out of step
LEAST_SPREAD = 0.15  # of log lengths: a side that varies less is no evidence of anything


@dataclass(frozen=True)
class Misalignment:
    description: str
    is_large: bool
    slipped: np.ndarray  # for each pair, whether it is known to be out of step


def find_misalignment(sizes: np.ndarray) -> Misalignment | None:
    """Judge translations by their lengths, `[pairs, 2]`: a long source has a long target."""
    slipped = np.zeros(len(sizes), bool)
    rows = np.flatnonzero(sizes.all(1))  # a pair that is not yet translated is no evidence
    sizes = sizes[rows]
    window = min(WINDOW, len(sizes) - 2 * REACH)
    if window < 20:
        return None
    count = min(2 * len(sizes) // window, MOST_WINDOWS)
    starts = np.linspace(REACH, len(sizes) - window - REACH, count).astype(int)
    slips = [(start, shift) for start in starts if (shift := _shift_at(sizes, start, window))]
    if slips:
        reach = 2 * len(sizes) // MOST_WINDOWS + 4 * WINDOW
        for start, shift in slips:
            slipped[rows[_extent(sizes, start + window // 2, shift, reach)]] = True
        return Misalignment(
            f"The two sides look out of step from about pair {slipped.argmax() + 1:,} on: their "
            f"lengths agree better when shifted by {abs(slips[0][1])}. Look for a missing or extra "
            "line there.",
            len(slips) >= LARGE_SHARE * count,
            slipped,
        )
    lengths = np.log1p(sizes[:: len(sizes) // 100_000 + 1])
    varies = lengths.std(0).min() > LEAST_SPREAD
    if len(sizes) >= 100 and varies and _correlations(lengths[:, 0], lengths.T[1:])[0] < 0.15:
        description = (
            "The lengths of the two sides are unrelated, so they look out of step. If they are not "
            "translations of each other, give --task text."
        )
        return Misalignment(description, True, slipped)
    return None


def check_languages(pairs: Sequence[Pair], languages: Languages, what: str) -> None:
    """Refuse pairs whose text is clearly in other languages than those."""
    if not any(languages):
        return
    votes = [identify(pair[side] for pair in pairs) for side in (0, 1)]
    for side, name in enumerate(("source", "target")):
        said, said_of_other = languages[side], languages[1 - side]
        if said and _contradicts(votes[side], votes[1 - side], said, said_of_other):
            found = Language(votes[side].language or "").english_name
            raise InputError(
                f"The {name}s of the {what} are in {found}, but the {name} language "
                f"is {said}. To use the pairs as they stand, correct --source-lang and "
                "--target-lang. To use them the other way round, give --columns 2,1 or swap "
                "--source and --target."
            )


def _contradicts(votes: Votes, other_side: Votes, said: str, said_of_other: str | None) -> bool:
    found = votes.language
    # Where both sides look alike, one of them is a creole, a dialect or a mixture.
    if not found or are_related(found, said) or other_side.share_like(found) > 0.3:
        return False
    is_swapped = said_of_other is not None and are_related(found, said_of_other)
    return is_swapped or is_known(said)


def _shift_at(sizes: np.ndarray, start: int, window: int) -> int:
    """Return by how many lines the targets are off in that window; 0 if they are not."""
    source, target = np.log1p(sizes[start - REACH : start + window + REACH].T)
    shifted = np.lib.stride_tricks.sliding_window_view(target, window)  # from -REACH to REACH
    fits = _correlations(source[REACH:-REACH], shifted)
    return int(fits.argmax()) - REACH if fits.max() > max(0.7, fits[REACH] + 0.4) else 0


def _extent(sizes: np.ndarray, middle: int, shift: int, reach: int) -> slice:
    """Return the pairs around `middle`, within `reach`, over which the shifted targets fit best."""
    near = np.arange(max(middle - reach, 0), min(middle + reach, len(sizes)))
    source, target = np.log1p(sizes[near].T)
    shifted = np.log1p(sizes[np.clip(near + shift, 0, len(sizes) - 1), 1])
    expected = source + np.median(target - source)
    gain = np.abs(target - expected) - np.abs(shifted - expected)
    before, after = (np.cumsum(part) for part in (gain[near < middle][::-1], gain[near >= middle]))
    end = middle + int(after.argmax()) + 1
    # The last pairs have no later target to be compared with.
    return slice(middle - int(before.argmax()) - 1, None if end > len(sizes) - 2 * REACH else end)


def _correlations(source: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return how the lengths `source [pairs]` correlate with each row of `targets [rows, pairs]`.

    That is 1 where a side never varies, for then its lengths are no evidence of a fault.
    """
    both_vary = np.ptp(source) * np.ptp(targets, axis=1) > 0
    source, targets = source - source.mean(), targets - targets.mean(1, keepdims=True)
    norms = np.linalg.norm(source) * np.linalg.norm(targets, axis=1)
    return np.divide(targets @ source, norms, out=np.ones(len(targets)), where=both_vary)
