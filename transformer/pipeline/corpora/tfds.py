"""Sentence pairs from any translation set in TensorFlow Datasets (TFDS).

TFDS takes seconds to import, so each function imports it when called.
"""

from __future__ import annotations

import contextlib
import difflib
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.runtime_version import VersionError

from transformer.console import command
from transformer.errors import InputError
from transformer.installing import require
from transformer.pipeline.corpora.tfds_download import prepare
from transformer.storage.files import for_tensorflow
from transformer.text.languages import Language

_PAIR_IN_NAME = re.compile(r"(?<=/)([a-z]+)(-|_to_)([a-z]+)(?=:|$)")
_Example = Callable[[str], Sequence[bytes]]  # From a feature's path, such as "a/b", to its values.


@dataclass(frozen=True)
class Splits:
    """A set's (source, target) pairs. Each split streams, in the same order on every pass."""

    source_lang: str
    target_lang: str
    train: Iterable[tuple[str, str]]
    valid: Iterable[tuple[str, str]] | None
    test: Iterable[tuple[str, str]] | None


def load_splits(
    name: str, *, source_lang: str | None = None, target_lang: str | None = None
) -> Splits:
    """Open a set such as `multi30k/en-de`, downloading and preparing it on first use.

    The direction comes from the languages given, else from the name, else from the set itself.
    """
    with _quiet_and_without_gcs():
        builder = _find_builder(name)
        layout = _find_layout(name, builder)
        source, target = _direction(name, builder, layout, source_lang, target_lang)
        prepare(name, builder)

    # Under tfds.testing.mock_data a set lists no splits, and serves any that is asked for.
    splits = sorted(builder.info.splits, key=len) or ["train", "validation", "test"]

    def pairs(pattern: str) -> _Pairs | None:
        split = next((split for split in splits if re.search(pattern, split)), None)
        return _Pairs(builder, split, layout, source, target) if split else None

    train = pairs("train") or _Missing(
        f"{name} has no training split, only {', '.join(splits)}. "
        "Use it to evaluate, and train on other data."
    )
    return Splits(source, target, train, pairs("val|dev(?!.?test)"), pairs("test"))


@contextlib.contextmanager
def _quiet_and_without_gcs() -> Iterator[None]:
    """Keep TFDS off standard output and off Google Cloud Storage, which stalls when offline."""
    with _naming_an_old_protobuf(), contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        # absl configures the root logger for good if it finds no handler there.
        logging.root.addHandler(handler := logging.NullHandler())
        stack.callback(logging.root.removeHandler, handler)
        require("tensorflow_datasets", "--dataset")
        from tensorflow_datasets.core import utils

        stack.enter_context(utils.temporary_assignment(utils.gcs_utils, "_is_gcs_disabled", True))
        if not sys.stderr.isatty():  # Its nested progress bars would litter a log file.
            stack.enter_context(utils.temporary_assignment(utils.tqdm_utils, "_active", False))
        yield


@contextlib.contextmanager
def _naming_an_old_protobuf() -> Iterator[None]:
    """Explain the failure of tensorflow-metadata, which needs protobuf 6 without saying so."""
    try:
        yield
    except VersionError:
        older = command("pip", "install", "tensorflow-metadata<1.18")
        raise InputError(f"With this protobuf, --dataset needs `{older}`.") from None


def _find_builder(name: str) -> Any:
    import tensorflow_datasets as tfds

    from transformer.pipeline.corpora import multi30k  # noqa: F401 (registers the builder)

    # A prefix such as "huggingface:" would send TFDS to a remote index, with no timeout.
    parts = re.fullmatch(r"(\w+)(?:/([\w.-]+))?(?::[\d.*]+)?", name)
    if not parts:
        raise InputError(f"{name!r} is not a TFDS name. Write NAME/CONFIG, as in multi30k/en-de.")
    family, config = parts.groups()
    known = tfds.list_builders(with_community_datasets=False)
    configs: Sequence[str] = []
    try:
        configs = list(tfds.builder_cls(family).builder_configs) if family in known else []
        # A set holds each pair of languages once, and serves both directions.
        swapped = _PAIR_IN_NAME.sub(r"\3\2\1", f"/{config}")[1:]
        turn = config not in configs and swapped in configs
        stored_name = name.replace(f"/{config}", f"/{swapped}") if turn else name
        # TFDS itself reads the variable only once, when it is imported.
        folder = Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
        return tfds.builder(stored_name, data_dir=for_tensorflow(folder))
    except Exception as error:  # Builders raise whatever they like, even AssertionError.
        if family not in known:
            close = difflib.get_close_matches(family, known, n=3, cutoff=0.5)
            hint = f"Did you mean {' or '.join(close)}?" if close else "Try multi30k/en-de."
            raise InputError(f"TFDS has no dataset named {family!r}. {hint}") from error
        if config and configs and config not in configs and swapped not in configs:
            raise InputError(
                f"{family} has no config {config!r}. Choose one of: {', '.join(configs)}."
            ) from error
        raise InputError(f"TFDS cannot open {name}: {error}") from error


@dataclass(frozen=True)
class _Layout:
    """Where an example keeps each language's text."""

    paths: dict[str, str]  # Language: feature. Empty if the set does not list its languages.
    varying: str | None = None  # The path's prefix, if each example names its own languages.

    def text(self, example: _Example, language: str) -> str | None:
        if self.varying is None:
            text = example(self.paths[language])[0]
        else:
            languages = list(example(f"{self.varying}language"))
            if language.encode() not in languages:
                return None
            text = example(f"{self.varying}translation")[languages.index(language.encode())]
        return text.decode(errors="replace").rstrip("\r\n")  # tatoeba keeps its line ends.


def _find_layout(name: str, builder: Any) -> _Layout:
    from tensorflow_datasets import features as kinds

    features, config = builder.info.features, builder.builder_config
    fields = dict(features.items()) if isinstance(features, kinds.FeaturesDict) else {}
    found = [
        (prefix, feature)
        for prefix, feature in [("", features), *((f"{key}/", fields[key]) for key in fields)]
        if isinstance(feature, kinds.Translation | kinds.TranslationVariableLanguages)
    ]
    if len(found) == 1:  # Sets with several, such as xnli, are made for another task.
        prefix, feature = found[0]
        paths = {language: prefix + language for language in feature.languages or ()}
        return _Layout(paths, None if isinstance(feature, kinds.Translation) else prefix)
    # A few translation sets hold plain text, and name their languages only in the config.
    if builder.name == "mtnt":
        return _Layout(dict(zip(config.name.split("-"), ("src", "dst"), strict=True)))
    if builder.name in ("tatoeba", "bucc"):
        return _Layout({config.name.partition("_")[2]: "source_sentence", "en": "target_sentence"})
    raise InputError(
        f"{name} is not a translation set: its examples hold {', '.join(fields) or features}. "
        "Try multi30k/en-de or ted_hrlr_translate/pt_to_en."
    )


def _direction(
    name: str, builder: Any, layout: _Layout, source_lang: str | None, target_lang: str | None
) -> tuple[str, str]:
    languages = list(layout.paths)
    has = f"Its languages are: {', '.join(languages) or 'not listed'}."

    def matches(code: str) -> list[str]:
        # An exact match goes first: ted_multi has pt beside pt-br. ted_hrlr's aztr is az_tr.
        letters = re.sub("[-_]", "", code.lower())
        exact = [lang for lang in languages if re.sub("[-_]", "", lang.lower()) == letters]
        return exact or [lang for lang in languages if Language(lang).is_same_language(code)]

    def choose(flag: str, code: str | None) -> str | None:
        if not code or not languages:
            return code
        if len(found := matches(code)) != 1:
            problem = "matches several languages" if found else "is not a language"
            raise InputError(f"{flag} {code} {problem} of {name}. {has}")
        return found[0]

    given = [choose("--source-lang", source_lang), choose("--target-lang", target_lang)]
    in_name = _PAIR_IN_NAME.search(name)
    defaults = (
        [lang for code in in_name.group(1, 3) for lang in matches(code)] if in_name else [],
        [lang for lang in builder.info.supervised_keys or () if lang in languages],
        languages,
    )
    default = next((pair for pair in defaults if len(pair) == 2), [])
    rest = iter([lang for lang in default if lang not in given])
    if any(given) and not set(default) & set(given):
        rest = iter([])  # The set's own pair says nothing about a third language's partner.
    source, target = (lang or next(rest, None) for lang in given)
    if not source or not target:
        raise InputError(f"Give both --source-lang and --target-lang for {name}. {has}")
    if source == target:
        raise InputError(f"--source-lang and --target-lang both mean {source} in {name}. {has}")
    return source, target


@dataclass(frozen=True)
class _Missing:
    message: str

    def __iter__(self) -> Iterator[tuple[str, str]]:
        raise InputError(self.message)


@dataclass(frozen=True)
class _Pairs:
    builder: Any
    split: str
    layout: _Layout
    source: str
    target: str

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for example in _examples(self.builder, self.split):
            source = self.layout.text(example, self.source)
            target = self.layout.text(example, self.target)
            if source is not None and target is not None:
                yield source, target


def _examples(builder: Any, split: str) -> Iterator[_Example]:
    """Yield a split's examples, in the order of its files."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    flatten = tfds.core.utils.flatten_nest_dict
    if builder.info.file_format in tfds.core.FileFormat.with_random_access():
        for example in builder.as_data_source(split):
            yield {
                key: np.atleast_1d(v).tolist() for key, v in flatten(example).items()
            }.__getitem__
        return
    in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False)
    dataset = builder.as_dataset(split=split, shuffle_files=False, read_config=in_order)
    lists = dataset.map(lambda one: {key: tf.reshape(v, [-1]) for key, v in flatten(one).items()})
    try:
        for batch in lists.ragged_batch(1000):  # one by one, they would take ten times as long
            columns = [v.numpy() if tf.is_tensor(v) else v for v in batch.values()]
            for values in zip(*columns, strict=True):
                yield dict(zip(batch, values, strict=True)).__getitem__
    except tf.errors.OpError as error:
        raise InputError(
            f"The prepared copy in {builder.data_dir} is damaged ({error.message}). "
            "Delete that folder, and it is prepared again."
        ) from error
