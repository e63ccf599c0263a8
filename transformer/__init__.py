"""Train your own translator, or any text-to-text model, with TensorFlow and Keras 3."""

import importlib
from typing import TYPE_CHECKING, Any

from transformer.errors import InputError
from transformer.version import __version__ as __version__

if TYPE_CHECKING:
    from transformer.devices import get_strategy
    from transformer.model import Transformer
    from transformer.pipeline.corpora.reader import read_pairs
    from transformer.pipeline.preparing import prepare
    from transformer.pipeline.training import train
    from transformer.pipeline.translation.translator import Translator
    from transformer.text.results import Hypothesis, Result
    from transformer.training.callbacks import Callback
    from transformer.training.gradient_check import check_gradients
    from transformer.training.trainer import Trainer

__all__ = [
    "Callback",
    "Hypothesis",
    "InputError",
    "Result",
    "Trainer",
    "Transformer",
    "Translator",
    "check_gradients",
    "get_strategy",
    "prepare",
    "read_pairs",
    "train",
]

# Each name is imported when it is first used, for TensorFlow takes seconds to load.
_MODULES = {
    "Callback": "training.callbacks",
    "Hypothesis": "text.results",
    "Result": "text.results",
    "Trainer": "training.trainer",
    "Transformer": "model",
    "Translator": "pipeline.translation.translator",
    "check_gradients": "training.gradient_check",
    "get_strategy": "devices",
    "prepare": "pipeline.preparing",
    "read_pairs": "pipeline.corpora.reader",
    "train": "pipeline.training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'transformer' has no attribute {name!r}")
    if name in ("Trainer", "Transformer", "check_gradients"):
        # Once TensorFlow and Keras are imported, it is too late to set them up.
        devices = importlib.import_module("transformer.devices")
        importlib.import_module("transformer.installing").require("tensorflow", name)
        devices.prepare_tpu()
        devices.prepare_keras()
    return getattr(importlib.import_module(f"transformer.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
