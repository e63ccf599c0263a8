"""Read (source, target) pairs from the files that people have. See docs/formats.md."""

from transformer.data.readers.files import structured_format
from transformer.data.readers.reader import Reader, read_lines, read_pairs

__all__ = ["Reader", "read_lines", "read_pairs", "structured_format"]
