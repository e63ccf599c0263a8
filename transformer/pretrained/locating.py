"""From what a user calls a model to a stored one, which is imported the first time."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from transformer.errors import InputError
from transformer.pretrained.repository import Folder, Hub
from transformer.storage import caches, files
from transformer.storage.run_folder import RunFolder, digest
from transformer.storage.stored_model import StoredModel

IMPORTER = 2  # raise this when importing changes, so that the cache's models are imported again
_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@\w[\w./-]*)?")


def is_hub_name(name: str | os.PathLike[str]) -> bool:
    match = _HUB_NAME.fullmatch(name) if isinstance(name, str) else None
    return bool(match and not Path(match[1]).exists())


def open_model(name: str | os.PathLike[str]) -> StoredModel:
    """Open a run, an export, a folder in the hub's layout, or a hub's `owner/name[@revision]`."""
    folder = RunFolder(name)
    if not (is_hub_name(name) or _in_hub_layout(folder)):
        return StoredModel.read(folder)
    stem, version = _entry(name)
    imported = RunFolder(_imports() / f"{stem}.{version}", folder.name)
    with contextlib.suppress(InputError):  # not there yet, or damaged
        return StoredModel.read(imported)

    from transformer.pretrained.importing import import_model

    repository = Hub(folder.name) if is_hub_name(name) else Folder(folder.path)
    with _importing():
        with contextlib.suppress(InputError):  # another process has just imported it
            return StoredModel.read(imported)
        for old in _imports().iterdir():
            if re.fullmatch(rf"{re.escape(stem)}(\.[0-9a-f]{{16}})?", old.name):
                files.remove(old)
        import_model(repository, imported.path)
    return StoredModel.read(imported)


def is_cached(name: str) -> bool:
    """Return whether a hub's model has been imported, and so opens without the network."""
    return (_imports() / ".".join(_entry(name))).is_dir()


def is_imported(stored: StoredModel) -> bool:
    """Return whether this is a model as it came, and not a run or an export that is made of one."""
    return stored.record.origin is not None and stored.folder.path.parent == _imports().absolute()


def _imports() -> Path:
    return caches.user_cache() / "models"


def _entry(name: str | os.PathLike[str]) -> tuple[str, str]:
    """Return a name for the model's import, and one for the version of what that follows from."""
    if is_hub_name(name):
        # It stands for the commit that was fetched first, so using it again needs no network.
        stem, listing = os.fspath(name).replace("/", "--"), []
    else:
        path = RunFolder(name).path.resolve()
        facts = sorted((file.name, file.stat()) for file in path.iterdir() if file.is_file())
        listing = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in facts]
        stem = f"folder-{digest(os.fsencode(path))[:16]}"
    return stem, digest(repr((IMPORTER, listing)).encode())[:16]


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    """Let one process import at a time. Any draft is then that of one which was killed."""
    import portalocker

    _imports().mkdir(parents=True, exist_ok=True)
    with (_imports() / ".lock").open("a") as lock:
        with contextlib.suppress(portalocker.LockException):  # some network drives have no locks
            portalocker.lock(lock, portalocker.LOCK_EX)
        for draft in files.drafts(_imports(), ".+"):
            files.remove(draft)
        yield


def _in_hub_layout(folder: RunFolder) -> bool:
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        return "model_type" in json.loads(folder.config.read_bytes())
    return False
