"""Writing files and folders so that a reader sees the old or the new, never a part."""

import contextlib
import ctypes
import errno
import itertools
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from transformer.console import warn
from transformer.errors import InputError

_LONGEST_IN_DRAFT = 56  # characters of a name, so that a draft's stays within 255 bytes


@contextlib.contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, and then rename that to `path`.

    Without `overwrite`, a file that has appeared there is kept, and ours gets another name.
    """
    draft = path.with_name(f".{path.name[:_LONGEST_IN_DRAFT]}.{os.getpid()}.unfinished")
    try:
        with naming(path):
            yield draft
            for file in [draft, *draft.rglob("*")]:
                if file.is_file():
                    with file.open("r+b") as stream:  # or a power cut could leave it empty
                        os.fsync(stream.fileno())
            destination = path if overwrite else claim(path)
            _rename(draft, destination)
    finally:
        remove(draft)
    if destination != path:
        raise InputError(
            f"{path} appeared while this was running, and is kept. The result is in {destination}."
        )


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Enclose the writing of `path`, so that a failure such as a full disk names it."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def for_tensorflow(folder: Path) -> Path:
    """Return a name by which TensorFlow can open a folder.

    On Windows it opens no path with a letter outside ASCII, so there this is the folder's short
    name, which only a folder that exists has.
    """
    folder = folder.absolute()
    if sys.platform == "win32" and not str(folder).isascii():
        folder.mkdir(parents=True, exist_ok=True)
        short = ctypes.create_unicode_buffer(2**15)
        ctypes.windll.kernel32.GetShortPathNameW(str(folder), short, len(short))
        if not (short.value and short.value.isascii()):
            raise InputError(
                f"On Windows, TensorFlow cannot open {folder}, for its path has a letter outside "
                f"ASCII and no short name. Choose a folder such as {folder.anchor}runs."
            )
        return Path(short.value)
    return folder


def keep_private(path: Path) -> None:
    """Let only its owner open a file or folder, because it holds a user's training text."""
    with contextlib.suppress(OSError):  # some drives have no permissions
        path.chmod(0o700 if path.is_dir() else 0o600)


def _rename(draft: Path, path: Path) -> None:
    """Rename a draft to its final name.

    Windows renames nothing onto a folder, nor onto a file while someone is reading it.
    """
    if draft.is_dir() and path.is_dir():
        path.rmdir()  # which fails unless it is empty
    for _ in range(20 if sys.platform == "win32" else 0):
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.25)
    draft.replace(path)


@contextlib.contextmanager
def unless_open_elsewhere(path: Path) -> Iterator[None]:
    """Skip the writing of a report that a program such as Excel has locked."""
    try:
        yield
    except InputError as error:
        if not isinstance(error.__cause__, PermissionError):
            raise
        warn(f"{path} is not updated while another program holds it. Training goes on.")


def claim(path: Path) -> Path:
    """Create an empty file at `path` or, if that is taken, at a numbered name beside it."""
    candidate, numbers = path, itertools.count(1)
    while True:
        try:
            candidate.touch(exist_ok=False)
        except FileExistsError:
            candidate = path.with_name(f"{path.stem}.new-{next(numbers)}{path.suffix}")
        else:
            return candidate


@contextlib.contextmanager
def naming_the_temporary_folder() -> Iterator[None]:
    """Say where the space ran out, which the error of a nameless temporary file does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise
        raise InputError(
            f"The temporary folder {tempfile.gettempdir()} has no room for the data "
            f"({error.strerror}). Free some space there, or set TMPDIR to a folder that has more."
        ) from error


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def drafts(folder: Path, names: str) -> list[Path]:
    """Return what a killed `replacing` has left of files whose names match that pattern."""
    pattern = re.compile(rf"\.({names})\.\d+\.unfinished")
    return [path for path in folder.glob(".*") if pattern.fullmatch(path.name)]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
