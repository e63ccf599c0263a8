"""What `--init-from` gives a run: a shape, tokenizers, weights and a direction."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from transformer import pretrained
from transformer.config.declaring import flag
from transformer.config.options import SIZES
from transformer.console import Say, warn
from transformer.errors import InputError
from transformer.pipeline import defaults, settings
from transformer.storage.record import Record, Tags
from transformer.storage.run_folder import digest
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Languages, same_language


def open_start(init_from: str, languages: Languages, say: Say) -> StoredModel:
    if not settings.is_auto(init_from):
        return pretrained.open_model(init_from)
    source, target = _with_a_source(languages, say)
    if not source or not target:
        raise InputError(
            "--init-from auto goes by the languages, and the data does not name them. "
            "Give --source-lang and --target-lang."
        )
    return pretrained.open_opus_mt(source, target)


def fingerprint(start: StoredModel) -> str:
    return digest(np.memmap(start.weights.path, mode="r").data)


def inherited(start: StoredModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that fine-tuning takes from its starting model."""
    shape = {name: getattr(start.record.architecture, name) for name in defaults.SHAPE}
    dimensions = tuple(shape[name] for name in ("num_layers", "d_model", "num_heads", "d_ff"))
    size = next((name for name, preset in SIZES.items() if preset == dimensions), None)
    found = {**shape, "size": size, "vocab_size": len(start.tokenizers.target)}
    for name, value in found.items():
        if given.get(name, value) == value:
            continue
        keeps = "--init-from keeps the model's shape and tokenizer"
        if name != "vocab_size" or given[name] < value:
            raise InputError(f"{keeps}: leave {flag(name)} out.")
        warnings.warn(f"{keeps}, so --vocab-size has no effect: it stays {value:,}.", stacklevel=1)
    return {name: value for name, value in found.items() if name not in given}


def directed(start: StoredModel, languages: Languages, own_task: bool, say: Say) -> Record:
    """The start's record, with the languages and the tags of the new run."""
    record, (source, target) = start.record, languages
    if own_task:
        return dataclasses.replace(record, source_lang=source, target_lang=target, tags=Tags())
    if record.directions:
        if not record.source_lang and any(len(d.sources) > 1 for d in record.directions):
            source, target = _with_a_source(languages, say)
        try:
            return record.toward(source, target, start.folder)
        except InputError as error:
            raise InputError(f"{error} For another task, give --prefix.") from None
    earlier = record.source_lang, record.target_lang
    for side, ours, theirs in zip(("source", "target"), languages, earlier, strict=True):
        if theirs and not ours:
            say(
                f"The starting model's {side} language is {theirs}. Your data names none, and so "
                f"nor will the new model, unless you give --{side}-lang."
            )
        elif theirs and ours and not same_language(ours, theirs):
            warn(f"The starting model's {side} language is {theirs}, and yours is {ours}.")
    return dataclasses.replace(record, source_lang=source, target_lang=target)


def _with_a_source(languages: Languages, say: Say) -> Languages:
    """A catalogue names only its target, for by custom its source is English."""
    source, target = languages
    if target and not source and not same_language(target, "en"):
        say("The data does not name its source language. Without --source-lang, it is English.")
        return "en", target
    return languages
