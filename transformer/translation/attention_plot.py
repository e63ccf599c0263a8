"""A picture of which source tokens each target token looked at."""

import io
from collections.abc import Sequence

import numpy as np

from transformer.errors import InputError

MOST_TOKENS = 150  # more cannot be read


def draw_attention(weights: np.ndarray, source: Sequence[str], target: Sequence[str]) -> bytes:
    """Return the picture as a PNG."""
    from matplotlib.figure import Figure

    if max(weights.shape) > MOST_TOKENS:
        raise InputError(
            f"--attention draws at most {MOST_TOKENS} tokens a side. Give a shorter sentence."
        )
    figure = Figure(
        figsize=(2.5 + 0.3 * len(source), 1.8 + 0.3 * len(target)), layout="constrained"
    )
    axes = figure.subplots()
    figure.colorbar(axes.imshow(weights, cmap="Blues", vmin=0), shrink=0.7)
    # Without parse_math=False, two dollar signs in a token would start a formula.
    axes.set_xticks(range(len(source)), _labels(source), rotation=90, parse_math=False)
    axes.set_yticks(range(len(target)), _labels(target), parse_math=False)
    axes.set(xlabel="source", ylabel="translation")
    figure.savefig(png := io.BytesIO(), format="png", dpi=120)
    return png.getvalue()


def _labels(tokens: Sequence[str]) -> list[str]:
    """A piece that goes on with a word is marked, where the tokenizer marks one that starts it."""
    return [(t[1:] or "␣") if t.startswith("▁") else t if t == "</s>" else f"·{t}" for t in tokens]
