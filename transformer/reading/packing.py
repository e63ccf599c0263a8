"""Get a file's bytes out of whatever it is packed in."""

import importlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from transformer.errors import InputError
from transformer.storage.files import naming_the_temporary_folder

AnyPath = str | os.PathLike[str]

MIB = 1 << 20
BLOCK_BYTES = 1 << 16
# Text packs about fivefold, so a limit that follows the packed size stops a runaway file early.
MAX_EXPANSION = 200
ALWAYS_UNPACKED = 256 * MIB
MAX_UNPACKED = 65_536 * MIB

_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_NOT_CORPUS = re.compile(
    r"(^|/)([._]|(readme|licen[cs]e|copying|citation)\b|thumbs\.db|desktop\.ini)"
    r"|\.(md|pdf|html|ids|xml|dtd|scores)$",
    re.IGNORECASE,
)


def plain_name(name: str) -> PurePosixPath:
    """Return a file's name without its compression suffix."""
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in (*_COMPRESSORS, ".zip") else path


def suffix_of(name: str) -> str:
    """Return the suffix that tells a file's format, in lower case."""
    return ".zip" if name.lower().endswith(".zip") else plain_name(name).suffix.lower()


@dataclass(frozen=True)
class File:
    """A file on disk, or one member of a zip archive."""

    path: Path
    encoding: str | None = None
    member: str | None = None
    found: Path | None = None  # the archive or folder in which it was found, and not named

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return self.member or self.path.name

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @property
    def compressor(self) -> str | None:
        return _COMPRESSORS.get(PurePosixPath(self.name).suffix.lower())

    def size(self) -> int:
        return self.path.stat().st_size

    def contents(self) -> list["File"]:
        """Return the files in a zip archive, except notes and licences, or else the file itself."""
        import zipfile

        files = [self]
        if self.path.suffix.lower() == ".zip":
            with self.reading(), zipfile.ZipFile(self.path) as archive:
                members = [info for info in archive.infolist() if not info.is_dir()]
            members = [info for info in members if not _NOT_CORPUS.search(info.filename)]
            if not members:
                raise InputError(f"{self} holds no corpus. Unpack it and name the file to read.")
            self.check_unpacked(sum(info.file_size for info in members))
            files = [replace(self, member=info.filename, found=self.path) for info in members]
        elif self.compressor and MAX_EXPANSION * self.size() < ALWAYS_UNPACKED:
            # Unpacking is far quicker than parsing, so a small runaway file is refused up front.
            for _ in self.blocks():
                pass
        return files

    def check_unpacked(self, size: int) -> None:
        limit = min(max(ALWAYS_UNPACKED, MAX_EXPANSION * self.size()), MAX_UNPACKED)
        if size > limit:
            raise InputError(
                f"{self} unpacks to more than {limit // MIB:,} MiB, the limit for a packed file "
                "of its size. If it really is a corpus, unpack it to plain text first."
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a library raises for a damaged file into an InputError."""
        try:
            yield
        except (InputError, MemoryError, ImportError):
            raise
        except Exception as error:
            raise InputError(
                f"{self} cannot be read: {error}. Check that it is complete, readable, and of "
                "the type that its name says."
            ) from error

    def blocks(self) -> Iterator[bytes]:
        """Yield the unpacked bytes, a block at a time."""
        import zipfile

        with self.reading(), ExitStack() as stack:
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                stream = stack.enter_context(archive.open(self.member))
            else:
                stream = stack.enter_context(self.path.open("rb"))
            if self.compressor:
                stream = stack.enter_context(importlib.import_module(self.compressor).open(stream))
            size = 0
            while block := stream.read(BLOCK_BYTES):
                size += len(block)
                if self.compressor:
                    self.check_unpacked(size)
                yield block

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """Yield a path to the unpacked file, for libraries that cannot read a stream."""
        import tempfile

        if not (self.member or self.compressor):
            yield self.path
            return
        with naming_the_temporary_folder(), tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "unpacked")
            with path.open("wb") as copy:
                copy.writelines(self.blocks())
            yield path


class _StandardInput(File):
    def blocks(self) -> Iterator[bytes]:
        """Yield whatever has arrived, without waiting for a block to fill."""
        while block := sys.stdin.buffer.read1(BLOCK_BYTES):  # type: ignore[union-attr]
            yield block


@dataclass(frozen=True)
class Held(File):
    """One that is in memory."""

    content: bytes = b""

    def blocks(self) -> Iterator[bytes]:
        return (self.content[i : i + BLOCK_BYTES] for i in range(0, len(self.content), BLOCK_BYTES))

    def size(self) -> int:
        return len(self.content)


def standard_input(encoding: str | None) -> File:
    _check_encoding(encoding)
    return _StandardInput(Path("standard input"), encoding)


def existing_file(path: AnyPath, encoding: str | None) -> File:
    file = File(Path(path).expanduser(), encoding)
    with file.reading():
        if not file.path.exists():
            raise InputError(f"{file} does not exist. Check the path.")
        if file.path.is_dir():
            raise InputError(f"{file} is a folder. Name the file or files in it to read.")
    _check_encoding(encoding)
    return file


def files_in(folder: Path, encoding: str | None) -> list[File]:
    """Return a folder's files at any depth, sorted, without notes, licences and hidden files."""
    _check_encoding(encoding)
    names = sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )
    files = [File(folder / n, encoding, found=folder) for n in names if not _NOT_CORPUS.search(n)]
    if not files:
        raise InputError(f"{folder} is a folder with no file of pairs in it.")
    return files


def _check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise InputError(
            f"--encoding {encoding} is not known. Usual ones are utf-8, utf-16 and cp1252."
        ) from None
