"""What a run remembers of its options, and how options given later combine with that."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformer.config.options import TrainOptions
from transformer.console import flag
from transformer.pipeline.corpora.sources import SPLIT_NAMES, are_paths, file_options
from transformer.pipeline.translation.opening import is_auto
from transformer.pretrained import is_hub_name

Values = Mapping[str, Any]
FILES = [*(name for split in SPLIT_NAMES for name in file_options(split)), "monolingual"]
LIMITS = {"epochs", "max_steps", "max_minutes"}


def storable(options: TrainOptions) -> dict[str, Any]:
    """Return the options as a run stores them.

    Paths are made absolute, so that a run resumes from anywhere. Lists of pairs are left out.
    """
    settings = options.with_role("identity", "budget", "data")
    for name in FILES:
        value = settings[name]
        paths = value if isinstance(value, list) else [value]
        settings[name] = [_absolute(path) for path in paths] if are_paths(value) else None
    if (start := options.init_from) and not (is_hub_name(start) or is_auto(start)):
        settings["init_from"] = _absolute(start)
    return settings


def combined(stored: Values, given: Values) -> dict[str, Any]:
    """Merge `given` over `stored`. A new budget, or a split's new files, replace all of the old."""
    replaced: set[str] = set()
    if given.keys() & LIMITS:
        replaced |= {*LIMITS, "stop_at", "patience"}
    for split in SPLIT_NAMES:
        replaced |= set(file_options(split)) if names_data(given, split) else set()
    if names_data(given):
        replaced |= {"dataset", "columns", "sheet", "encoding"}
    kept = {k: v for k, v in stored.items() if k not in replaced and v is not None}
    return {**kept, **given}


def conflicts(stored: Values, given: Values) -> list[str]:
    """Return the identity options that were given with another value than the run's."""
    before = TrainOptions.of(stored).with_role("identity")
    return [
        f"{flag(name)} ({_shown(before[name])} there, {_shown(value)} here)"
        for name, value in given.items()
        if name in before and value != before[name]
    ]


def names_data(settings: Values, split: str = "train") -> bool:
    names = [*file_options(split), *(["dataset"] if split == "train" else [])]
    return any(settings.get(name) is not None for name in names)


def _absolute(path: Any) -> str:
    return str(Path(path).expanduser().absolute())


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "none"
    return str(value).lower()
