"""A picture of which source tokens each target token looked at."""

import io
from collections.abc import Sequence

import numpy as np

from transformer.errors import InputError
from transformer.installing import require

MOST_TOKENS = 150  # more cannot be read
MOST_CELLS = 400  # along one side of a grid of heads


def draw_attention(weights: np.ndarray, source: Sequence[str], target: Sequence[str]) -> bytes:
    """Return a PNG of `[target, source]` weights, or of a grid of them for layers and heads."""
    require("matplotlib", "A picture of the attention")
    from matplotlib.figure import Figure

    grid = weights if weights.ndim == 4 else weights[None, None]
    layers, heads = grid.shape[:2]
    if max(len(source) * heads, len(target) * layers) > (MOST_CELLS if heads > 1 else MOST_TOKENS):
        most = MOST_CELLS // max(layers, heads) if heads > 1 else MOST_TOKENS
        raise InputError(
            f"--attention draws at most {most} tokens a side. Give a shorter sentence."
        )
    cell = 0.3 if weights.ndim == 2 else 0.16  # inches
    size = 2.5 + heads * (0.2 + cell * len(source)), 1.8 + layers * (0.35 + cell * len(target))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(layers, heads, sharex=True, sharey=True, squeeze=False)
    for (layer, head), axes in np.ndenumerate(panels):
        image = axes.imshow(grid[layer, head], cmap="Blues", vmin=0, vmax=grid.max())
        # Without parse_math=False, two dollar signs in a token would start a formula.
        axes.set_xticks(range(len(source)), _labels(source), rotation=90, parse_math=False)
        axes.set_yticks(range(len(target)), _labels(target), parse_math=False)
        if weights.ndim == 4:
            axes.set_title(f"layer {layer}, head {head}", fontsize="medium")
    figure.colorbar(image, ax=panels, shrink=0.7)
    figure.supxlabel("source")
    figure.supylabel("translation")
    figure.savefig(png := io.BytesIO(), format="png", dpi=120)
    return png.getvalue()


def _labels(tokens: Sequence[str]) -> list[str]:
    """Return the labels for one axis.

    A piece that goes on with a word is marked, where the tokenizer marks one that starts it.
    """
    return [(t[1:] or "␣") if t.startswith("▁") else t if t == "</s>" else f"·{t}" for t in tokens]
