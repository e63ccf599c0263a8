"""OpenNMT-tf, in an environment of its own, set up for the reference workload."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path

from benchmarks.commands import multi30k_files
from transformer import read_pairs
from transformer.text.ids import USUAL
from transformer.text.normalizing import normalize
from transformer.text.tokenizer import Tokenizer

REQUIREMENT = "OpenNMT-tf[tensorflow]==2.32.0"
VOCAB_SIZE, BATCH_TOKENS, DROPOUT = 8000, 2048, 0.3
MODEL = """\
import opennmt

def model():
    return opennmt.models.Transformer(
        source_inputter=opennmt.inputters.WordEmbedder(128),
        target_inputter=opennmt.inputters.WordEmbedder(128),
        num_layers=4, num_units=128, num_heads=4, ffn_inner_dim=256,
        dropout={dropout}, attention_dropout=0, ffn_dropout=0,
        share_embeddings=opennmt.models.EmbeddingsSharingLevel.ALL,
    )
"""


def arguments(description: str | None) -> argparse.ArgumentParser:
    """The flags that every comparison takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("multi30k", type=Path, help="a folder with train.en.gz, val.de.gz, ...")
    parser.add_argument(
        "--peer-env",
        type=Path,
        default=Path(".venv-opennmt"),
        help="made on first use, which needs Python 3.11 or 3.10",
    )
    return parser


def installed(environment: Path) -> Path:
    """The Python of an environment that has OpenNMT-tf."""
    if not (environment / "bin" / "onmt-main").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin" / "pip", "install", "-q", REQUIREMENT], check=True)
    return environment.absolute() / "bin" / "python"


class Peer:
    """Gets the same text as we do, already cut into the pieces of a tokenizer like ours."""

    def __init__(
        self,
        python: Path,
        multi30k: Path,
        folder: Path,
        dropout: float,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.folder, self.python = folder, python
        folder.mkdir(parents=True, exist_ok=True)
        for split in ("train", "val", "test_2016_flickr"):
            pairs = [tuple(map(normalize, p)) for p in read_pairs(*multi30k_files(multi30k, split))]
            if split == "train":
                self.tokenizer = tokenizer or Tokenizer.train(
                    [s for pair in pairs for s in pair], VOCAB_SIZE
                )
            for language, side in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
                lines = (
                    " ".join(self.tokenizer.pieces(ids)) for ids in self.tokenizer.encode(side)
                )
                self._write(f"{split}.{language}", "\n".join(lines) + "\n")
        pieces = self.tokenizer.pieces(range(USUAL.end + 1, len(self.tokenizer)))
        self._write("vocab", "\n".join(["<blank>", "<s>", "</s>", *pieces]) + "\n")
        self._write("model.py", MODEL.format(dropout=dropout))

    def train(
        self,
        name: str,
        params: dict | None = None,
        evaluation: dict | None = None,
        **train: int,
    ) -> Generator[str, None, None]:
        """Train a model in the folder `name`, yielding the log's lines. Closing this ends it."""
        config = {
            "model_dir": name,
            "data": {
                "train_features_file": "train.en",
                "train_labels_file": "train.de",
                "eval_features_file": "val.en",
                "eval_labels_file": "val.de",
                "source_vocabulary": "vocab",
                "target_vocabulary": "vocab",
            },
            "params": params or {},
            "eval": evaluation or {},
            "train": {
                "batch_size": BATCH_TOKENS,
                "effective_batch_size": None,
                "average_last_checkpoints": 0,
                **train,
            },
        }
        self._write(f"{name}.yml", json.dumps(config))
        main = str(self.python.with_name("onmt-main"))
        flags = "--model", "model.py", "--config", f"{name}.yml", "--auto_config", "train"
        return self._follow(main, *flags, *(["--with_eval"] if evaluation else []))

    def run(self, *arguments: str) -> str:
        """Run its Python to the end, and return the output."""
        return "".join(self._follow(*arguments))

    def _follow(self, *arguments: str) -> Generator[str, None, None]:
        with subprocess.Popen(
            [self.python, *arguments],
            cwd=self.folder,
            env={**os.environ, "TF_CPP_MIN_LOG_LEVEL": "2"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            assert process.stdout
            log = []
            try:
                for line in process.stdout:
                    log.append(line)
                    yield line
                if process.wait():
                    raise SystemExit(f"OpenNMT-tf failed:\n{''.join(log[-30:])}")
            finally:
                process.kill()

    def detokenize(self, lines: list[str]) -> list[str]:
        """The text of lines of pieces."""
        return [self.tokenizer.decode(self.tokenizer.ids(line.split())) for line in lines]

    def _write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8")
