"""The run folder: the only code that knows what its files are called."""

import contextlib
import csv
import hashlib
import io
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformer.console import Say, command
from transformer.errors import InputError
from transformer.storage import caches, files, migration
from transformer.storage.record import BareRecord, Record, Run, Sides, TokenizerFile
from transformer.storage.weights import Weights

if TYPE_CHECKING:  # a bare Trainer's folder has no tokenizer
    from transformer.text.tokenizer import Tokenizer

EVENTS_SUFFIX = ".transformer-nmt"  # tells our TensorBoard files from anyone else's
_CHECKPOINT_FILE = re.compile(
    r"ckpt-(\d+)(\.index|\.data-\d+-of-\d+|_temp(_?[0-9a-f]{32})?)(\.temp\w+)?"
)
_CONVERTED = ".bin", ".json", ".model"
_TOKENIZERS = "tokenizer.model", "source.model", "target.model"


class RunFolder:
    """Creating one, or reading through it, writes nothing."""

    def __init__(self, path: str | os.PathLike[str], name: str | None = None) -> None:
        if "://" in os.fspath(path):
            raise InputError(f"{path} is not a local folder. Mount it, and give the mounted path.")
        self.name: str = name or (path.name if isinstance(path, RunFolder) else os.fspath(path))
        self.path = Path(path).expanduser().absolute()
        self.converted = self.path / "model.bin"  # of a CTranslate2 export
        # There, config.json is CTranslate2's own.
        own = self.path / "transformer.json"
        self.config = own if self.converted.exists() and own.exists() else self.path / "config.json"
        self._beside_converted = own
        self.weights = self.path / "model.safetensors"
        self.index = self.path / "checkpoint"
        self.history = self.path / "history.csv"
        self.validations = self.path / "validation.csv"
        self.curves = self.path / "curves.png"
        self.events = self.path / "tensorboard"
        self.trained_on = self.path / "trained_on.npy"
        self.frozen = self.path / "frozen.safetensors"  # what a large model's checkpoints share
        self.synthetic = self.path / "synthetic.tsv"  # these two are of a run with --monolingual
        self.stages = self.path / "stages.json"
        self.card = self.path / "README.md"  # of an export
        self.checks = self.path / "checks.json"  # of an imported model
        self._cache = self.path / "cache"
        self._lock = self.path / ".lock"

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return command(self.name)

    @property
    def reverse(self) -> "RunFolder":
        """The run that translates monolingual text back."""
        return RunFolder(self.path / "reverse")

    def clear_stages(self) -> None:
        """Delete what an earlier run with --monolingual left, if its note shows that it is ours."""
        if self.stages.exists():
            self.reverse.clear(lambda _: None)
            self.synthetic.unlink(missing_ok=True)
            self.stages.unlink()

    def has_stages(self) -> bool:
        """Return whether back-translation has done work here that a fresh start would lose."""
        return self.stages.exists() and (self.reverse.has_progress() or self.synthetic.exists())

    def read_table(self, path: Path) -> list[dict[str, str]]:
        if not path.is_file():
            return []
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def read_record(self) -> Record | BareRecord | None:
        """Return the folder's record, or None if it holds no run."""
        if not self.config.is_file():
            return None
        return migration.decode(self.config.read_bytes(), self.config)

    def write_record(self, record: Record | BareRecord) -> None:
        files.write_bytes(self.config, migration.encode(record))

    def write_converted_record(self, record: Record) -> None:
        files.write_bytes(self._beside_converted, migration.encode(record))

    def is_converted(self) -> bool:
        return self.config == self._beside_converted

    def read_tokenizers(self, record: Record) -> "Sides[Tokenizer]":
        from transformer.text.tokenizer import Tokenizer

        found = {}
        for entry in set(record.tokenizers.both()):
            path = self.path / entry.file
            if not path.is_file() or digest(content := path.read_bytes()) != entry.sha256:
                raise InputError(f"{path} is missing or not the run's own. Restore it from a copy.")
            found[entry] = Tokenizer(content, entry.ids)
        return Sides(*(found[entry] for entry in record.tokenizers.both()))

    def write_tokenizers(self, tokenizers: "Sides[Tokenizer]") -> None:
        for entry, tokenizer in zip(describe(tokenizers).both(), tokenizers.both(), strict=True):
            files.write_bytes(self.path / entry.file, tokenizer.model)

    def read_weights(self, lazily: bool = False) -> Weights:
        record = self.read_record()
        if self.checkpoint_files():
            way = f"`transformer train --checkpoint-folder {self}`"
            way = way if isinstance(record, Record) else "Trainer.fit"
            return Weights(self.weights, f"{way} rebuilds it from the run's checkpoints.", lazily)
        if self.weights.is_file() or (isinstance(record, Record) and not record.run):
            return Weights(self.weights, "Restore it from a copy.", lazily)
        if record:
            raise InputError(f"There is no trained model in {self} yet: its run has not saved.")
        if (self.path.parent / self.weights.name).is_file():
            raise InputError(f"{self} is not a run's folder. Did you mean {self.path.parent}?")
        raise InputError(
            f"There is no trained model in {self}. Train one with `python train.py`, or name "
            "its folder with --checkpoint-folder."
        )

    def write_table(self, path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
        text = io.StringIO()
        columns = list(dict.fromkeys(key for row in rows for key in row))
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        with files.unless_open_elsewhere(path):
            files.write_bytes(path, text.getvalue().encode())

    def data_cache(self, run: Run) -> Path:
        return self._cache / f"data-{run.cache}"

    def ctranslate2_cache(self, key: str) -> Path:
        return self._cache / f"ctranslate2-{key[:16]}"

    def checkpoint_files(self) -> dict[Path, list[Path]]:
        """Return the files of each checkpoint, whole or not, by prefix and oldest first."""
        found: dict[int, list[Path]] = {}
        for path in self.path.glob("ckpt-*"):
            if match := _CHECKPOINT_FILE.fullmatch(path.name):
                found.setdefault(int(match[1]), []).append(path)
        return {self.path / f"ckpt-{number}": found[number] for number in sorted(found)}

    def has_progress(self) -> bool:
        """Return whether anything was trained here that a fresh start would lose."""
        return self.weights.exists() or self.index.exists() or any(self.path.glob("ckpt-*.index"))

    def check_path(self, init_from: str | os.PathLike[str] | None) -> None:
        """Refuse a path that cannot serve a run."""
        if init_from and RunFolder(init_from).path.resolve() == self.path.resolve():
            raise InputError(
                f"--init-from never changes {self}, so choose another --checkpoint-folder."
            )
        if found := re.search(r"[*?\[]" if os.name == "nt" else r"[*?\[\\]", str(self.path)):
            raise InputError(
                f"TensorFlow cannot find its checkpoints under {self.path}, because it reads the "
                f"{found[0]!r} as a pattern. Rename the folder or choose another."
            )

    def check_writable(self) -> None:
        """Refuse a folder in which checkpoints would fail, or would replace somebody's files."""
        nearest = next(path for path in [self.path, *self.path.parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest} is not a folder that can be written to. Choose another.")
        if self.read_record() is None:
            for path in filter(Path.exists, self._results()):
                raise self.foreign(path)

    def check_room_for(self, record: Record) -> None:
        """Refuse a new run whose tokenizers would replace files that the old one does not own."""
        for path in {self.path / entry.file for entry in record.tokenizers.both()}:
            if path.exists() and path not in self._own_files():
                raise self.foreign(path)

    def of_another_trainer(self) -> InputError:
        return InputError(
            f"{self} holds a run of train.py or of prepare's batches, with its own tokenizer. Go "
            "on with those, translate with Translator.load, or give Trainer another folder."
        )

    def foreign(self, path: Path) -> InputError:
        return InputError(
            f"{self} holds a {path.name} that belongs to no run of ours (its config.json would "
            "say so), and training would replace that file. Choose another folder."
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
            names = [path.name for path in (*self._results(), self.config, self.index)]
            pattern = "|".join(map(re.escape, [*names, *_TOKENIZERS]))
            drafts = files.drafts(self.path, pattern) + files.drafts(self._cache, r"\w+-\w{16}")
            for draft in drafts:
                files.remove(draft)
            yield

    def check_free(self) -> None:
        """Refuse at once, and not after reading the data, if a training is running here."""
        if self._lock.exists():
            with self.training():
                pass

    def clear(self, say: Say) -> None:
        """Delete the run, and nothing else that the folder holds. The configuration goes last."""
        if self.has_progress():
            say(f"Deleting the old run in {self}. To resume the new one later, do not overwrite.")
        own = self._own_files()
        if self.config.exists():
            for entry in caches.entries(self._cache):
                caches.remove(entry)
        for path in own:
            files.remove(path)

    def model_files(self) -> set[Path]:
        """Return the resolved paths of a run's files here, and of those that it will write."""
        try:
            own = self._own_files() if self.read_record() else []
        except InputError:  # another program's folder
            return set()
        cached = [file for entry in caches.entries(self._cache) for file in caches.contents(entry)]
        return {file.resolve() for file in [*own, *cached, self._lock]} if own else set()

    def _own_files(self) -> list[Path]:
        record = self.read_record()
        if self.is_converted():
            return [path for path in self.path.iterdir() if path.suffix in _CONVERTED]
        entries = record.tokenizers.both() if isinstance(record, Record) else ()
        return [
            *self._results(),
            *(self.path / entry.file for entry in entries),
            self.index,
            *(path for paths in self.checkpoint_files().values() for path in paths),
            *self.events.glob(f"events.out.tfevents.*{EVENTS_SUFFIX}"),
            self.config,
        ]

    def _results(self) -> list[Path]:
        return [
            self.weights,
            self.frozen,
            self.history,
            self.validations,
            self.curves,
            self.trained_on,
        ]


def describe(tokenizers: "Sides[Tokenizer]") -> Sides[TokenizerFile]:
    """Return the description of the tokenizers that a record holds."""
    source, target = tokenizers.both()
    shared = source.model == target.model
    return Sides(
        TokenizerFile(
            "tokenizer.model" if shared else "source.model", digest(source.model), source.special
        ),
        TokenizerFile(
            "tokenizer.model" if shared else "target.model", digest(target.model), target.special
        ),
    )


def digest(*contents: bytes | memoryview) -> str:
    total = hashlib.sha256()
    for content in contents:
        total.update(content)
    return total.hexdigest()
