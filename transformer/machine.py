"""The cores and the memory that this process may use."""

import contextlib
import ctypes
import gc
import math
import os
from pathlib import Path

import psutil

from transformer.errors import InputError

MAX_STREAMS = 8
LARGE_MODEL = 50_000_000  # weights
GRADIENT_BYTES = 2e9  # of all streams together, unless one alone needs more
CGROUP = Path("/sys/fs/cgroup")


def cores() -> int:
    """Return the cores that this process may run on, or fewer if its container has a quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [visible or 1]
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with contextlib.suppress(ValueError, OSError):  # "max" and -1 mean that there is none
            quota, period = map(
                int, " ".join((CGROUP / name).read_text() for name in names).split()
            )
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def memory() -> float:
    """Return the bytes that this process may use: the machine's, or its container's."""
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            limits.append(int((CGROUP / name).read_text()))
    return min(limits)


def check_memory(weights: int, copies: float, doing: str, advice: str) -> None:
    """Refuse at once what the system would kill later. Each copy of the weights is in float32."""
    if (needed := 4 * weights * copies) > memory():
        raise InputError(
            f"{doing} a model of {weights:,} weights takes about {needed / 1e9:,.1f} GB of memory, "
            f"and there are {memory() / 1e9:,.1f} GB. {advice}"
        )


def make_room_for(weights: int) -> None:
    """Before a large model is loaded, free what is unused and make glibc give it back."""
    if not is_large(weights):
        return
    gc.collect()
    with contextlib.suppress(OSError, AttributeError):  # other systems have no such function
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def is_large(weights: int) -> bool:
    """Return whether a model is so large that converting, decoding or saving it takes seconds."""
    return weights >= LARGE_MODEL


def streams() -> int:
    """Return how many parts of a batch a CPU computes side by side, each on one core."""
    return min(cores(), MAX_STREAMS)


def training_streams(weights: int) -> int:
    """Return the streams for training a model, each of which holds a gradient of every weight.

    A large model gets fewer. Its products are large enough to spread over several cores each.
    """
    affordable = int(GRADIENT_BYTES / (4 * max(weights, 1)))
    return max(min(streams(), affordable), 1)


def training_copies(weights: int, frozen: int = 0, average: bool = False) -> float:
    """Return the memory that training on a CPU takes, as a multiple of the weights' own.

    Every weight is held once, and once more while it is loaded or saved. A trained one also has two
    moments in the optimizer, a gradient in each stream, and their sum. `benchmarks/large_model.py`
    measures the real peak.
    """
    trained_share = 1 - frozen / weights
    return 2 + trained_share * (3 + training_streams(weights) + average)
