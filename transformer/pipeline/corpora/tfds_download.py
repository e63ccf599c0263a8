"""Downloads for a TFDS set that fail promptly, and that the user can replace by hand."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import urllib.request
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from transformer.console import say
from transformer.errors import InputError, require_private

# Seconds. The first applies to each of a host's addresses in turn, and GitHub has eight.
# The second limits silence, not the transfer, so a slow download may take as long as it needs.
CONNECT_TIMEOUT = 6.0
SILENCE_TIMEOUT = 30.0


def prepare(name: str, builder: Any) -> None:
    """Let TFDS prepare the set, but with our downloads in place of its own.

    Its own have no timeout, run in threads that outlive a failure or Ctrl-C, and cannot take by
    hand a file whose name is shared or unrecorded, as in opus and WMT.
    """
    import tensorflow_datasets as tfds

    if builder.data_path.exists():
        return
    folder = Path(builder.data_dir_root).expanduser() / "downloads"
    say(f"Downloading and preparing {name} in {folder.parent}. This happens once.")
    make_manager = require_private(builder, "_make_download_manager")

    def make_our_manager(**options: Any) -> Any:
        manager = make_manager(**options)
        manager.download = lambda urls: _download_all(builder, urls, folder)
        manager.download_and_extract = lambda urls: manager.extract(manager.download(urls))
        return manager

    builder._make_download_manager = make_our_manager
    # TFDS reuses an extraction by the archive's name, and sets share names such as dev.tgz.
    config = tfds.download.DownloadConfig(extract_dir=folder / "extracted" / builder.name)
    try:
        builder.download_and_prepare(download_config=config)
    except InputError:
        raise
    except Exception as error:  # A full disk, a damaged archive, a file that needs a licence.
        raise InputError(f"TFDS cannot prepare {name} in {folder.parent}: {error}") from error


def _download_all(builder: Any, urls: Any, folder: Path) -> Any:
    """Map a nest of addresses to files: those put there by hand, or else downloaded ones."""
    import tree

    infos = builder.url_infos or {}
    manual, cache = folder / "manual", folder / builder.name
    addresses = tree.map_structure(lambda url: getattr(url, "url", url), urls)
    paths = {}
    for url in tree.flatten(addresses):
        file_name = _file_name(url, infos)
        paths[url] = (manual if (manual / file_name).exists() else cache) / file_name
        if paths[url].parent == manual and not _is_intact(paths[url], infos.get(url)):
            raise InputError(f"{paths[url]} has the wrong checksum. Replace it with {url}")
    for url, path in paths.items():
        try:
            if not path.exists():
                _download(url, path, infos.get(url))
        except OSError as error:
            with contextlib.suppress(OSError):
                manual.mkdir(exist_ok=True)
            missing = [f"  {p.name}  from {u}" for u, p in paths.items() if not p.exists()]
            raise InputError(
                f"Cannot download {builder.name} ({_root_cause(error)}). Try again, or put these "
                f"files, not unpacked and under these names, in {manual}\n" + "\n".join(missing)
            ) from error
    return tree.map_structure(paths.__getitem__, addresses)


def _file_name(url: str, infos: dict[str, Any]) -> str:
    """Return the address's last part, with a tag in front if another file may share it."""
    name = url.rpartition("/")[2]
    if [other for other in infos if other.endswith(f"/{name}")] != [url]:
        name = f"{hashlib.sha256(url.encode()).hexdigest()[:8]}-{name}"
    return re.sub(r"[^\w.-]", "_", name)


def _download(url: str, path: Path, info: Any) -> None:
    import requests
    from tqdm.auto import tqdm

    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    with contextlib.ExitStack() as stack:
        stack.callback(partial.unlink, missing_ok=True)
        blocks: Iterable[bytes]
        if url.startswith("ftp:"):
            stream = stack.enter_context(urllib.request.urlopen(url, timeout=SILENCE_TIMEOUT))
            blocks = iter(lambda: stream.read(2**16), b"")
        else:
            timeout = (CONNECT_TIMEOUT, SILENCE_TIMEOUT)
            response = stack.enter_context(requests.get(url, stream=True, timeout=timeout))
            response.raise_for_status()
            blocks = response.iter_content(2**16)
        size = int(info.size) if info else None
        bar = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, leave=False, disable=None)
        with bar, partial.open("wb") as file:
            for block in blocks:
                bar.update(file.write(block))
        if not _is_intact(partial, info):
            raise OSError(f"{path.name} arrived with the wrong checksum")
        partial.replace(path)


def _is_intact(path: Path, info: Any) -> bool:
    from tensorflow_datasets.core.download import checksums

    return info is None or checksums.compute_url_info(path) == info


def _root_cause(error: BaseException) -> BaseException:
    """Return the innermost cause of an error.

    requests buries "Connection refused" under three layers of its own text.
    """
    while isinstance(error, Exception) and (cause := error.__cause__ or error.__context__):
        error = cause
        if isinstance(error, ConnectionError | TimeoutError):
            break
    return error
