"""4,000 pairs for 6 minutes, with no other setting, in turns with another checkout of ours."""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import commands
from transformer import read_pairs

PAIRS, SCORED = 4000, 1000
Pairs = list[tuple[str, str]]


def splits(data: Path, language: str) -> tuple[Pairs, Pairs]:
    """To train on and to score. Of a single file, each source is drawn once at most."""
    if data.is_dir():
        train, test = (
            list(read_pairs(*commands.multi30k_files(data, split, language)))
            for split in ("train", "test_2016_flickr")
        )
        return train[:PAIRS], test
    pairs = list(dict(read_pairs(data)).items())
    random.Random(0).shuffle(pairs)
    return pairs[:PAIRS], pairs[PAIRS : PAIRS + SCORED]


def written(path: Path, language: str, pairs: Pairs) -> str:
    rows = ("\t".join(" ".join(side.split()) for side in pair) for pair in pairs)
    path.write_text("\n".join([f"en\t{language}", *rows]), encoding="utf-8")
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("data", nargs="+", help="de=FOLDER of Multi30k, or vi=FILE from Tatoeba")
    parser.add_argument("--seed", help="for both checkouts, in place of their default")
    flags = parser.parse_args()
    settings = ["--max-minutes=6", *([f"--seed={flags.seed}"] if flags.seed else [])]
    for language, _, data in (entry.partition("=") for entry in flags.data):
        for checkout in flags.other, commands.ROOT:
            with tempfile.TemporaryDirectory() as scratch:
                train, test = splits(Path(data), language)
                run, pairs = Path(scratch, "run"), written(Path(scratch, "a.tsv"), language, train)
                command = sys.executable, str(checkout / "train.py"), pairs, *settings
                subprocess.run([*command, f"--checkpoint-folder={run}"], check=True)
                report = commands.evaluate(run, written(Path(scratch, "b.tsv"), language, test))
            scores = f"chrF {report['chrf']:.2f}, BLEU {report['bleu']:.2f}"
            print(f"{language}, {checkout}: {scores}", flush=True)


if __name__ == "__main__":
    main()
