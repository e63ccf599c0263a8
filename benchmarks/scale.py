"""Time and peak memory of preparing generated corpora: reading, cleaning and tokenising."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

TRAIN = Path(__file__).parent.parent / "train.py"
WORDS, BLOCK = 50_000, 50_000


def generate(path: Path, pairs: int) -> None:
    """Sentences of 5 to 25 made-up words, with Zipf's frequencies, translated word for word."""
    rng = np.random.default_rng(0)
    lexicons = [
        np.array(
            ["".join(rng.choice(list(letters), 2 + len(str(i)) + i % 2)) for i in range(WORDS)],
            object,
        )
        for letters in ("aeioutnshrdlcmwfg", "aeiuäöenrstdhlgbk")
    ]
    frequencies = 1 / np.arange(1, WORDS + 1)
    with path.open("w", encoding="utf-8") as file:
        for done in range(0, pairs, BLOCK):
            ends = np.cumsum(rng.integers(5, 26, min(BLOCK, pairs - done))).tolist()
            words = rng.choice(WORDS, ends[-1], p=frequencies / frequencies.sum())
            left, right = (lexicon[words].tolist() for lexicon in lexicons)
            for a, b in zip([0, *ends], ends, strict=False):
                file.write(f"{' '.join(left[a:b])}.\t{' '.join(right[a:b])}.\n")


def measure(*arguments: str | Path) -> str:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, TRAIN, "--quiet", "--max-steps=1", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("train.py failed.")
    return f"{time.perf_counter() - began:.0f} s, peak {usage.ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="*", default=[500_000, 5_000_000])
    for pairs in parser.parse_args().pairs:
        with tempfile.TemporaryDirectory() as scratch:
            generate(data := Path(scratch, "pairs.tsv"), pairs)
            size = f"{pairs:,} pairs ({data.stat().st_size / 1e6:,.0f} MB)"
            for name, flags in ("with", []), ("without", ["--no-filter"]):
                result = measure(data, "--checkpoint-folder", Path(scratch, name), *flags)
                print(f"{size} to the first step, {name} the noise filter: {result}", flush=True)


if __name__ == "__main__":
    main()
