"""Writing files and folders so that a reader sees the old or the new, never a part."""

import contextlib
import errno
import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from transformer.errors import InputError


@contextlib.contextmanager
def replacing(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, and then rename that to `path`.

    Without `overwrite`, a file that has appeared there is kept, and ours gets another name.
    """
    draft = path.with_name(f".{path.name}.{os.getpid()}.unfinished")
    try:
        yield draft
        for file in [draft, *draft.rglob("*")]:
            if file.is_file():
                with file.open("r+b") as stream:  # or a power cut could leave it empty
                    os.fsync(stream.fileno())
        destination = path if overwrite else _claim(path)
        draft.replace(destination)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        remove(draft)
    if destination != path:
        raise InputError(
            f"{path} appeared while this was running, and is kept. The result is in {destination}."
        )


def _claim(path: Path) -> Path:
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
    """What a killed `replacing` has left of files whose names match that pattern."""
    pattern = re.compile(rf"\.({names})\.\d+\.unfinished")
    return [path for path in folder.glob(".*") if pattern.fullmatch(path.name)]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
