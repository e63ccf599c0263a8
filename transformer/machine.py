"""The cores and the memory that this process may use."""

import contextlib
import math
import os
from pathlib import Path

from transformer.errors import InputError

MAX_STREAMS = 8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> float:
    """The bytes that this process may use: the machine's, or its container's."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def check_memory(weights: int, copies: float, doing: str, advice: str) -> None:
    """Refuse at once what the system would kill later. Each copy of the weights is in float32."""
    if (needed := 4 * weights * copies) > memory():
        raise InputError(
            f"{doing} a model of {weights:,} weights takes about {needed / 1e9:,.1f} GB of memory, "
            f"and there are {memory() / 1e9:,.1f} GB. {advice}"
        )


def streams() -> int:
    """Parts of a batch that a CPU computes side by side. Small operations use one core each."""
    return min(cores(), MAX_STREAMS)
