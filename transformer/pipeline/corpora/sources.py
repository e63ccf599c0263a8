"""From the data options to streams of pairs: files, TFDS, a list, or the starter corpus."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from transformer.config.options import DataOptions, TrainOptions
from transformer.console import Say, flag, warn
from transformer.errors import InputError
from transformer.pipeline.corpora.reader import Reader
from transformer.reading.request import Pair
from transformer.reading.text import one_line
from transformer.text.languages import Languages
from transformer.text.normalizing import normalize

STARTER = Path(__file__).parents[2] / "data" / "starter.tsv"
PREFIXES = {"train": "", "valid": "valid_", "test": "test_"}  # of each split's options
SPLIT_NAMES = {"train": "training data", "valid": "validation data", "test": "test data"}


class Sources:
    """Each split's pairs, normalised unless `verbatim`. A split that is not named is absent."""

    def __init__(self, options: DataOptions, verbatim: bool = False, edition: int = 2) -> None:
        self._options, self.verbatim, self._edition = options, verbatim, edition
        self._languages = options.source_lang, options.target_lang
        self._splits: dict[str, Iterable[Pair]] = {}
        self.fingerprints: dict[str, str] = {}  # of each split that has been read to its end
        if options.dataset:
            self._open_dataset(options.dataset)
        for split in PREFIXES:
            self._open(split)  # now, so that a missing file is found before a long read
        self.starter = "train" not in self._splits
        if self.starter:
            if options.source_lang or options.target_lang or options.columns or self._splits:
                raise InputError("Name the training data too: --data, or --source and --target.")
            self._languages = "en", "de"
            self._splits["train"] = Reader(STARTER)

    def __contains__(self, split: str) -> bool:
        return split in self._splits

    @property
    def languages(self) -> Languages:
        """As given or, once the training data has been read, as it names them."""
        if not (train := self.reader):
            return self._languages
        return self._languages[0] or train.source_lang, self._languages[1] or train.target_lang

    @property
    def reader(self) -> Reader | None:
        """That of the training data, if it is in files."""
        train = self._splits["train"]
        return train if isinstance(train, Reader) else None

    def first_pairs(self, most: int) -> list[Pair]:
        """Return the start of the training data as it was written, without empty sides."""
        pairs = itertools.islice(self._splits["train"], most)
        return [(source, target) for source, target in pairs if source.strip() and target.strip()]

    def report(self, say: Say) -> None:
        """Tell what the readers chose and left out."""
        for reader in self._splits.values():
            if isinstance(reader, Reader):
                for note in reader.notes:
                    (warn if note in reader.warnings else say)(note)

    def read(self, split: str) -> Iterator[Pair]:
        if split != "train":
            self._open(split)  # again, to take the direction that the training data has settled
        digest, pairs = hashlib.sha256(), self._splits[split]
        between = "\0" if self.verbatim else "\t"

        def cleaned(text: str) -> str:
            if self.verbatim:
                return normalize(text, verbatim=True) if text.strip() else ""
            has_lines = isinstance(pairs, Reader) and not text.isprintable()
            return normalize(one_line(text) if has_lines else text)

        for source, target in pairs:
            source, target = cleaned(source), cleaned(target)
            digest.update(f"{source}{between}{target}\n".encode())
            yield source, target
        self.fingerprints[split] = digest.hexdigest()

    def place(self, split: str, number: int) -> str:
        """Return where the pair stands that was read last, which is the split's `number`th."""
        pairs = self._splits[split]
        return (
            pairs.place() if isinstance(pairs, Reader) else f"{SPLIT_NAMES[split]}, pair {number}"
        )

    def fingerprint(self, split: str) -> str:
        """Return a hash that depends only on the pairs, and not on their file's name or format."""
        if split not in self.fingerprints:
            for _ in self.read(split):
                pass
        return self.fingerprints[split]

    def _open_dataset(self, name: str) -> None:
        from transformer.devices import prepare_cpu, prepare_tpu
        from transformer.pipeline.corpora.tfds import load_splits

        options = self._options
        if options.data is not None or options.source or options.target:
            raise InputError("Give --dataset or files, not both.")
        if getattr(options, "device", None) in ("auto", "tpu"):
            prepare_tpu()
        prepare_cpu()  # reading starts TensorFlow, after which its threads are settled
        splits = load_splits(name, source_lang=options.source_lang, target_lang=options.target_lang)
        self._languages = splits.source_lang, splits.target_lang
        self._splits = {s: pairs for s in PREFIXES if (pairs := getattr(splits, s)) is not None}

    def _open(self, split: str) -> None:
        options, names = self._options, file_options(split)
        data, source, target = map(vars(options).get, names)
        if bool(source) != bool(target):
            raise InputError(f"{flag(names[1])} and {flag(names[2])} go together: give both.")
        if data is not None and source:
            raise InputError(
                f"Give {flag(names[0])} or {flag(names[1])} with its target, not both."
            )
        if data is not None and not are_paths(data):
            self._splits[split] = _checked_pairs(data, names[0])
        elif data is not None or source:
            languages = self.languages if "train" in self._splits else self._languages
            self._splits[split] = Reader(
                source or data or [],
                target,
                source_lang=languages[0],
                target_lang=languages[1],
                columns=options.columns,
                encoding=options.encoding,
                sheet=options.sheet,
                split=split if isinstance(options, TrainOptions) else "test",
                edition=self._edition,
            )


def file_options(split: str) -> list[str]:
    return [PREFIXES[split] + name for name in ("data", "source", "target")]


def are_paths(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) and value else [value]
    return all(isinstance(item, str | os.PathLike) for item in items)


def _checked_pairs(data: Any, name: str) -> list[Pair]:
    if not isinstance(data, list) or not data:
        raise InputError(
            f"{name} must be a path, or a list of (source, target) pairs that is not empty."
        )
    for number, pair in enumerate(data, 1):
        if not isinstance(pair, tuple | list) or [isinstance(s, str) for s in pair] != [True, True]:
            raise InputError(f"Item {number} of {name} is not a pair of strings: {pair!r:.200}")
    return data
