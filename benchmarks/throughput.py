"""Training speed on the reference workload: OpenNMT-tf and we, in turns, each in a new process."""

import contextlib
import multiprocessing
import re
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import peer
from transformer import Callback, train

WARM_UP, STEPS = 20, 60
FLOPS_PER_TOKEN = 14e6


class _Enough(Exception):
    pass


class Stopwatch(Callback):
    """Notes the time and the tokens so far at each step, until the measured steps are over."""

    def __init__(self, whole_epoch: bool) -> None:
        self.earlier = 0.0
        self.marks: list[tuple[float, float]] = []
        self.steps = 10**9 if whole_epoch else STEPS

    def on_step(self, trainer: Any) -> None:
        self.marks.append((time.time(), self.earlier + float(trainer.train_loss.count.numpy())))
        if trainer.step == WARM_UP + self.steps:
            raise _Enough  # and not `stop`, to spare a last validation that nothing times

    def on_epoch_end(self, trainer: Any, row: dict[str, Any]) -> None:
        self.earlier, self.steps = self.marks[-1][1], min(self.steps, row["step"])

    def speed(self, steps: int) -> float:
        (began, before), (ended, after) = self.marks[WARM_UP - 1], self.marks[WARM_UP - 1 + steps]
        return (after - before) / (ended - began)


def ours(multi30k: Path, optimizer: str, whole_epoch: bool, launched: float) -> dict[str, float]:
    watch, name = Stopwatch(whole_epoch), f"ours, {optimizer}"
    source, target = peer.multi30k_files(multi30k, "train")
    valid_source, valid_target = peer.multi30k_files(multi30k, "val")
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(_Enough):
        train(
            source=source,
            target=target,
            valid_source=valid_source,
            valid_target=valid_target,
            checkpoint_folder=folder,
            epochs=20,
            size="tiny",
            vocab_size=peer.VOCAB_SIZE,
            batch_tokens=peer.BATCH_TOKENS,
            dropout=peer.DROPOUT,
            optimizer=optimizer,
            callbacks=[watch],
            quiet=True,
        )
    figures = {f"{name}: tokens/s": watch.speed(STEPS)}
    if whole_epoch:
        figures[f"{name}, with validation and saving: tokens/s"] = watch.speed(watch.steps)
    figures[f"{name}: seconds from raw text to the first step"] = watch.marks[0][0] - launched
    figures[f"{name}: peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return figures


def theirs(opennmt: peer.Peer, name: str) -> float:
    opennmt.configure(name, max_step=WARM_UP + STEPS, save_summary_steps=WARM_UP)
    speeds = [float(found) for found in re.findall(r"(\d+) target\)", opennmt.train())]
    return statistics.harmonic_mean(speeds[1:])


def matrix_peak() -> float:
    """NumPy's best product of large matrices here, in FLOP a second."""
    a, seconds = np.ones((2048, 2048), np.float32), []
    for _ in range(10):
        began = time.perf_counter()
        np.matmul(a, a.copy())
        seconds.append(time.perf_counter() - began)
    return 2 * 2048**3 / min(seconds)


def main() -> None:
    parser = peer.arguments(__doc__)
    parser.add_argument(
        "--whole-epoch", action="store_true", help="also time validation and saving"
    )
    flags = parser.parse_args()
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        opennmt = peer.Peer(flags.peer_env, flags.multi30k, Path(folder), peer.DROPOUT)
        for number in range(flags.rounds):
            figures = {"OpenNMT-tf: tokens/s": theirs(opennmt, f"round-{number}")}
            for optimizer, whole in ("muon", flags.whole_epoch), ("adam", False):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    figures |= pool.submit(
                        ours, flags.multi30k, optimizer, whole, time.time()
                    ).result()
            figures["matrix-product peak: tokens/s"] = matrix_peak() / FLOPS_PER_TOKEN
            rounds.append(figures)
    medians = {name: statistics.median(r[name] for r in rounds) for name in rounds[0]}
    for name, median in medians.items():
        values = ", ".join(f"{r[name]:,.0f}" for r in rounds)
        ratio = f", {median / medians['OpenNMT-tf: tokens/s']:.2f} x" if "tokens/s" in name else ""
        print(f"{name}: median {median:,.0f} ({values}){ratio}")


if __name__ == "__main__":
    main()
