"""What XLA would compile, and how much of it is padding: on Multi30k, and on 200 tokens to 20.

It trains for an epoch on the CPU's XLA path with a very small model, in an accelerator's batches.
"""

import argparse
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import commands
from transformer import Callback, read_pairs, train


class Count(Callback):
    def on_train_end(self, trainer: Any) -> None:
        batches = list(trainer._loop.data.train.epoch(0))
        real = sum(
            np.count_nonzero(source[target[:, 1] != 0]) + np.count_nonzero(target[:, 1:])
            for source, target in batches
        )
        every = sum(source.size + target[:, 1:].size for source, target in batches)
        shapes = {(source.shape, target.shape) for source, target in batches}
        print(
            f"{len(trainer._parts.placement.compiled)} compilations, "
            f"{len(shapes)} of them for training; "
            f"{1 - real / every:.1%} padding"
        )


def summaries(count: int) -> list[tuple[str, str]]:
    """Of 140 to 250 words each, with 10 to 30 of those as the target."""
    rng, words = random.Random(0), [a + b for a in "bdfgklmnprst" for b in ("a", "en", "ir", "ox")]
    sources = [rng.choices(words, k=rng.randint(140, 250)) for _ in range(count)]
    return [(" ".join(own), " ".join(own[: rng.randint(10, 30)])) for own in sources]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    pairs = list(read_pairs(*commands.multi30k_files(parser.parse_args().multi30k, "train")))
    options: dict[str, Any] = {
        "num_layers": 1,
        "d_model": 8,
        "num_heads": 1,
        "d_ff": 8,
        "epochs": 1,
    }
    count = Count()
    options |= {"jit_compile": True, "quiet": True, "batch_tokens": 2048, "callbacks": [count]}
    for name, data in ("Multi30k", pairs), ("200 to 20", summaries(10_000)):
        print(name, end=": ")
        with tempfile.TemporaryDirectory() as folder:
            train(data, checkpoint_folder=folder, **options)


if __name__ == "__main__":
    main()
