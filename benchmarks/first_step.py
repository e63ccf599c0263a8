"""Seconds from `python train.py` to the end of its first step, on Multi30k."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import commands


def first_step(run: Path, *flags: str) -> float:
    """Then the run is stopped, and saves."""
    command = commands.train_command(run, "--epochs=20", "--log-every-steps=1", *flags)
    began = time.monotonic()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        if not any(re.match(r"Epoch 1/20, step \d+:", line) for line in process.stderr):
            raise SystemExit(f"This made no step: {' '.join(command)}")
        seconds = time.monotonic() - began
        process.terminate()
        process.communicate()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="a folder with train.en.gz, val.de.gz, ...")
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    rounds = []
    for _ in range(flags.rounds):
        with tempfile.TemporaryDirectory() as folder:
            raw = first_step(Path(folder), *commands.multi30k_training(flags.multi30k))
            cached = first_step(Path(folder))
        rounds.append((raw, cached, commands.wall_time("-c", "import tensorflow")))
    names = "from raw text", "resuming, with cached data", "python -c 'import tensorflow'"
    for name, seconds in zip(names, zip(*rounds, strict=True), strict=True):
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"{name}: {statistics.median(seconds):.1f} s ({spread})")


if __name__ == "__main__":
    main()
