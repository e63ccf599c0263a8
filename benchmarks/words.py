"""Word accuracy against minutes on inflection or pronunciation: Yoyodyne and we.

Each run gets one core, and they go side by side. All are scored on the validation file.
"""

import argparse
import gzip
import json
import os
import queue
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks import commands

REQUIREMENT = "yoyodyne==0.5.27"
PEER_MODELS = "pointer-generator LSTM", "attentive LSTM", "rotary transformer"
Curve = list[tuple[float, float]]  # minutes, and the share of words that are right


def installed(environment: Path) -> Path:
    if not (environment / "bin" / "yoyodyne").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", REQUIREMENT], check=True)
    return environment / "bin" / "python"


def theirs(python: Path, model: str, train: Path, valid: Path, minutes: float) -> Curve:
    """One run, scored after each epoch. Its clock stops while it is scored."""
    script = Path(__file__).with_name("peer_words.py")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in ("train", train), ("valid", valid):
            Path(folder, name).write_bytes(gzip.decompress(path.read_bytes()))
        command = [str(python), str(script), model, folder, str(minutes)]
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout.splitlines()[-1])


def ours(train: Path, valid: Path, minutes: float) -> Curve:
    """One point, for the rate follows the budget. Its time is from the command to its exit."""
    first_line = gzip.decompress(train.read_bytes()).splitlines()[0]
    columns = ["--columns=1+3,2"] if first_line.count(b"\t") == 2 else []
    with tempfile.TemporaryDirectory() as folder:
        flags = str(train), *columns, f"--max-minutes={minutes}", "--quiet"
        taken = commands.train(Path(folder), *flags)
        return [(taken, commands.evaluate(Path(folder), str(valid))["exact_match"])]


def on_one_core_each(runs: list[Callable[[], Curve]]) -> list[Curve]:
    free = queue.SimpleQueue[int]()
    for core in os.sched_getaffinity(0):
        free.put(core)

    def pinned(run: Callable[[], Curve]) -> Curve:
        os.sched_setaffinity(0, [core := free.get()])  # of this thread, and what it starts
        try:
            return run()
        finally:
            free.put(core)

    with ThreadPoolExecutor(free.qsize()) as pool:
        return list(pool.map(pinned, runs))


def draw(curves: dict[str, Curve], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="tight")
    axes = figure.subplots()
    for name, curve in curves.items():
        minutes, shares = zip(*curve, strict=True)
        axes.plot(minutes, [100 * share for share in shares], marker="o", markersize=4, label=name)
    axes.set(xlabel="minutes, on one core", ylabel="validation words right, %")
    axes.set(xlim=(0, None), ylim=(0, 100))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", help="of STEM-train.tsv.gz and STEM-dev.tsv.gz, as SIGMORPHON's")
    parser.add_argument("--minutes", type=float, nargs="+", default=[2, 1, 0.5], help="our budgets")
    parser.add_argument("--peer-minutes", type=float, default=10)
    parser.add_argument("--peer-models", nargs="*", choices=PEER_MODELS, default=PEER_MODELS)
    parser.add_argument("--peer-env", type=Path, default=Path(".venv-yoyodyne"))
    parser.add_argument("--plot", type=Path, default=Path("words.png"))
    flags = parser.parse_args()
    train, valid = (Path(f"{flags.stem}-{split}.tsv.gz") for split in ("train", "dev"))
    peers = [
        partial(theirs, installed(flags.peer_env), model, train, valid, flags.peer_minutes)
        for model in flags.peer_models
    ]
    found = on_one_core_each([*peers, *(partial(ours, train, valid, m) for m in flags.minutes)])
    curves = {"transformer": sorted(point for (point,) in found[len(peers) :])}
    for model, curve in zip(flags.peer_models, found, strict=False):
        curves[f"Yoyodyne, {model}"] = curve
    for name, curve in curves.items():
        print(f"{name}:", ", ".join(f"{share:.1%} at {time:.1f} min" for time, share in curve))
    draw(curves, flags.plot)


if __name__ == "__main__":
    main()
