"""Which OPUS-MT models there are for a pair of languages, best first."""

import csv
import functools
from dataclasses import dataclass
from pathlib import Path

from transformer import machine
from transformer.text.languages import Language

PUBLISHER = "Helsinki-NLP"
BIG_MODEL_WEIGHTS = 240_000_000  # about those of a tc-big model
_HUB_CODES = {"fil": "tl", "nb": "no"}


@dataclass(frozen=True)
class Listing:
    model: str
    sources: list[str]
    targets: list[str]  # each a language, or its tag without the >> <<


@functools.cache
def entries() -> list[Listing]:
    lines = Path(__file__).with_name("catalogue.tsv").read_text("utf-8").splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return [
        Listing(
            row["model"], row["sources"].split(), [t.strip("<>") for t in row["targets"].split()]
        )
        for row in rows
    ]


def candidates(source: str, target: str, to_train: bool) -> list[str]:
    """Return the hub's names to try: the catalogue's, or else those that are usual."""
    names = [
        entry.model
        for entry in entries()
        if Language(source).closest(entry.sources, to_read=True)
        and Language(target).closest(entry.targets)
    ]
    if not names:
        bases = (Language(code).base for code in (source, target))
        pair = "-".join(_HUB_CODES.get(base, base) for base in bases)
        names = [f"opus-mt-tc-big-{pair}", f"opus-mt-{pair}", f"opus-tatoeba-{pair}"]
    copies = machine.training_copies(BIG_MODEL_WEIGHTS) if to_train else 3
    if copies * 4 * BIG_MODEL_WEIGHTS > machine.memory() / 2:  # the other half is for all else
        names.sort(key=lambda name: "-big-" in name)
    return [f"{PUBLISHER}/{name}" for name in names]
