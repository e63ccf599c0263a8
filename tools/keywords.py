"""Write the stub from which editors learn the keywords: python -m tools.keywords."""

import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformer import Trainer, Translator, prepare, train
from transformer.config import options

STUB = Path(options.__file__).with_name("keywords.pyi")
_HEAD = """\
# Generated from options.py by `python -m tools.keywords`. Do not edit.

from typing import Any, TypedDict
"""
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "TrainKeywords": train,
    "PrepareKeywords": prepare,
    "TrainerKeywords": Trainer.__init__,
    "LoadKeywords": Translator.load,
    "SearchKeywords": Translator.translate,
    "FileKeywords": Translator.translate_file,
}


def stub() -> str:
    text = _HEAD
    for name, function in _FUNCTIONS.items():
        code = function.__code__
        own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        text += f"\nclass {name}(TypedDict, total=False):\n"
        for parameter in inspect.signature(function).parameters.values():
            if parameter.name not in own:
                text += f"    {parameter.name}: {_type_of(parameter)}\n"
    return text


def _type_of(parameter: inspect.Parameter) -> str:
    """Paths, lists and dictionaries may each be given in several ways."""
    kind, is_path = parameter.annotation, parameter.name.endswith(("_folder", "_from", "tokenizer"))
    if kind is Any or typing.get_origin(kind) or is_path:
        return "Any"
    return f"{kind.__name__} | None"  # None stands for the default


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
