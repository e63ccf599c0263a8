"""How an option is declared and checked. `options.py` declares them all."""

import dataclasses
import difflib
import inspect
import math
import numbers
import os
import textwrap
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeVar

from transformer.console import flag
from transformer.errors import InputError

# What an option means for a run that is resumed:
#   identity  must match the run's;
#   budget    may change, and is remembered;
#   data      says where the data is, which is then compared by its content;
#   local     belongs to this process, and is neither compared nor remembered.
Role = Literal["identity", "budget", "data", "local"]
Settings = TypeVar("Settings", bound="Options")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Declaration:
    help: str
    role: Role
    group: str
    choices: tuple[str, ...] = ()
    least: float | None = None
    above: float | None = None
    below: float | None = None
    metavar: str | None = None
    repeated: bool = False  # the flag takes one value each time, so that sentences may follow it


def option(default: Any, role: Role, group: str, help: str, **limits: Any) -> Any:
    """Declare a field of an `Options` class. None, as a default, means automatic or off."""
    declaration = Declaration(help, role, group, **limits)
    return dataclasses.field(default=default, metadata={"declaration": declaration})


def with_default(options: type["Options"], name: str, default: Any) -> Any:
    """Declare an inherited option again, with another default."""
    return dataclasses.field(default=default, metadata=options.__dataclass_fields__[name].metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Settings that check themselves against their types and declarations."""

    def __post_init__(self) -> None:
        for name, (kind, declaration) in self.declared().items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _checked(name, value, kind, declaration))

    @classmethod
    def declared(cls) -> dict[str, tuple[Any, Declaration]]:
        """Return each option's type, without its `| None`, and its declaration."""
        return {
            field.name: (_without_none(field.type), field.metadata["declaration"])
            for field in dataclasses.fields(cls)
        }

    @classmethod
    def of(cls: type[Settings], given: Mapping[str, Any]) -> Settings:
        """Build the options from a mapping.

        None means the default, and a typo gets a suggestion.
        """
        for name in given.keys() - cls.declared().keys():
            close = difflib.get_close_matches(name, list(cls.declared()), 1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise InputError(f"There is no option {name!r}.{hint}")
        return cls(**{name: value for name, value in given.items() if value is not None})

    def with_role(self, *roles: Role) -> dict[str, Any]:
        declared = self.declared().items()
        return {name: getattr(self, name) for name, (_, d) in declared if d.role in roles}


def takes(
    kind: type[Options], only: Collection[str] | None = None
) -> Callable[[Function], Function]:
    """Show a function's `**options` one by one, in its signature and its docstring.

    That serves `help` and notebooks. Editors read `keywords.pyi`, which is generated from this.
    """

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        lines = []
        for name, (value_type, declaration) in kind.declared().items():
            if name in signature.parameters or (only is not None and name not in only):
                continue
            keyword, default = inspect.Parameter.KEYWORD_ONLY, getattr(kind, name)
            parameters.append(
                inspect.Parameter(name, keyword, default=default, annotation=value_type)
            )
            choices = f" ({', '.join(declaration.choices)})" if declaration.choices else ""
            entry = f"{name}: {declaration.help}{choices}"
            lines.append(textwrap.fill(entry, 88, initial_indent="    ", subsequent_indent=" " * 8))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        own = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = "\n".join([own, "", "Options:", *lines]).lstrip()
        return function

    return describe


def _without_none(kind: Any) -> Any:
    parts = typing.get_args(kind)
    return parts[0] if type(None) in parts else kind


def _checked(name: str, value: Any, kind: Any, declaration: Declaration) -> Any:
    """Return `value` in its declared type, from a Python value or from a flag's text."""
    try:
        value = _converted(value, kind)
    except (TypeError, ValueError, OverflowError):
        wanted = _DESCRIPTIONS[typing.get_origin(kind) or kind]
        raise InputError(f"{name} ({flag(name)}) must be {wanted}, not {value!r}.") from None
    if declaration.choices:
        value = value.lower()
    least, above, below = declaration.least, declaration.above, declaration.below
    below = below or (2**53 if kind is int else None)  # past that, counting in floats goes wrong
    for item in value if isinstance(value, tuple) else [value]:
        if declaration.choices and item not in declaration.choices:
            wanted = "one of " + ", ".join(declaration.choices)
        elif least is not None and item < least:
            wanted = f"at least {least}"
        elif above is not None and item <= above:
            wanted = f"above {above}"
        elif below is not None and item >= below:
            wanted = f"below {below}"
        else:
            continue
        raise InputError(f"{name} ({flag(name)}) must be {wanted}, not {item!r}.")
    return value


def _converted(value: Any, kind: Any) -> Any:
    container = typing.get_origin(kind)
    if container is tuple:
        items = value.split(",") if isinstance(value, str) else value
        items = [items] if isinstance(items, numbers.Number) else items
        inner = typing.get_args(kind)[0]
        return tuple(_converted(str(item).strip(), inner) for item in items)
    if container is dict:
        if isinstance(value, str):
            entries = (entry.split("=") for entry in value.split(","))
            return {key.strip(): _word_or_number(text) for key, text in entries}
        return dict(value)
    if kind is Any:
        return value
    if kind is str:
        return os.fspath(value)
    if (kind is bool) != isinstance(value, bool):
        raise TypeError
    converted = kind(value)
    if not math.isfinite(converted) or (kind is int and float(converted) != float(value)):
        raise ValueError
    return converted


def _word_or_number(text: str) -> Any:
    text, words = text.strip().lower(), {"true": True, "false": False}
    return words[text] if text in words else int(text) if text.isdigit() else float(text)


_DESCRIPTIONS = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    str: "text",
    tuple: "a list, separated by commas",
    dict: "a list such as momentum=0.8,nesterov=true",
}
