"""Multi30k's first 4,000 pairs for a fixed time, with or without 25,000 untranslated targets."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import commands
from transformer import read_pairs

PAIRS, LINES = 4000, 25_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path, help="the folder with train.en.gz and the others")
    parser.add_argument("--language", default="de")
    parser.add_argument("--minutes", default="12")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--monolingual", action="store_true", help="also give the last targets")
    flags = parser.parse_args()
    pairs = list(read_pairs(*commands.multi30k_files(flags.multi30k, "train", flags.language)))
    with tempfile.TemporaryDirectory() as scratch:
        sides = {
            "source": [source for source, _ in pairs[:PAIRS]],
            "target": [target for _, target in pairs[:PAIRS]],
        }
        if flags.monolingual:
            sides["monolingual"] = [target for _, target in pairs[-LINES:]]
        settings = [f"--max-minutes={flags.minutes}", f"--seed={flags.seed}"]
        for name, lines in sides.items():
            Path(scratch, name).write_text("\n".join(lines), encoding="utf-8")
            settings.append(f"--{name}={Path(scratch, name)}")
        run = Path(scratch, "run")
        minutes = commands.train(run, *settings)
        for split in "val", "test_2016_flickr":
            report = commands.evaluate(
                run, *commands.multi30k(flags.multi30k, split, flags.language)
            )
            print(f"{split}: chrF {report['chrf']:.2f}, BLEU {report['bleu']:.2f}")
    print(f"From the command to its end: {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
