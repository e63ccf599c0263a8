"""Translated files, which wait a short time to be fetched by a name that nobody can guess."""

import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from transformer.localisation.formats.documents.plain import Wrapped
from transformer.localisation.formats.registry import format_to_translate
from transformer.localisation.formats.units import Document
from transformer.reading.packing import Held
from transformer.reading.request import Request
from transformer.text.languages import Languages

KEPT_SECONDS = 600
MOST_KEPT = 100  # then the oldest goes early


class Download(NamedTuple):
    path: Path
    name: str  # for the user's own disk; it never chooses a path on ours
    expires: float


class Downloads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: dict[str, Download] = {}

    def add(self, name: str, content: bytes) -> str:
        token = secrets.token_hex(24)
        (path := self._folder / token).write_bytes(content)
        self._kept[token + Path(name).suffix] = Download(
            path, name, time.monotonic() + KEPT_SECONDS
        )
        self.sweep()
        return token + Path(name).suffix

    def get(self, token: str) -> Download | None:
        self.sweep()
        return self._kept.get(token)

    def sweep(self) -> None:
        for token, download in list(self._kept.items()):
            if download.expires <= time.monotonic() or len(self._kept) > MOST_KEPT:
                self._kept.pop(token).path.unlink(missing_ok=True)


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


def translated_name(name: str, language: str) -> str:
    """Return a name that is not the source's: en.json gives en.de.json, and app.pot app.de.po."""
    path = Path(re.sub(r"(?i)\.pot$", ".po", name))
    return f"{path.stem}.{language}{path.suffix}"
