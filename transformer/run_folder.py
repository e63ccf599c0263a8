"""The run folder: the only code that knows what its files are called."""

import contextlib
import csv
import hashlib
import io
import json
import os
import re
import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from transformer import files
from transformer.architecture import Architecture
from transformer.errors import InputError
from transformer.tokenizer import Tokenizer

FORMAT = 1
_SAVE_FILE = re.compile(r"ckpt-(\d+)(\.index|\.data-\d+-of-\d+|_temp\w*)(\.temp\w+)?")


class RunFolder:
    """Creating one, or reading through it, writes nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in os.fspath(path):
            raise InputError(f"{path} is not a local folder. Mount it, and give the mounted path.")
        self.name = os.fspath(path)
        self.path = Path(path).expanduser().absolute()
        self.config = self.path / "config.json"
        self.tokenizer = self.path / "tokenizer.model"
        self.weights = self.path / "model.safetensors"
        self.index = self.path / "checkpoint"
        self.history = self.path / "history.csv"
        self.validations = self.path / "validation.csv"
        self.curves = self.path / "curves.png"
        self.events = self.path / "tensorboard"
        self.card = self.path / "README.md"  # of an export
        self._cache = self.path / "cache"
        self._lock = self.path / ".lock"

    def __str__(self) -> str:
        return shlex.quote(self.name)

    def read_config(self) -> dict[str, Any] | None:
        """The run's configuration, or None where the folder holds no run."""
        if not self.config.is_file():
            return None
        try:
            config = json.loads(self.config.read_bytes())
            version, _ = int(config["format"]), config["tokenizers"]
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.config} is damaged, or another program's. "
                "Restore it, or choose another --checkpoint-folder."
            ) from None
        if version > FORMAT:
            raise InputError(
                f"{self} has format {version}, and this release reads up to {FORMAT}. "
                "Upgrade transformer-nmt to open it."
            )
        return config

    def write_config(self, config: Mapping[str, Any]) -> None:
        text = json.dumps({"format": FORMAT, **config}, indent=2)
        files.write_bytes(self.config, text.encode() + b"\n")

    def read_tokenizer(self, config: Mapping[str, Any]) -> Tokenizer:
        with contextlib.suppress(OSError):
            content = self.tokenizer.read_bytes()
            if digest(content) == config["tokenizers"]["source"]["sha256"]:
                return Tokenizer(content)
        raise InputError(
            f"{self.tokenizer} is missing or not the run's own. Restore it from a copy."
        )

    def describe_tokenizer(self, tokenizer: Tokenizer) -> dict[str, Any]:
        """The `tokenizers` entry of the configuration."""
        side = {
            "file": self.tokenizer.name,
            "sha256": digest(tokenizer.model),
            **tokenizer.describe(),
        }
        return {"source": side, "target": side}

    def read_weights(self) -> dict[str, np.ndarray]:
        return _parse_weights(self._weight_bytes(), self.weights)

    def write_weights(self, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
        metadata = {"about": json.dumps(about)}  # one key, for the library writes them in any order
        files.write_bytes(self.weights, safetensors.numpy.save(dict(arrays), metadata))

    def read_model(self) -> "StoredModel":
        """What translating needs, read once, so that a training may replace the files meanwhile."""
        for name in ("model.bin", "saved_model.pb"):
            if (self.path / name).exists() and not self.weights.exists():
                raise InputError(
                    f"{self} holds a {name}: it is an export for CTranslate2 or TensorFlow to "
                    "open. Name the run itself, or an export in the default format."
                )
        config = self.read_config()
        if config is not None and not config["tokenizers"]:
            raise InputError(
                f"{self} was written by a bare Trainer, so it has no tokenizer and cannot "
                "translate text. Use Trainer.predict with your own tokenizer."
            )
        weights = self._weight_bytes()
        if config is None:
            raise InputError(f"{self} has weights but no config.json. Copy the whole folder.")
        return StoredModel(self, config, self.read_tokenizer(config), weights)

    def write_table(self, path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
        text = io.StringIO()
        columns = list(dict.fromkeys(key for row in rows for key in row))
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        files.write_bytes(path, text.getvalue().encode())

    def data_cache(self, key: str) -> Path:
        return self._cache / f"data-{key[:16]}"

    def ctranslate2_cache(self, key: str) -> Path:
        return self._cache / f"ctranslate2-{key[:16]}"

    @contextlib.contextmanager
    def caching(self, entry: Path) -> Iterator[Path]:
        """Yield a folder to fill. It becomes `entry`, and the others of its kind go."""
        for old in self._cache.glob(entry.name[:-16] + "[0-9a-f]" * 16):
            files.remove(old)
        with files.replacing(entry) as draft:
            draft.mkdir(parents=True)
            yield draft

    def save_files(self) -> dict[Path, list[Path]]:
        """The files of each save on the disk, whole or not, by its prefix; oldest first."""
        found: dict[int, list[Path]] = {}
        for path in self.path.glob("ckpt-*"):
            if match := _SAVE_FILE.fullmatch(path.name):
                found.setdefault(int(match[1]), []).append(path)
        return {self.path / f"ckpt-{number}": found[number] for number in sorted(found)}

    def has_progress(self) -> bool:
        """Whether anything was trained here that a fresh start would lose."""
        return self.weights.exists() or self.index.exists() or any(self.path.glob("ckpt-*.index"))

    def check_path(self, init_from: str | None) -> None:
        """Refuse a path that cannot serve a run."""
        if init_from and RunFolder(init_from).path.resolve() == self.path.resolve():
            raise InputError(
                f"--init-from never changes {self}, so choose another --checkpoint-folder."
            )
        if found := re.search(r"[*?\[]" if os.name == "nt" else r"[*?\[\\]", str(self.path)):
            raise InputError(
                f"TensorFlow cannot find its saves under {self.path}, because it reads the "
                f"{found[0]!r} as a pattern. Rename the folder or choose another."
            )

    def check_writable(self) -> None:
        """Refuse a folder in which saves would fail, or would replace somebody's files."""
        nearest = next(path for path in [self.path, *self.path.parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest} is not a folder that can be written to. Choose another.")
        if self.read_config() is None:
            for path in filter(Path.exists, self._results()):
                raise InputError(
                    f"{self} holds a {path.name} but no config.json, so it is not a whole run of "
                    "ours, and training would replace that file. Choose another folder."
                )

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Create the folder and keep other trainings out. The system frees the lock at any exit."""
        import portalocker  # slow to import, and translating has no use for it

        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock.open("a") as lock:
            try:
                portalocker.lock(lock, portalocker.LOCK_EX | portalocker.LOCK_NB)
            except portalocker.AlreadyLocked:
                raise InputError(
                    f"Another training is running in {self}. Wait for it, or choose another folder."
                ) from None
            except portalocker.LockException:  # as on some network drives
                warnings.warn(f"{self} has no file locks: never train twice at once.", stacklevel=1)
            for folder in (self.path, self._cache):
                for draft in folder.glob(f".*{files.UNFINISHED}"):
                    files.remove(draft)
            yield

    def check_free(self) -> None:
        """Refuse at once, and not after reading the data, if a training is running here."""
        if self._lock.exists():
            with self.training():
                pass

    def clear(self, say: Callable[[str], None]) -> None:
        """Delete the run, and nothing else that the folder holds. The configuration goes last."""
        if self.has_progress():
            say(f"Deleting the old run in {self}. To resume the new one later, do not overwrite.")
        saves = [path for paths in self.save_files().values() for path in paths]
        events = self.events.glob("events.out.tfevents.*")
        caches = [
            p for kind in ("data", "ctranslate2") for p in self._cache.glob(f"{kind}-{'?' * 16}")
        ]
        for path in [*self._results(), self.index, *saves, *events, *caches, self.config]:
            files.remove(path)

    def _results(self) -> list[Path]:
        return [self.weights, self.history, self.validations, self.curves, self.tokenizer]

    def _weight_bytes(self) -> bytes:
        if self.weights.is_file():
            return self.weights.read_bytes()
        if self.config.is_file():
            raise InputError(f"There is no trained model in {self} yet: its run has not saved.")
        if (self.path.parent / self.weights.name).is_file():
            raise InputError(f"{self} is not a run's folder. Did you mean {self.path.parent}?")
        raise InputError(
            f"There is no trained model in {self}. Train one with `python train.py`, or name "
            "its folder with --checkpoint-folder."
        )


@dataclass(frozen=True)
class StoredModel:
    folder: RunFolder
    config: dict[str, Any]
    tokenizer: Tokenizer
    weight_bytes: bytes

    @property
    def architecture(self) -> Architecture:
        return Architecture.from_json(self.config["architecture"])

    @property
    def source_limit(self) -> int:
        """The most tokens that are translated in one piece."""
        return self.config["longest"]["source"] * 3 // 2 + 10

    @property
    def target_limit(self) -> int:
        """The most tokens in a translation. It is fixed, so no sentence depends on its batch."""
        return self.config["longest"]["target"] * 3 // 2 + 20

    @property
    def position_limit(self) -> int:
        """The most tokens that can be scored: CTranslate2 holds its positions in a table."""
        return max(1024, self.source_limit, self.target_limit)

    def weights(self) -> dict[str, np.ndarray]:
        return _parse_weights(self.weight_bytes, self.folder.weights)

    def about_weights(self) -> dict[str, Any]:
        """The epoch, step and scores that the weights' header records."""
        length = int.from_bytes(self.weight_bytes[:8], "little")
        header = json.loads(self.weight_bytes[8 : 8 + length])
        return json.loads(header.get("__metadata__", {}).get("about", "{}"))

    def ctranslate2_copy(self) -> Path:
        """Where the converted copy of just these weights is, if there is one."""
        shape = json.dumps([self.config["architecture"], self.position_limit], sort_keys=True)
        return self.folder.ctranslate2_cache(
            digest(self.weight_bytes, self.tokenizer.model, shape.encode())
        )


def digest(*contents: bytes) -> str:
    total = hashlib.sha256()
    for content in contents:
        total.update(content)
    return total.hexdigest()


def _parse_weights(content: bytes, path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load(content)
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from None
