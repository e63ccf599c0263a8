"""What workbooks and Word files share: a zip archive of XML, in which only some parts change."""

import io
import zipfile
from collections.abc import Mapping

from transformer.errors import InputError
from transformer.localisation.formats.units import MAX_BYTES, read_bytes
from transformer.reading.packing import MIB, File

MAX_UNPACKED = 4 * MAX_BYTES


class Archive:
    def __init__(self, file: File) -> None:
        self._file, self.content = file, read_bytes(file)
        with file.reading():
            self._zip = zipfile.ZipFile(io.BytesIO(self.content))
        if sum(part.file_size for part in self._zip.infolist()) > MAX_UNPACKED:
            raise InputError(f"{file} unpacks to over {MAX_UNPACKED // MIB} MiB, the limit.")

    def names(self) -> list[str]:
        return self._zip.namelist()

    def text(self, name: str) -> str:
        with self._file.reading():
            return self._zip.read(name).decode()

    def with_parts(self, texts: Mapping[str, str]) -> bytes:
        """Return the archive with these parts in the place of its own."""
        if all(text == self.text(name) for name, text in texts.items()):
            return self.content
        packed = io.BytesIO()
        with self._file.reading(), zipfile.ZipFile(packed, "w") as copy:
            for part in self._zip.infolist():
                name = part.filename
                content = texts[name].encode() if name in texts else self._zip.read(part)
                copy.writestr(zipfile.ZipInfo(name, part.date_time), content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()
