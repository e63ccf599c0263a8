"""Messages for people. They go to standard error, which leaves standard output to results."""

import contextlib
import contextvars
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, TypeVar

Group = TypeVar("Group", bound=Sized)
Say = Callable[[str], None]  # `say` or `silent`


class _Screen:
    """Writes to standard error and ignores failures, so that a closed pipe never ends a run."""

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError, AttributeError):
            sys.stderr.write(text)
            sys.stderr.flush()

    def flush(self) -> None:
        """Do nothing, because `write` has flushed already."""

    def isatty(self) -> bool:
        return bool(sys.stderr) and not sys.stderr.closed and sys.stderr.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


screen = _Screen()


# Whether a command is running. In Python, an option is a keyword and not a flag.
is_command = contextvars.ContextVar("is_command", default=False)
_QUOTED = r"""`[^`]*`|(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_FLAG = re.compile(rf"{_QUOTED}|(?<![^\s(])--(no-)?([a-z][a-z-]*)( auto\b)?")


_OWN_FLAGS = {"text_metrics": "--metrics"}  # in Python, `metrics` means Keras's
_OWN_KEYWORDS = {flag: name for name, flag in _OWN_FLAGS.items()}


def flag(name: str) -> str:
    """Return an option's flag, from its name in Python."""
    return _OWN_FLAGS.get(name, "--" + name.replace("_", "-"))


def keyword(flag: str) -> str:
    """Return an option's name in Python, from its flag."""
    return _OWN_KEYWORDS.get(flag, flag.removeprefix("--").replace("-", "_"))


def _for_this_caller(message: str) -> str:
    def in_python(flag: re.Match[str]) -> str:
        negation, name, auto = flag.groups()
        if not name:  # a command in backticks, or the user's own text in quotes
            return flag[0]
        name = keyword(f"--{name}")
        if negation:
            return f"{name}=False"
        if auto:
            return f'{name}="auto"'
        stands_alone = message[flag.start() - 1 : flag.end() + 1] == f"({flag[0]})"
        return f"{name}=..." if stands_alone else name

    return message if is_command.get() else _FLAG.sub(in_python, message)


def say(message: str) -> None:
    """Write a line. One that starts with spaces shows the user's own text, and stays as it is."""
    message = message if message.startswith("  ") else _for_this_caller(message)
    if "tqdm" in sys.modules:  # only then can a progress bar be in the way
        sys.modules["tqdm"].tqdm.write(message, file=screen)
    else:
        screen.write(f"{message}\n")


def silent(message: str) -> None:
    """Take the place of `say` in a run that was told to be quiet."""


def warn(message: str) -> None:
    """Tell of something that may make a result wrong. Being quiet never hides this."""
    warnings.warn(_for_this_caller(message), stacklevel=2)


def with_bar(groups: Iterable[Group], total: int, unit: str) -> Iterator[Group]:
    """Yield the groups, with a progress bar on a terminal if they are many."""
    if total <= 500 or not screen.isatty():
        yield from groups
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=f" {unit}", leave=False, file=screen) as bar:
        for group in groups:
            yield group
            bar.update(len(group))


def command(*words: object) -> str:
    """Spell a command, or a part of one, for this system's shell. Every hint is spelled here."""
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    # Both cmd.exe and PowerShell read double quotes. No file name holds one there.
    is_plain = re.compile(r"[\w+=:./\\~-]+").fullmatch
    return " ".join(word if is_plain(word) else f'"{word}"' for word in map(str, words))


def fits_a_command(text: str) -> bool:
    """Return whether a shell would hand `text` on unchanged, as `command` spells it."""
    return not re.search(r'["%$`“”„\n]|\\$' if sys.platform == "win32" else r"\n", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
