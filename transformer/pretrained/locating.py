"""From what a user calls a model to a stored one, which is imported the first time."""

import contextlib
import json
import os
import re
from pathlib import Path

from transformer.errors import InputError
from transformer.pretrained.repository import Folder, Hub, NoSuchModel
from transformer.storage import caches, files
from transformer.storage.run_folder import RunFolder, digest
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import base_language

_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@\w[\w./-]*)?")


def is_hub_name(name: str | os.PathLike[str]) -> bool:
    match = _HUB_NAME.fullmatch(name) if isinstance(name, str) else None
    return bool(match and not Path(match[1]).exists())


def open_model(name: str | os.PathLike[str]) -> StoredModel:
    """A run, an export, a folder in the hub's layout, or a hub's `owner/name[@revision]`."""
    folder = RunFolder(name)
    if is_hub_name(name):
        # It stands for the commit that was fetched first, so using it again needs no network.
        entry = folder.name.replace("/", "--")
    elif _in_hub_layout(folder):
        found = sorted((p.name, p.stat()) for p in folder.path.iterdir() if p.is_file())
        version = repr([(file, facts.st_size, facts.st_mtime_ns) for file, facts in found])
        place = os.fsencode(folder.path.resolve())
        entry = f"folder-{digest(place)[:16]}.{digest(version.encode())[:16]}"
    else:
        return StoredModel.read(folder)

    imported = RunFolder(caches.user_cache() / "models" / entry, folder.name)
    with contextlib.suppress(InputError):  # not there yet, or damaged
        return StoredModel.read(imported)
    from transformer.pretrained.importing import import_model

    repository = Hub(folder.name) if is_hub_name(name) else Folder(folder.path)
    for old in imported.path.parent.glob(entry if is_hub_name(name) else entry[:-16] + "*"):
        files.remove(old)
    import_model(repository, imported.path)
    return StoredModel.read(imported)


def open_opus_mt(source_lang: str, target_lang: str) -> StoredModel:
    """The classic model for these languages or, where there is none, the larger one."""
    pair = f"{base_language(source_lang)}-{base_language(target_lang)}"
    for kind in ("opus-mt", "opus-mt-tc-big"):
        with contextlib.suppress(NoSuchModel):
            return open_model(f"Helsinki-NLP/{kind}-{pair}")
    raise InputError(
        f"The hub has no OPUS-MT model for {pair}. Give --init-from a multilingual one, such as "
        "facebook/m2m100_418M, or leave it out to train from nothing."
    )


def _in_hub_layout(folder: RunFolder) -> bool:
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        return "model_type" in json.loads(folder.config.read_bytes())
    return False
