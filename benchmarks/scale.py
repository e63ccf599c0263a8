"""Time and peak memory of preparing generated corpora: reading, cleaning and tokenising."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import commands
from transformer import read_pairs

TRAIN = Path(__file__).parent.parent / "train.py"


def generate(path: Path, multi30k: Path, pairs: int) -> None:
    """Join two random captions for each pair, so that the noise filter sees real languages."""
    captions = [
        (" ".join(source.split()), " ".join(target.split()))
        for source, target in read_pairs(*commands.multi30k_files(multi30k, "train"))
    ]
    generator = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(pairs):
            first, second = generator.choices(captions, k=2)
            file.write(f"{first[0]} {second[0]}\t{first[1]} {second[1]}\n")


def measure(*arguments: str | Path) -> str:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, TRAIN, "--quiet", "--max-steps=1", *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("train.py failed.")
    return f"{time.perf_counter() - began:.0f} s, peak {usage.ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="the folder with train.en.gz and the others")
    parser.add_argument("pairs", type=int, nargs="*", default=[500_000, 5_000_000])
    flags = parser.parse_args()
    for pairs in flags.pairs:
        with tempfile.TemporaryDirectory() as scratch:
            generate(data := Path(scratch, "pairs.tsv"), flags.multi30k, pairs)
            size = f"{pairs:,} pairs ({data.stat().st_size / 1e6:,.0f} MB)"
            for name, switch in ("with", []), ("without", ["--no-filter"]):
                result = measure(data, "--checkpoint-folder", Path(scratch, name), *switch)
                print(f"{size} to the first step, {name} the noise filter: {result}", flush=True)


if __name__ == "__main__":
    main()
