"""The only code that knows a file format. `registry.py` lists them, and `units.py` models them."""

from transformer.formats.reader import (
    NoPairs,
    Reader,
    read_lines,
    read_pairs,
    read_side,
    side_languages,
)
from transformer.formats.request import Pair

__all__ = [
    "NoPairs",
    "Pair",
    "Reader",
    "read_lines",
    "read_pairs",
    "read_side",
    "side_languages",
]
