"""The time that each format takes, apart from the model's; and a memory of a million entries."""

import argparse
import html
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import openpyxl

from benchmarks import commands
from transformer import Result, Translator, read_pairs
from transformer.config.translation_options import FileOptions
from transformer.localisation.files import translate_files
from transformer.localisation.jobs import plan_jobs
from transformer.localisation.translating.memory import Memory
from transformer.text.results import Origin

XLIFF = '<xliff version="1.2"><file source-language="en"><body>\n{}</body></file></xliff>'
Layout = tuple[str, Callable[[str], str]]  # the whole file, and one text in it
MEMORY_SIZES = 1000, 1_000_000
LAYOUTS: dict[str, Layout] = {
    "po": ("{}", lambda text: f'msgid {json.dumps(text, ensure_ascii=False)}\nmsgstr ""\n\n'),
    "xlf": (XLIFF, lambda text: f"<trans-unit><source>{html.escape(text)}</source></trans-unit>\n"),
    "tsv": ("en\tde\n{}", lambda text: f"{text}\t\n"),
    "json": ("[{}null]", lambda text: f"{json.dumps(text)},\n"),
    "html": ("{}", lambda text: f"<p><b>Note:</b> {html.escape(text)}</p>\n"),
    "md": ("{}", lambda text: f"**Note:** {text}\n\n"),
    "srt": ("{}", lambda text: f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n\n"),
}


def written(path: Path, texts: list[str]) -> str:
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for text in ["English", *texts]:
            book.worksheets[0].append([text])
        book.save(path)
    else:
        whole, one = LAYOUTS[path.suffix[1:]]
        path.write_text(whole.format("".join(map(one, texts))), encoding="utf-8")
    return str(path)


def seconds(function: Callable, *arguments: object, **keywords: object) -> float:
    began = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - began


def shouted(segments: Sequence[Any]) -> list[Result]:
    return [Result(s.text, s.text.upper(), -1.0, -1.0, Origin.MODEL, ()) for s in segments]


def translated(options: FileOptions) -> None:
    translate_files(plan_jobs(options), options, lambda _: (("en", "de"), shouted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("multi30k", type=Path)
    parser.add_argument("run", type=Path, help="a tiny run, trained on that data")
    flags = parser.parse_args()
    pairs = list(read_pairs(*commands.multi30k_files(flags.multi30k, "train")))
    texts = [source for source, _ in pairs]
    model = seconds(Translator.load(flags.run).results, texts[:1000])
    with tempfile.TemporaryDirectory() as scratch:
        for suffix in [*LAYOUTS, "xlsx"]:
            times = []
            for count in (10, 1000, 10_000):  # the first loads the libraries
                name = written(Path(scratch, f"in.{suffix}"), texts[:count])
                options = FileOptions(input=name, output=f"{scratch}/out", overwrite=True)
                times.append(seconds(translated, options))
            share, growth = times[1] / (times[1] + model), times[2] / times[1]
            print(
                f"{suffix}: {share:.1%} of the time; {growth:.1f} times that for 10 times the size"
            )
        for count in MEMORY_SIZES:
            rows = (f"{i} {texts[i % len(texts)]}\tEintrag {i}\n" for i in range(count))
            (path := Path(scratch, "memory.tsv")).write_text("".join(rows), encoding="utf-8")
            began = time.perf_counter()
            translator = Translator.load(flags.run, memory=path)
            loading = time.perf_counter() - began
            each = seconds(translator.results, [f"{i} {texts[i]}" for i in range(1000)])
            memory = Memory(read_pairs(path))
            index = seconds(memory.examples, "a dog")
            near = seconds(list, map(memory.examples, texts[:1000]))
            print(
                f"a memory of {count:,}: {loading:.1f} s to load, {each:.3f} ms an exact match; "
                f"{index:.1f} s for its index, {near:.2f} ms for a string's near matches"
            )


if __name__ == "__main__":
    main()
