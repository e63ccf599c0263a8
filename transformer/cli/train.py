"""`transformer train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformer.cli.flags import parse
from transformer.config import TrainOptions
from transformer.errors import InputError

ABOUT = """Train a translator. Run the same command again to resume it.

examples:
  python train.py --epochs 20                    a demonstration, on the starter corpus
  python train.py pairs.tsv --max-minutes 30     the best model that half an hour gives
  python train.py --source train.en --target train.de --checkpoint-folder runs/en-de"""


def run(arguments: Sequence[str]) -> int:
    given = with_data(*parse(TrainOptions, arguments, "[FILE] [flags]", ABOUT))
    from transformer.pipeline import train

    train(**given)
    return 0


def with_data(given: dict[str, Any], words: list[str]) -> dict[str, Any]:
    """Take the arguments that are no flags as --data."""
    named = given.keys() & {"data", "source", "target", "dataset"}
    for word in words:
        if named or not (Path(word).exists() or Path(word).suffix[1:2].isalpha()):
            raise InputError(
                f"The argument {word!r} is stray: it follows no flag, and "
                f"{'the data is already named' if named else 'is not a file'}. See --help."
            )
    return {**given, "data": words} if words else given
