"""A file that a client has sent, and for which nobody can give a flag."""

import re
from pathlib import Path

from transformer.formats.documents.plain import Wrapped
from transformer.formats.packing import Held
from transformer.formats.registry import format_to_translate
from transformer.formats.request import Request
from transformer.formats.units import Document
from transformer.text.languages import Languages


def open_upload(
    name: str, content: bytes, languages: Languages, encoding: str | None = None
) -> Document:
    """Return its document. Wrapped text is joined into paragraphs."""
    file, kind = Held(Path(name), encoding, content=content), format_to_translate(name)
    with file.reading():
        try:
            return kind.open(file, Request(*languages))
        except Wrapped:
            return kind.open(file, Request(*languages, paragraphs=True))


def translated_name(name: str) -> str:
    return re.sub(r"(?i)\.pot$", ".po", name)
