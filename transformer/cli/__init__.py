"""The command line: the only code that parses flags or exits."""

import gc
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from transformer import console
from transformer.errors import InputError
from transformer.version import __version__

COMMANDS = {
    "train": "train a model on a file of pairs",
    "translate": "translate sentences, files, folders or standard input",
    "evaluate": "score a model, or compare several",
    "export": "write a model to share or to serve",
    "serve": "answer LibreTranslate's API and show a page",
    "doctor": "check that training works on this machine",
}


def main(command: str | None = None) -> NoReturn:
    """Run `command`, or the one that the first argument names, and exit."""
    arguments = sys.argv[1:] if command is None else [command, *sys.argv[1:]]
    # Loading TensorFlow and tracing make millions of lasting objects: sweeping them wastes seconds.
    gc.set_threshold(200_000, 100, 100)
    _fill_closed_streams()
    warnings.showwarning = _show_warning
    for stream, errors in (sys.stdout, "replace"), (sys.stderr, "backslashreplace"):
        if stream and hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors=errors)
    status = run(arguments)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # its reader has gone; keep Python's last flush from changing the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Return the exit status."""
    earlier = console.is_command.set(True)
    try:
        status = _dispatch(*arguments or ["--help"])
        print(end="", flush=True)
    except InputError as error:
        console.say(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader of the results has seen enough
        return 0
    except OSError as error:  # a full disk or a missing permission is no fault in the program
        console.say(f"Error: {error}.")
        return 2
    except MemoryError:
        console.say("Error: There is not enough memory. Choose a smaller model or smaller batches.")
        return 2
    finally:
        console.is_command.reset(earlier)
    return status


def _dispatch(command: str, *arguments: str) -> int:
    if command in COMMANDS:
        return importlib.import_module(f"transformer.cli.{command}").run(arguments)
    if command == "--version":
        print(f"transformer {__version__}")
    elif command in ("--help", "-h"):
        listed = "".join(f"  {name:11}{purpose}\n" for name, purpose in COMMANDS.items())
        print(f"usage: transformer COMMAND [flags]\n\n{listed}\nEach command has its own --help.")
    else:
        raise InputError(
            f"There is no command {command!r}. The commands are {', '.join(COMMANDS)}."
        )
    return 0


def _fill_closed_streams() -> None:
    """Open the null device in the place of each closed standard stream.

    Otherwise the next file to be opened, such as a checkpoint, would get what libraries print.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    console.say(f"Warning: {message}")
