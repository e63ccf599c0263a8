"""Read (source, target) pairs from the files that people have. See docs/formats.md."""

from transformer.formats.packing import structured_format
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
    "structured_format",
]
