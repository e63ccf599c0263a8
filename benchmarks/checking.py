"""Seconds from `translate --check` to its exit, on an app's strings in many languages."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

from benchmarks import commands
from transformer import read_pairs
from transformer.pipeline.corpora.sources import STARTER

LANGUAGES = (
    "ar bg ca cs da de el es et fa fi fr he hi hr hu id it ja ko "
    "lt lv ms nb nl pl pt ro ru sk sl sr sv sw ta th tr uk vi zh"
).split()


def write_app(folder: Path, strings: int) -> None:
    """Every third string has a placeholder and a tag, and no two languages share a text."""
    pairs = list(itertools.islice(read_pairs(STARTER), strings))
    for language in "en", *LANGUAGES:
        entries = {}
        for number, (source, target) in enumerate(pairs):
            text = source if language == "en" else f"{language} {target}"
            entries[f"key{number}"] = text if number % 3 else f"<b>{{{{name}}}}</b>: {text}"
        (folder / f"{language}.json").write_text(json.dumps(entries, indent=2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strings", type=int, nargs="*", default=[1000, 10_000])
    for strings in parser.parse_args().strings:
        with tempfile.TemporaryDirectory() as folder:
            write_app(Path(folder), strings)
            files = f"--input={folder}/en.json", f"--output={folder}/{{lang}}.json"
            seconds = commands.wall_time(commands.ROOT / "translate.py", "--check", *files)
        print(f"{strings:,} strings in {len(LANGUAGES)} languages: {seconds:.1f} s")


if __name__ == "__main__":
    main()
