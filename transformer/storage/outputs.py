"""Where a command's results go. Every output is checked here, before any work starts."""

import contextlib
import functools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from transformer.errors import InputError
from transformer.storage import files
from transformer.storage.run_folder import RunFolder

STANDARD_INPUT, STANDARD_OUTPUT = 0, 1
Input = str | Path | int  # a file, a folder or a file descriptor
_Identity = tuple[int, int]  # tells a file from every other, however it is named


@dataclass(frozen=True)
class Output:
    flag: str
    name: str | None  # None or "-" is standard output
    overwrite: bool
    advice: str = "Replace it with --overwrite, or choose another name."  # if it exists

    def __str__(self) -> str:
        return f"{self.flag} {self.name}" if self.path else "Standard output"

    @property
    def path(self) -> Path | None:
        """None for standard output, which may also be named as /dev/stdout."""
        if self.name in (None, "", "-"):
            return None
        path = Path(self.name or "").expanduser()
        is_standard_output = path.is_file() and _identity(path) == _identity(STANDARD_OUTPUT)
        return None if is_standard_output else path

    @contextlib.contextmanager
    def open_text(self) -> Iterator[TextIO]:
        if (path := self.path) is None:
            yield sys.stdout
            return
        with (
            self._draft(path) as draft,
            draft.open("w", encoding="utf-8", errors="replace") as file,
        ):
            yield file

    def write_bytes(self, content: bytes) -> None:
        if (path := self.path) is None:
            sys.stdout.buffer.write(content)
            return
        with self._draft(path) as draft:
            draft.write_bytes(content)

    @contextlib.contextmanager
    def _draft(self, path: Path) -> Iterator[Path]:
        if _is_device(path):  # it must not be renamed over
            yield path
            return
        path = path.resolve()
        with files.replacing(path, self.overwrite) as draft:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            if self.overwrite and path.exists():
                _copy_permissions(path, draft)


def _copy_permissions(old: Path, new: Path) -> None:
    if hasattr(os, "chown"):
        facts = old.stat()
        for owner in (-1, facts.st_uid):  # only root may give a file away; the group may be kept
            with contextlib.suppress(OSError):
                os.chown(new, owner, facts.st_gid)
    shutil.copymode(old, new)


def check_outputs(outputs: Sequence[Output], inputs: Iterable[Input]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or anyone's file."""
    read = _identities(inputs)
    taken: set[Path] = set()
    model_files = functools.cache(lambda folder: RunFolder(folder).model_files())
    check_writable = functools.cache(_check_writable)
    for output in outputs:
        path = output.path
        if _identity(path or STANDARD_OUTPUT) in read:
            raise InputError(f"{output} is the input, or one of the inputs. Choose another file.")
        if path is None:
            if sys.stdout is None:
                raise InputError("Standard output is closed. Name a file with --output.")
            continue
        if path.is_dir():
            raise InputError(f"{output} is a folder. Name a file.")
        if _is_device(path):
            continue
        path = path.resolve()
        if path in taken:
            raise InputError(f"{output} would be written twice. Choose different names.")
        taken.add(path)
        if any(path in model_files(folder) for folder in path.parents[:3]):
            raise InputError(f"{output} is a file of a model's own folder. Choose another file.")
        if path.exists() and not output.overwrite:
            raise InputError(f"{output.name} exists, and may hold a person's work. {output.advice}")
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise InputError(f"{output.name} is read-only, so it is not replaced.")
        check_writable(path.parent)


def _check_writable(parent: Path) -> None:
    nearest = next(folder for folder in (parent, *parent.parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {parent}: {error.strerror} ({nearest}).") from None


def _identities(inputs: Iterable[Input]) -> set[_Identity]:
    found: list[_Identity | None] = []
    for given in inputs:
        place = given if isinstance(given, int) else Path(given).expanduser()
        inside = place.rglob("*") if isinstance(place, Path) and place.is_dir() else [place]
        found += map(_identity, inside)
    return {identity for identity in found if identity}


def _identity(file: Path | int) -> _Identity | None:
    """Return None for anything but a regular file."""
    with contextlib.suppress(OSError):
        facts = os.stat(file)  # noqa: PTH116
        if stat.S_ISREG(facts.st_mode):
            return facts.st_dev, facts.st_ino
    return None


def _is_device(path: Path) -> bool:
    """Return whether the path is a device or a pipe."""
    return path.exists() and not path.is_file() and not path.is_dir()
