"""From what a user calls a model to a stored one. "auto" takes the best that passes its check."""

import os
from collections.abc import Callable
from pathlib import Path

from transformer import pretrained
from transformer.config.translation_options import ModelOptions
from transformer.console import say, warn
from transformer.errors import InputError
from transformer.pipeline.translation import health
from transformer.pretrained import catalogue
from transformer.pretrained.repository import HubUnreachable, NoSuchModel
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Language, Languages

_MULTILINGUAL = (
    "Name a multilingual model instead: facebook/m2m100_418M (MIT licence), or the better "
    "facebook/nllb-200-distilled-600M (CC-BY-NC-4.0: for non-commercial use only)."
)


def is_auto(name: str | os.PathLike[str]) -> bool:
    return isinstance(name, str) and name.lower() == "auto" and not Path(name).is_dir()


def model_of(
    options: ModelOptions, declared: Callable[[], Languages] = lambda: (None, None)
) -> StoredModel:
    """Open the model that the options name. For "auto", `declared` gives the input's languages."""
    if not options.model:
        return StoredModel.read(RunFolder(options.checkpoint_folder))
    source, target = options.source_lang, options.target_lang
    if is_auto(options.model) and not (source and target):
        declared_source, declared_target = declared()
        source, target = source or declared_source, target or declared_target
    return open_model(options.model, (source, target))


def open_model(
    name: str | os.PathLike[str], languages: Languages, to_train: bool = False
) -> StoredModel:
    """Open a run, an export or a pretrained model. Only "auto" goes by the languages."""
    if not is_auto(name):
        return pretrained.open_model(name)
    source, target = languages
    if target and not source and not Language(target).is_same_language("en"):
        source = "en"  # a catalogue names only its target
    if not (source and target):
        raise InputError(
            "auto goes by the languages, and nothing names them. Give --source-lang and "
            "--target-lang."
        )
    return _best_model(source, target, to_train)


def _best_model(source: str, target: str, to_train: bool) -> StoredModel:
    unreachable: HubUnreachable | None = None
    for name in catalogue.candidates(source, target, to_train):
        if unreachable and not pretrained.is_cached(name):
            continue
        try:
            stored = pretrained.open_model(name).toward(source, target)
        except NoSuchModel:
            continue
        except HubUnreachable as error:  # a later one may have been imported before
            unreachable = error
            continue
        except InputError as error:
            warn(f"{name} is passed over. {error}")
            continue
        origin = stored.record.origin
        if origin and origin.is_non_commercial:
            warn(f"{name} is passed over, because its licence is non-commercial.")
        elif fault := health.fault_of(stored):
            warn(f"{name} is passed over, because it fails its check: {fault}.")
        else:
            say(f"auto takes {name} for {source} to {target}.")
            return stored
    raise unreachable or InputError(
        f"There is no usable OPUS-MT model from {source} to {target}. {_MULTILINGUAL}"
    )
