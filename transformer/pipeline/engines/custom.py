"""Models that a user's function builds. Only what the user names is ever imported."""

import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from transformer import devices
from transformer.config.architecture import SHAPE, STYLE
from transformer.config.code import NamedFunction
from transformer.console import command, flag
from transformer.errors import InputError
from transformer.storage.stored_model import StoredModel


class Builder:
    """A function from the two vocabulary sizes to a model, or its `FILE.py:NAME`.

    The file is imported only when the function is needed, because that loads TensorFlow.
    """

    def __init__(self, given: Any) -> None:
        self._function: Callable[..., Any] | None = given if callable(given) else None
        self.spelling: str
        if self._function:
            self.spelling = self.name = getattr(given, "__name__", type(given).__name__)
            return
        self.spelling = os.fspath(given) if isinstance(given, str | os.PathLike) else repr(given)
        self._named = named = NamedFunction.of(self.spelling, "--architecture")
        self.name = f"{named.path.name}:{named.name}"  # without a path, for it is stored

    @property
    def takes_settings(self) -> bool:
        """Whether the function has a `**settings`, and so follows the run's shape and dropout."""
        parameters = inspect.signature(self._loaded()).parameters.values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)

    def __call__(self, vocab_sizes: tuple[int, int], settings: Mapping[str, Any], seed: int) -> Any:
        """Return the model, with initial weights that follow from the seed."""
        function = self._loaded()
        from transformer.model import initial_weights_from
        from transformer.training.adapter import ModelAdapter

        with initial_weights_from(seed):
            model = function(*vocab_sizes, **(settings if self.takes_settings else {}))
            ModelAdapter(model).build(2, 2)
        return model

    def _loaded(self) -> Callable[..., Any]:
        devices.import_tensorflow()  # quietly, before the user's file does
        self._function = self._function or self._named.load()
        return self._function


def can_rotate(model: Any) -> bool:
    """Return whether rotary positions would reach each self-attention, and be the only ones."""
    from transformer.layers.attention import MultiHeadAttention
    from transformer.model import Transformer

    if not isinstance(model, Transformer) or model.positions:
        return False
    return all(
        getattr(type(layer.self_attention), method, None) is getattr(MultiHeadAttention, method)
        for layer in [*model.encoder, *model.decoder]
        for method in ("call", "project", "attend")
    )


def builders(given: Any) -> list[Builder]:
    """Return those of the option `architecture`, which holds one, several or none."""
    if given is None:
        return []
    return [Builder(one) for one in (given if isinstance(given, list | tuple) else [given])]


def builder_for(given: Mapping[str, Any]) -> Builder | None:
    """Return the function that a training names, if any. A flag that it would ignore is refused."""
    named = builders(given.get("architecture"))
    if len(named) > 1:
        raise InputError("--architecture takes one value in training. Give it once.")
    ignored = given.keys() & {"size", "dropout", "word_dropout", *SHAPE, *STYLE}
    if named and ignored and not named[0].takes_settings:
        raise InputError(
            f"{flag(min(ignored))} would have no effect, because {named[0].name} builds the model. "
            "Leave it out, or let the function take **settings and hand them to Transformer."
        )
    return named[0] if named else None


def with_code(stored: StoredModel, given: Any) -> StoredModel:
    """Give a custom model its function: the only one that was named, or the one of its name."""
    custom, named = stored.record.custom, builders(given)
    if custom is None or not named:
        return stored
    if len(named) > 1:
        named = [builder for builder in named if builder.name == custom.name]
    return dataclasses.replace(stored, builder=named[0]) if named else stored


def needs_code(folder: object, name: str) -> InputError:
    spelling = name if ":" in name else "FILE.py:NAME"
    return InputError(
        f"The model in {folder} is built by your own code ({name}), which a run folder never "
        f"holds. Give --architecture {command(spelling)}, or in Python architecture= with the "
        "function."
    )
