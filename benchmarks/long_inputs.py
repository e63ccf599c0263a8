"""Peak memory of fine-tuning on sources of 1,024 tokens, with validation and its decoding."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks import commands
from transformer import read_pairs
from transformer.pipeline.corpora.sources import STARTER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--passages", type=int, default=200)
    flags = parser.parse_args()
    sentences = [source for source, _ in read_pairs(STARTER)]
    with tempfile.TemporaryDirectory() as scratch:
        with (data := Path(scratch, "pairs.jsonl")).open("w") as file:
            for first in range(flags.passages):  # each is too long, and is cut to 1,024 tokens
                passage = sentences[first * 40 :][:200]
                record = {"source": " ".join(passage), "target": " ".join(passage[:3])}
                print(json.dumps(record), file=file)
        options = f"--init-from={flags.model}", "--task=text", "--truncate", "--max-steps=5"
        peak = commands.peak_memory(
            commands.train_command(Path(scratch, "run"), str(data), *options)
        )
    print(f"Peak memory: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
