"""Reading a small corpus in a second process, while the first one imports TensorFlow.

Each takes seconds, and nearly all of that holds Python's lock, so a thread would not help.
"""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import TypeVar

from transformer import console
from transformer.config.options import TrainOptions
from transformer.errors import InputError
from transformer.pipeline.recipes import Hardware

Result = TypeVar("Result")
Read = Callable[[Callable[[], Hardware]], Result]
MOST_BYTES = 20_000_000  # of files. The ids of more would take too much memory to hand over.
HEAD_START = 0.1  # seconds, so that a mistake near a file's start is answered without TensorFlow


def while_tensorflow_loads(read: Read[Result], options: TrainOptions) -> Result:
    """Return what `read` makes. It is given a function that finds the hardware."""
    if not _suits_a_fork(options):
        return read(functools.partial(Hardware.of, options.device))
    ours, theirs = multiprocessing.Pipe()
    reader = multiprocessing.get_context("fork").Process(target=_answer, args=(read, theirs, ours))
    reader.start()
    theirs.close()
    try:
        if not ours.poll(HEAD_START):
            with _without_pyplot():
                hardware = Hardware.of(options.device)
            with contextlib.suppress(ConnectionError):  # the reader has died, as `recv` will find
                ours.send(hardware)
        outcome = ours.recv()
    except (EOFError, ConnectionError):
        raise ChildProcessError("Reading the data ended without a result") from None
    finally:
        reader.kill()
        reader.join()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _suits_a_fork(options: TrainOptions) -> bool:
    """Forking is safe only on Linux, before TensorFlow's threads, and in a process of our own."""
    if sys.platform != "linux" or "tensorflow" in sys.modules or not console.is_command.get():
        return False
    if options.init_from or options.dataset or options.monolingual:
        return False
    paths = [*(options.data or ()), *(options.source or ()), *(options.target or ())]
    return all(map(os.path.isfile, paths)) and sum(map(os.path.getsize, paths)) <= MOST_BYTES


@contextlib.contextmanager
def _without_pyplot() -> Iterator[None]:
    """Keep Keras from loading pyplot for its image galleries: that is a seventh of the import."""
    sys.modules.setdefault("matplotlib.pyplot", None)  # type: ignore[arg-type]  # "not installed"
    try:
        yield
    finally:
        if sys.modules["matplotlib.pyplot"] is None:
            del sys.modules["matplotlib.pyplot"]


def _answer(read: Read, parent: Connection, parents_end: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, and ends this one
    parents_end.close()  # or this one would not notice that the parent has died
    try:
        outcome = read(parent.recv)
    except (InputError, OSError, EOFError, MemoryError) as error:
        outcome = error
    with contextlib.suppress(ConnectionError):
        parent.send(outcome)
