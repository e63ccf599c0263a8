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

from benchmarks import commands, peer
from transformer import Callback, train

WARM_UP, STEPS = 20, 60
FLOPS_PER_TOKEN = 14e6
WHOLE = "ours, an epoch with validation, saving and plotting: tokens/s"
PEAK = "matrix-product peak: tokens/s"


class _Enough(Exception):
    pass


class Stopwatch(Callback):
    """Notes the time and the tokens so far at each step, for two epochs after the warm-up."""

    def __init__(self) -> None:
        self.marks: list[tuple[float, float]] = []
        self.earlier, self.epoch_steps = 0.0, 0

    def on_step(self, trainer: Any) -> None:
        self.marks.append((time.time(), self.earlier + float(trainer.train_loss.count.numpy())))
        if self.epoch_steps and trainer.step == WARM_UP + 2 * self.epoch_steps:
            raise _Enough  # and not `stop`, to spare a last validation that nothing times

    def on_epoch_end(self, trainer: Any, row: dict[str, Any]) -> None:
        self.earlier, self.epoch_steps = self.marks[-1][1], self.epoch_steps or row["step"]

    def speed(self, after: int, steps: int) -> float:
        (began, before), (ended, then) = self.marks[after - 1], self.marks[after - 1 + steps]
        return (then - before) / (ended - began)


def ours(multi30k: Path, optimizer: str) -> dict[str, float]:
    watch = Stopwatch()
    source, target = commands.multi30k_files(multi30k, "train")
    valid_source, valid_target = commands.multi30k_files(multi30k, "val")
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(_Enough):
        train(
            source=source,
            target=target,
            valid_source=valid_source,
            valid_target=valid_target,
            checkpoint_folder=folder,
            epochs=20,
            positions="interleaved",  # as the peer has
            size="tiny",
            vocab_size=peer.VOCAB_SIZE,
            batch_tokens=peer.BATCH_TOKENS,
            dropout=peer.DROPOUT,
            optimizer=optimizer,
            callbacks=[watch],
            quiet=True,
        )
    epoch = watch.epoch_steps
    return {
        "ours, the steps alone: tokens/s": watch.speed(epoch + WARM_UP, epoch - WARM_UP),
        WHOLE: watch.speed(epoch + WARM_UP, epoch),
        "ours, the first epoch, which traces validation: tokens/s": watch.speed(WARM_UP, epoch),
        "ours: peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def theirs(opennmt: peer.Peer, name: str) -> float:
    log = "".join(opennmt.train(name, max_step=WARM_UP + STEPS, save_summary_steps=WARM_UP))
    speeds = [float(found) for found in re.findall(r"(\d+) target\)", log)]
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
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--optimizer", default="muon")
    flags = parser.parse_args()
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        opennmt = peer.Peer(
            peer.installed(flags.peer_env), flags.multi30k, Path(folder), peer.DROPOUT
        )
        for number in range(flags.rounds):
            figures = {"OpenNMT-tf: tokens/s": theirs(opennmt, f"round-{number}")}
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures |= pool.submit(ours, flags.multi30k, flags.optimizer).result()
            figures[PEAK] = matrix_peak() / FLOPS_PER_TOKEN
            rounds.append(figures)
    medians = {name: statistics.median(r[name] for r in rounds) for name in rounds[0]}
    for name, median in medians.items():
        values = ", ".join(f"{r[name]:,.0f}" for r in rounds)
        ratio = f", {median / medians['OpenNMT-tf: tokens/s']:.2f} x" if "tokens/s" in name else ""
        print(f"{name}: median {median:,.0f} ({values}){ratio}")
    print(f"Our share of the peak: {medians[WHOLE] / medians[PEAK]:.0%}")


if __name__ == "__main__":
    main()
