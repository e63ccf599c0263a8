"""What `--init-from` gives a run: a shape, tokenizers, weights and a direction."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from transformer.config.architecture import SHAPE, STYLE
from transformer.config.options import SIZES
from transformer.console import Say, flag, warn
from transformer.errors import InputError
from transformer.pipeline.translation import health, opening
from transformer.storage.record import Record, Tags
from transformer.storage.run_folder import digest
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Language, Languages

_KEEPS = "--init-from keeps the model's shape and tokenizer"


def open_start(init_from: str, languages: Languages, say: Say) -> StoredModel:
    if opening.is_auto(init_from):
        languages = _with_a_source(languages, say)
    return opening.open_model(init_from, languages, to_train=True)


def fingerprint(start: StoredModel) -> str:
    return digest(np.memmap(start.weights.path, mode="r").data)


def inherited(start: StoredModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that fine-tuning takes from its starting model, and refuse others."""
    fixed: dict[str, Any] = {"vocab_size": len(start.tokenizers.target)}
    if shape := start.record.architecture:
        fixed |= {name: getattr(shape, name) for name in SHAPE}
        fixed |= {name: getattr(shape.style, name) for name in STYLE}
        dimensions = shape.num_layers, shape.d_model, shape.num_heads, shape.d_ff
        fixed["size"] = next((name for name, size in SIZES.items() if size == dimensions), None)
    for name, value in fixed.items():
        if name == "vocab_size" and given.get(name, value) > value:  # it is only a limit
            warn(f"{_KEEPS}, so --vocab-size has no effect: it stays {value:,}.")
        elif given.get(name, value) != value:
            raise InputError(f"{_KEEPS}: leave {flag(name)} out.")
    return fixed


def directed(start: StoredModel, languages: Languages, own_task: bool, say: Say) -> Record:
    """Return the start's record, with the languages and the tags of the new run."""
    record, (source, target) = start.record, languages
    if own_task:
        return dataclasses.replace(record, source_lang=source, target_lang=target, tags=Tags())
    if record.directions:
        if not record.source_lang and any(len(d.sources) > 1 for d in record.directions):
            source, target = _with_a_source(languages, say)
        try:
            start = start.toward(source, target)
        except InputError as error:
            raise InputError(f"{error} For another task, give --prefix.") from None
        health.warn_of_faults(start)
        return start.record
    earlier = record.source_lang, record.target_lang
    for side, new, old in zip(("source", "target"), languages, earlier, strict=True):
        if old and not new:
            say(
                f"The starting model's {side} language is {old}. Your data names none, and so "
                f"nor will the new model, unless you give --{side}-lang."
            )
        elif old and new and not Language(new).is_same_language(old):
            warn(f"The starting model's {side} language is {old}, and yours is {new}.")
    return dataclasses.replace(record, source_lang=source, target_lang=target)


def _with_a_source(languages: Languages, say: Say) -> Languages:
    """Fill in English as the source of a catalogue, which by custom names only its target."""
    source, target = languages
    if target and not source and not Language(target).is_same_language("en"):
        say("The data does not name its source language. Without --source-lang, it is English.")
        return "en", target
    return languages
