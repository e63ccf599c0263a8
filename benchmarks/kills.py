"""Kill one run at random moments, and compare its end with that of an unbroken run."""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import safetensors.numpy

TRAIN = Path(__file__).parent.parent / "train.py"
# A small model that saves at every other step, so that many kills land in a save.
FLAGS = "--epochs=8 --num-layers=1 --d-model=32 --d-ff=64 --save-every-steps=2 --log-every-steps=1"


def start(folder: Path) -> subprocess.Popen[str]:
    command = [sys.executable, str(TRAIN), *FLAGS.split(), f"--checkpoint-folder={folder}"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def finish(folder: Path) -> tuple[list[tuple[str, str, str]], dict[str, np.ndarray]]:
    process = start(folder)
    report = process.communicate()[1]
    if process.returncode:
        raise SystemExit(report)
    with (folder / "history.csv").open() as file:
        rows = [
            (row["epoch"], row["train_loss"], row["valid_loss"]) for row in csv.DictReader(file)
        ]
    return rows, safetensors.numpy.load_file(folder / "model.safetensors")


def kill(folder: Path, rng: random.Random, in_start_up: bool) -> str:
    """Returns the last line that the process wrote before its last wait."""
    process, line = start(folder), "nothing"
    assert process.stderr
    steps = 0 if in_start_up else rng.randint(1, 25)
    while steps:
        if not (line := process.stderr.readline()):
            raise SystemExit(f"The run ended by itself, with status {process.wait()}.")
        steps -= ": loss" in line
    time.sleep(rng.uniform(0, 8 if in_start_up else 0.2))
    process.kill()
    process.wait()
    return line.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()
    rng = random.Random(flags.seed)
    with tempfile.TemporaryDirectory() as scratch:
        broken = Path(scratch, "broken")
        for number in range(flags.kills):
            print(f"Kill {number + 1}, after: {kill(broken, rng, number % 5 == 0)}", flush=True)
        np.testing.assert_equal(finish(broken), finish(Path(scratch, "unbroken")))
    print(f"After {flags.kills} kills, the weights and the history equal the unbroken run's.")


if __name__ == "__main__":
    main()
