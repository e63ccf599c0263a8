"""Train with a budget and no other setting, then score. Run it again to resume a run."""

import argparse
from pathlib import Path

from benchmarks import commands

TEST = "test_2016_flickr"


def flags_for(record: str, data: Path, minutes: float) -> tuple[list[str], list[str]]:
    """Those for training, and those for scoring. Without a test set, held-out pairs are scored."""
    return {
        "published": (
            [*commands.multi30k_training(data), "--size=tiny", f"--max-minutes={minutes}"],
            [*commands.multi30k(data, TEST), "--beam=5", "--tokenize=none"],
        ),
        "french": (
            [*commands.multi30k_training(data, "fr"), "--epochs=1"],
            commands.multi30k(data, TEST, "fr"),
        ),
        "spanish": ([str(data), "--max-steps=250"], []),
        "vietnamese": ([str(data), "--epochs=12"], []),
    }[record]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", choices=("published", "french", "spanish", "vietnamese"))
    parser.add_argument("data", type=Path, help="Multi30k's folder, or Tatoeba's file")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the run is kept")
    parser.add_argument("--minutes", type=float, default=60, help="the published record's budget")
    flags = parser.parse_args()
    training, scoring = flags_for(flags.record, flags.data, flags.minutes)
    resumed = (flags.runs / flags.record).exists()
    minutes = commands.train(flags.runs / flags.record, *training)
    spent = "resumed" if resumed else f"{minutes:.1f} min"
    report = commands.evaluate(flags.runs / flags.record, *scoring)
    low, high = report["bleu_interval"]
    print(
        f"{flags.record}: {spent}, BLEU {report['bleu']:.2f} ({low:.1f} to {high:.1f}), "
        f"chrF {report['chrf']:.2f}, {report['sentences']} sentences, beam {report['beam']}"
    )


if __name__ == "__main__":
    main()
