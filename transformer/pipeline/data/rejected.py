"""`--rejected`: a table of the pairs that were dropped, each with its place and the reason."""

import contextlib
import csv
import filecmp
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TextIO

from transformer.config.options import TrainOptions
from transformer.console import warn
from transformer.localisation.formats.catalogues.sheets import as_text
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources, are_paths, file_options
from transformer.pipeline.data.cleaning import Spool
from transformer.reading.request import Pair
from transformer.storage import files
from transformer.storage.outputs import Output, check_outputs

COLUMNS = "place", "reason", "source", "target"


class Rejected:
    def __init__(self, options: TrainOptions, stack: contextlib.ExitStack) -> None:
        is_a_table = False  # as from an earlier try
        with contextlib.suppress(OSError), open(options.rejected or "", "rb") as file:  # noqa: PTH123
            is_a_table = file.readline(99).strip() == "\t".join(COLUMNS).encode()
        self._output = Output("--rejected", options.rejected, is_a_table, "Choose another name.")
        named = (getattr(options, name) for split in SPLIT_NAMES for name in file_options(split))
        lists = (
            paths if isinstance(paths, list) else [paths] for paths in named if are_paths(paths)
        )
        check_outputs([self._output], itertools.chain(*lists))
        self._places = {}
        for split in SPLIT_NAMES:
            self._places[split] = stack.enter_context(
                tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
            )

    def reading(self, sources: Sources, split: str) -> Iterator[Pair]:
        """Yield a split's pairs, and note the place of each."""
        for number, pair in enumerate(sources.read(split), 1):
            print(" ".join(sources.place(split, number).split()), file=self._places[split])
            yield pair

    def write(self, spools: Mapping[str, Spool]) -> None:
        """Write the table. One that is there and differs may have been edited, and so is kept."""
        path = self._output.path
        if path is None or (path.exists() and not path.is_file()):
            with self._output.open_text() as stream:
                self._write_rows(spools, stream)
            return
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "table")
            with table.open("w", encoding="utf-8", errors="replace") as stream:
                self._write_rows(spools, stream)
            if path.exists() and filecmp.cmp(table, path, shallow=False):
                return
            with files.naming(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                files.keep_private(destination := files.claim(path))
                shutil.copyfile(table, destination)
        if destination != path:
            warn(f"{path} holds another table, and is kept. The new one is {destination}.")

    def _write_rows(self, spools: Mapping[str, Spool], stream: TextIO) -> None:
        table = csv.writer(stream, delimiter="\t", lineterminator="\n")
        table.writerow(COLUMNS)
        for split, spool in spools.items():
            reasons = ["", *(re.sub(r" \(--.*\)", "", reason) for reason in spool.dropped)]
            is_dropped = spool.reasons > 0
            self._places[split].seek(0)
            places = itertools.compress(self._places[split], is_dropped)
            rows = zip(places, spool.reasons[is_dropped], spool.pairs(is_dropped), strict=True)
            for place, reason, pair in rows:
                table.writerow(map(as_text, [place.strip(), reasons[reason], *pair]))
