"""Messages for people. They go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Callable

Say = Callable[[str], None]  # `say` or `silent`


def say(message: str) -> None:
    if "tqdm" in sys.modules:  # only then can a progress bar be in the way
        sys.modules["tqdm"].tqdm.write(message, file=sys.stderr)
    else:
        print(message, file=sys.stderr)
    sys.stderr.flush()


def silent(message: str) -> None:
    """`say`, for a run that was told to be quiet."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
