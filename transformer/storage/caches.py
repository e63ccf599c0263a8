"""Folders of what can be made again: in a run's `cache/`, and in the user's own."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from transformer.storage import files

_ENTRY = re.compile(r"(data|ctranslate2)-[0-9a-f]{16}")
_OUR_FILE = re.compile(
    r"(train|valid|test)\.((source|target)\.(ids|lengths)\.npy|json)"
    r"|model\.bin|config\.json|(shared|source|target)_vocabulary\.json"
)


def user_cache() -> Path:
    """Return our cache folder. It lies beside the hub's, so that HF_HOME moves both."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "transformer-nmt")


@contextlib.contextmanager
def filling(entry: Path, keep: int = 0) -> Iterator[Path]:
    """Yield a folder to fill. It becomes `entry`, and all but `keep` others of its kind go."""
    alike = [old for old in entries(entry.parent) if old.name[:-16] == entry.name[:-16]]
    others = sorted(set(alike) - {entry}, key=lambda old: -old.stat().st_mtime)
    for old in [*others[keep:], entry]:
        remove(old)
    with files.replacing(entry) as draft:
        draft.mkdir(parents=True)
        yield draft


def entries(cache: Path) -> list[Path]:
    return [path for path in cache.glob("*") if _ENTRY.fullmatch(path.name) and path.is_dir()]


def contents(entry: Path) -> list[Path]:
    """Return the files that we wrote in a cache entry."""
    return [path for path in entry.glob("*") if _OUR_FILE.fullmatch(path.name)]


def remove(entry: Path) -> None:
    if written := contents(entry):
        for path in written:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it holds something of the user's
            entry.rmdir()
