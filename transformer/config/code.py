"""Functions that the user names as `FILE.py:NAME`. Nothing in a run's folder ever leads here."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformer.errors import InputError


@dataclass(frozen=True)
class NamedFunction:
    path: Path
    name: str

    @classmethod
    def of(cls, spelling: str, flag: str) -> "NamedFunction":
        file, _, name = spelling.rpartition(":")
        if (path := Path(file).expanduser()).suffix != ".py" or not name.isidentifier():
            raise InputError(
                f"{flag} takes a file and a function in it, as in mine.py:name, not {spelling}."
            )
        if not path.is_file():
            raise InputError(f"{flag} names {path}, and there is no such file.")
        return cls(path, name)

    def load(self) -> Callable[..., Any]:
        """Run the file as a module. As a script can, it may import the files beside it."""
        path = self.path.resolve()
        spec = importlib.util.spec_from_file_location(f"_users_{path.stem}", path)
        assert spec and spec.loader  # as for any file that ends in .py
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        spec.loader.exec_module(module)
        if not callable(function := getattr(module, self.name, None)):
            raise InputError(f"{self.path} has no function {self.name}.")
        return function
