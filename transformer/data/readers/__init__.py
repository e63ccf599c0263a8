"""Read (source, target) pairs from the files that people have. See docs/formats.md."""

from transformer.data.readers.files import structured_format
from transformer.data.readers.reader import Reader, read_lines, read_pairs
from transformer.data.readers.request import Pair

__all__ = ["Pair", "Reader", "read_lines", "read_pairs", "structured_format"]
