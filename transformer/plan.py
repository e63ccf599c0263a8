"""What `train` is going to do: a new run or the folder's own, on which data, with what settings.

Making a plan checks everything and writes nothing.
"""

import dataclasses
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformer import defaults, devices
from transformer.architecture import check_heads
from transformer.config import SIZES, DataOptions, TrainOptions
from transformer.data.corpus import Corpus, prepare
from transformer.data.sources import SPLIT_NAMES, Sources, are_paths, file_options
from transformer.errors import InputError
from transformer.options import flag
from transformer.run_folder import RunFolder, StoredModel, digest
from transformer.tokenizer import Tokenizer

Say = Callable[[str], None]
_LIMITS = {"epochs", "max_steps", "max_minutes"}
_SHAPE = "num_layers", "num_decoder_layers", "d_model", "num_heads", "d_ff", "norm"
_FILES = [name for split in SPLIT_NAMES for name in file_options(split)]
_STARTER_NOTICE = (
    "Training on the starter corpus, a small model-written English-German demonstration. "
    "For real data, use --data FILE."
)


@dataclass(frozen=True)
class Plan:
    options: TrainOptions
    corpus: Corpus
    config: dict[str, Any]  # for config.json
    found: dict[str, Any] | None  # the folder's, as it was
    resumed: bool
    cached: bool = False


def make_plan(given: Mapping[str, Any], folder: RunFolder, say: Say) -> Plan:
    given = {name: _listed(value) if name in _FILES else value for name, value in given.items()}
    options = TrainOptions.of(given)
    given = {name: getattr(options, name) for name, value in given.items() if value is not None}
    devices.check_device(options.device)
    folder.check_path(options.init_from)
    if not options.dry_run:
        folder.check_writable()
        folder.check_free()
    found = folder.read_config()
    if not found["tokenizers"] if found else folder.has_progress():
        raise InputError(
            f"{folder} holds the saves of a bare Trainer or of another program, which train "
            "cannot take over. Choose another --checkpoint-folder."
        )
    if found is None or "settings" not in found:
        if found and not options.overwrite:
            raise InputError(
                f"{folder} holds an exported model. To train it further, give --init-from "
                f"{folder} and another --checkpoint-folder."
            )
        return _new(given, folder, found, say)

    if found["data"]["starter"] and _names_training_data(given):
        say(f"The starter run in {folder} gives way to your data.")
    elif folder.has_progress() and not options.overwrite:
        return _resumed(given, folder, found, say)
    elif not _names_training_data(given):  # nothing is lost by starting anew, on the run's own data
        stored = _stored(found, given, "data")
        settings = {**stored, "init_from": None} if options.overwrite else _stored(found, given)
        given = {**{name: value for name, value in settings.items() if value is not None}, **given}
        _check_data_is_known(found, given)
    return _new(given, folder, found, say)


def data_key(config: Mapping[str, Any]) -> str:
    """Names the cache of a run's ids."""
    return digest(
        json.dumps([config["data"]["content"], config["tokenizers"]], sort_keys=True).encode()
    )


def _new(given: dict[str, Any], folder: RunFolder, found: dict[str, Any] | None, say: Say) -> Plan:
    start = RunFolder(given["init_from"]).read_model() if "init_from" in given else None
    options = TrainOptions.of({**given, **(_inherited(start, given) if start else {})})
    _, d_model, heads, _ = SIZES.get(options.size or "", (None,) * 4)
    if (width := options.d_model or d_model) and (heads := options.num_heads or heads):
        check_heads(width, heads)  # now, if it can be known before the data is read
    sources = Sources(options)
    if sources.starter:
        say(_STARTER_NOTICE)

    def make_tokenizer(sample: list[str], pairs: int, size: int) -> Tokenizer:
        if start:
            return start.tokenizer
        wanted = options.vocab_size or defaults.choose_vocab_size(pairs, size, _hardware(options))
        return Tokenizer.train(sample, wanted)

    corpus = prepare(sources, options, make_tokenizer, say)
    lengths = dict(
        zip(("source", "target"), (s.lengths for s in corpus.splits["train"]), strict=True)
    )
    pairs = len(lengths["target"])
    options = dataclasses.replace(options, vocab_size=options.vocab_size or len(corpus.tokenizer))
    options = defaults.choose(
        options, pairs, int(lengths["target"].sum()) + pairs, _hardware(options)
    )
    earlier = start.config if start else {"longest": {}, "source_lang": None, "target_lang": None}
    content = {**sources.fingerprints, **({"weights": digest(start.weight_bytes)} if start else {})}
    config = {
        "source_lang": sources.languages[0] or earlier["source_lang"],
        "target_lang": sources.languages[1] or earlier["target_lang"],
        "architecture": defaults.architecture(options, len(corpus.tokenizer)).to_json(),
        "tokenizers": folder.describe_tokenizer(corpus.tokenizer),
        "longest": {s: max(int(n.max()), earlier["longest"].get(s, 0)) for s, n in lengths.items()},
        "data": {"starter": sources.starter, "pairs": pairs, "content": content},
        "settings": _storable(options),
    }
    return Plan(options, corpus, config, found, resumed=False)


def _resumed(given: dict[str, Any], folder: RunFolder, found: dict[str, Any], say: Say) -> Plan:
    before = TrainOptions.of(found["settings"]).with_role("identity")
    differences = [
        f"{flag(name)} ({_shown(before[name])} there, {_shown(value)} here)"
        for name, value in given.items()
        if name in before and value != before[name]
    ]
    options = TrainOptions.of({**_stored(found, given), **given})
    content, tokenizer = found["data"]["content"], folder.read_tokenizer(found)
    if "init_from" in given:
        weights = RunFolder(given["init_from"]).read_model().weight_bytes
        differences += [] if digest(weights) == content.get("weights") else ["--init-from"]
    if found["data"]["starter"]:
        say(_STARTER_NOTICE)
    splits = ["train", "valid", *(["test"] if "test" in content else [])]
    corpus = cached = Corpus.load(folder.data_cache(data_key(found)), tokenizer, splits)

    if cached is None or given.keys() & {*_FILES, *DataOptions.declared()}:
        # With a cache, only what the user names is read, so the other files may have moved.
        unnamed = [
            n
            for s in ("valid", "test")
            if not given.keys() & file_options(s)
            for n in file_options(s)
        ]
        _check_data_is_known(found, vars(options))
        sources = Sources(
            dataclasses.replace(options, **dict.fromkeys(unnamed)) if cached else options
        )
        differences += [
            f"the {name}"
            for split, name in SPLIT_NAMES.items()
            if (
                sources.fingerprint(split) != content.get(split)
                if split in sources
                else split in content and not cached
            )
        ]
        if corpus is None and not differences:
            corpus = prepare(sources, options, lambda *_: tokenizer, say)
    if differences or corpus is None:
        raise InputError(
            f"{folder} holds a run that differs in {'; '.join(differences)}. Choose another "
            "--checkpoint-folder, or replace that run with --overwrite."
        )
    config = {**found, "settings": _storable(options)}
    return Plan(options, corpus, config, found, resumed=True, cached=cached is not None)


def _stored(found: Mapping[str, Any], given: Mapping[str, Any], role: str | None = None) -> dict:
    """The run's settings, less those that `given` replaces as a group."""
    replaced: set[str] = set()
    if given.keys() & _LIMITS:
        replaced |= {*_LIMITS, "stop_at", "patience"}
    if _names_training_data(given):
        replaced |= {*file_options("train"), "dataset", "columns", "sheet", "encoding"}
    for split in ("valid", "test"):
        replaced |= set(file_options(split)) if given.keys() & file_options(split) else set()
    declared = TrainOptions.declared()
    settings = found["settings"].items()
    return {k: v for k, v in settings if k not in replaced and role in (None, declared[k][1].role)}


def _storable(options: TrainOptions) -> dict[str, Any]:
    """Paths are made absolute, so that a run resumes from anywhere. Lists of pairs are left out."""
    settings = options.with_role("identity", "budget", "data")
    for name in _FILES:
        value = settings[name]
        paths = value if isinstance(value, list) else [value]
        settings[name] = (
            [str(Path(p).expanduser().absolute()) for p in paths] if are_paths(value) else None
        )
    if options.init_from:
        settings["init_from"] = str(RunFolder(options.init_from).path)
    return settings


def _inherited(start: StoredModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that fine-tuning takes from its starting model."""
    shape = {name: getattr(start.architecture, name) for name in _SHAPE}
    dimensions = tuple(shape[name] for name in ("num_layers", "d_model", "num_heads", "d_ff"))
    size = next((name for name, preset in SIZES.items() if preset == dimensions), None)
    inherited = {**shape, "size": size, "vocab_size": len(start.tokenizer)}
    for name, value in inherited.items():
        if given.get(name, value) != value and not (name == "vocab_size" and given[name] > value):
            raise InputError(
                f"--init-from keeps the model's shape and tokenizer: leave {flag(name)} out."
            )
    return {name: value for name, value in inherited.items() if name not in given}


def _check_data_is_known(found: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    if not found["data"]["starter"] and not _names_training_data(settings):
        raise InputError("This run's data was a Python list, which is not stored. Give it again.")


def _names_training_data(given: Mapping[str, Any]) -> bool:
    return any(given.get(name) is not None for name in [*file_options("train"), "dataset"])


def _hardware(options: TrainOptions) -> defaults.Hardware:
    strategy = devices.get_strategy(options.device, quiet=True)
    accelerators = 0 if devices.kind(strategy) == "CPU" else strategy.num_replicas_in_sync
    return defaults.Hardware(accelerators, devices.cores())


def _listed(value: Any) -> Any:
    """Pairs or paths as a list, for they are read more than once."""
    one = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    return value if one else list(value)


def _shown(value: Any) -> str:
    return ",".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value).lower()
