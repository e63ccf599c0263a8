"""Wall time from raw text to 30 BLEU on Multi30k's validation set, greedy: OpenNMT-tf and we."""

import contextlib
import itertools
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sacrebleu
from matplotlib.figure import Figure

from benchmarks import commands, peer
from transformer import read_pairs
from transformer.storage.run_folder import RunFolder

GOAL = 30
EPOCHS = 3  # our budget; with 2, the run ends just short of the goal
DROPOUT = 0.1  # for OpenNMT-tf, whose run is several times as long
# Trials must be long: at 300 steps the lowest loss goes to a rate too high to learn to translate.
TRIALS = list(itertools.product((0.0015, 0.003), (250, 500)))  # learning rate, warm-up
TRIAL_STEPS, SCORE_EVERY = 800, 200

Curve = list[tuple[float, float]]  # minutes, BLEU


def _params(rate: float, warm_up: int) -> dict:
    return {
        "learning_rate": rate,
        "decay_type": "InvSqrtDecay",
        "decay_params": {"warmup_steps": warm_up},
        "beam_width": 1,
        "maximum_decoding_length": 60,
    }


def best_trial(opennmt: peer.Peer) -> tuple[float, int]:
    """The setting with the lowest validation loss. The trials count towards nobody's time."""

    def loss(trial: tuple[float, int]) -> float:
        name, evaluation = "trial-{}-{}".format(*trial), {"steps": TRIAL_STEPS}
        log = "".join(opennmt.train(name, _params(*trial), evaluation, max_step=TRIAL_STEPS))
        found = float(re.findall(r"Evaluation result.*loss = ([\d.]+)", log)[-1])
        print(f"OpenNMT-tf, {name}: validation loss {found:.3f}", flush=True)
        return found

    with ThreadPoolExecutor(2) as pool:
        return min(zip(pool.map(loss, TRIALS), TRIALS, strict=True))[1]


def theirs(python: Path, multi30k: Path, folder: Path, most_minutes: float) -> Curve:
    """One run, scored as it goes, with the clock stopped while it is scored."""
    began = time.monotonic()
    opennmt = peer.Peer(python, multi30k, folder, DROPOUT)
    seconds = time.monotonic() - began  # from raw text to pieces
    params = _params(*best_trial(opennmt))
    references = [target for _, target in read_pairs(*commands.multi30k_files(multi30k, "val"))]
    evaluation = {"steps": SCORE_EVERY, "save_eval_predictions": True}
    curve, began = [], time.monotonic()
    with contextlib.closing(opennmt.train("race", params, evaluation)) as log:
        for line in log:
            if "Running evaluation" in line:
                seconds += time.monotonic() - began
            elif found := re.search(r"Evaluation result for step (\d+)", line):
                began = time.monotonic()
                pieces = folder / "race" / "eval" / f"predictions.txt.{found[1]}"
                outputs = opennmt.detokenize(pieces.read_text(encoding="utf-8").splitlines())
                bleu = sacrebleu.corpus_bleu(outputs, [references]).score
                curve.append((seconds / 60, bleu))
                print(
                    f"OpenNMT-tf, step {found[1]}: {seconds / 60:.2f} min, {bleu:.2f}", flush=True
                )
                if bleu >= GOAL or seconds > 60 * most_minutes:
                    break
    return curve


def ours(multi30k: Path, folder: Path) -> Curve:
    """One run, whose clock never stops: its best weights are scored while it goes on."""
    run, curve = folder / "ours", []
    flags = *commands.multi30k_training(multi30k), f"--epochs={EPOCHS}"
    began = time.time()
    with subprocess.Popen(
        commands.train_command(run, *flags), stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        weights, scored = RunFolder(run).weights, began
        for line in process.stderr:
            print(line, end="", flush=True)
            if weights.exists() and (written := weights.stat().st_mtime) > scored:
                scoring = "--beam=1", "--engine=ctranslate2"
                report = commands.evaluate(run, *commands.multi30k(multi30k, "val"), *scoring)
                curve.append(((written - began) / 60, report["bleu"]))
                print("We: {:.2f} min, BLEU {:.2f}".format(*curve[-1]), flush=True)
                scored = written
                if report["bleu"] >= GOAL:
                    break
        process.kill()
    return curve


def time_to_goal(curve: Curve) -> str:
    """A run is scored only now and then, so the goal fell between its last two points."""
    (before, _), (minutes, bleu) = [(0.0, 0.0), *curve][-2:]
    if bleu < GOAL:
        return f"still under {GOAL} BLEU at {minutes:.1f} min"
    return f"{GOAL} BLEU at {minutes:.1f} min, and not yet at {before:.1f}"


def draw(curves: dict[str, Curve], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="tight")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(*zip(*curve, strict=True), marker="o", markersize=4, label=name)
    axes.axhline(GOAL, color="grey", linestyle=":")
    axes.set(xlabel="minutes from raw text, on 2 cores", ylabel="validation BLEU, greedy")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = peer.arguments(__doc__)
    parser.add_argument("--most-minutes", type=float, default=60, help="of OpenNMT-tf's run")
    parser.add_argument("--plot", type=Path, default=Path("race.png"))
    flags = parser.parse_args()
    python = peer.installed(flags.peer_env)
    with tempfile.TemporaryDirectory() as folder:
        curves = {
            "OpenNMT-tf": theirs(python, flags.multi30k, Path(folder), flags.most_minutes),
            "transformer": ours(flags.multi30k, Path(folder)),
        }
    for name, curve in curves.items():
        print(f"{name}: {time_to_goal(curve)}")
    draw(curves, flags.plot)


if __name__ == "__main__":
    main()
