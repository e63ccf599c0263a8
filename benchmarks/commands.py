"""Running our commands as a user does, each in a new process."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent


def multi30k_files(folder: Path, split: str, language: str = "de") -> tuple[Path, Path]:
    return folder / f"{split}.en.gz", folder / f"{split}.{language}.gz"


def multi30k(folder: Path, split: str, language: str = "de", prefix: str = "") -> list[str]:
    """The flags that name a split of Multi30k."""
    source, target = multi30k_files(folder, split, language)
    return [f"--{prefix}source={source}", f"--{prefix}target={target}"]


def multi30k_training(folder: Path, language: str = "de") -> list[str]:
    return [*multi30k(folder, "train", language), *multi30k(folder, "val", language, "valid-")]


def wall_time(*arguments: str | Path) -> float:
    """The seconds that Python takes with these arguments."""
    began = time.monotonic()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.monotonic() - began


def train_command(run: Path, *flags: str) -> list[str]:
    return [sys.executable, str(ROOT / "train.py"), f"--checkpoint-folder={run}", *flags]


def train(run: Path, *flags: str) -> float:
    """Returns the minutes from the command to its exit."""
    began = time.monotonic()
    subprocess.run(train_command(run, *flags), check=True)
    return (time.monotonic() - began) / 60


def evaluate(run: Path, *flags: str) -> dict[str, Any]:
    main = "from transformer.cli import main; main('evaluate')"
    command = [sys.executable, "-c", main, f"--checkpoint-folder={run}", "--json", *flags]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def peak_memory(command: list[str], **environment: str) -> int:
    """Return a command's bytes, without the pages of mapped files, which the system can drop."""
    process, peak = subprocess.Popen(command, env={**os.environ, **environment}), 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status))])
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return 1024 * peak
