"""The way in: check the arguments, and hand each file to its format's reader."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from transformer.errors import InputError
from transformer.formats.aligned import name_language, note_languages, read_aligned, sentences
from transformer.formats.delimited import read_delimited
from transformer.formats.directions import of_one_direction
from transformer.formats.packing import (
    AnyPath,
    File,
    existing_file,
    files_in,
    standard_input,
    structured_format,
)
from transformer.formats.po import read_mo, read_po
from transformer.formats.qt import read_qt
from transformer.formats.records import read_json, read_parquet
from transformer.formats.request import Pair, Request
from transformer.formats.text import arriving_lines, text_blocks
from transformer.formats.tmx import read_tmx
from transformer.formats.translatable import markup_of
from transformer.formats.wmt import read_wmt
from transformer.formats.workbook import read_workbook
from transformer.formats.xliff import read_xliff
from transformer.text.languages import Languages

Paths = AnyPath | Sequence[AnyPath]
Columns = str | Sequence[str | int]

_HELD_OUT = re.compile(
    r"(test|dev|val|valid|validation)([-_.].*)?\.(?!po|mo|ts$|xl[fi]).*", re.IGNORECASE
)
_XML_ROOTS = {"<tmx": "TMX", "<xliff": "XLIFF", "<TS ": "Qt TS", "<dataset": "WMT XML"}
_READERS: dict[str, Callable[[File, Request], Iterator[Pair]]] = {
    "CSV": read_delimited,
    "TSV": read_delimited,
    "Excel": read_workbook,
    "JSON": read_json,
    "JSON Lines": read_json,
    "Parquet": read_parquet,
    "TMX": read_tmx,
    "XLIFF": read_xliff,
    "PO": read_po,
    "MO": read_mo,
    "Qt TS": read_qt,
    "WMT XML": read_wmt,
}


class NoPairs(InputError):
    """The files are readable, but nothing in them is translated."""


class Reader:
    """The pairs of one or more files, streamed again by each pass. See `read_pairs`.

    `source_lang` and `target_lang` are as given or, once a pair has been read, as the files
    name them. `notes` says what was chosen and left out, and is complete after one pass.
    `warnings` are those of the notes that may mean a loss.
    """

    def __init__(
        self,
        path: Paths,
        target_path: Paths | None = None,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
    ) -> None:
        self.source_lang = source_lang
        self.target_lang = target_lang
        self.notes: list[str] = []
        self.warnings: list[str] = []
        sheet = None if sheet is None else str(sheet)
        self._request = Request(
            source_lang, target_lang, two_columns(columns), sheet, self.notes, self.warnings
        )
        self._folders: list[Path] = []
        if target_path is None:
            self._corpora = []
            for one in _listed(path):
                if (folder := Path(one).expanduser()).is_dir():
                    self._folders.append(folder)
                    self._corpora += _corpora(folder, files_in(folder, encoding), self._request)
                else:
                    (file,) = _files(one, encoding)
                    self._corpora += _corpora(file, file.contents(), self._request)
            return
        sources, targets = _files(path, encoding), _files(target_path, encoding)
        if len(sources) != len(targets):
            raise InputError(
                f"--source names {len(sources)} files, but --target names {len(targets)}. "
                "Give one target file for each source file, in the same order."
            )
        self._corpora = [[_side(a), _side(b)] for a, b in zip(sources, targets, strict=True)]

    def __iter__(self) -> Iterator[Pair]:
        return self._pass(replace(self._request))

    def entries(self) -> Iterator[tuple[Any, ...]]:
        """The pairs as they were written. Those of a catalogue also have a context and a form."""
        return self._pass(replace(self._request, verbatim=True))

    def _pass(self, request: Request) -> Iterator[Pair]:
        corpora, found = self._corpora, False
        if len(corpora) > 1:
            named = [self._languages_of(files) for files in corpora]
            corpora = of_one_direction(corpora, named, request, by_region=bool(self._folders))
        for files in corpora:
            if (pairs := self._begun(files, request, alone=len(self._corpora) == 1)) is not None:
                self.source_lang, self.target_lang = request.source_lang, request.target_lang
                found = True
                yield from pairs
        if not found:
            names: Sequence[object] = self._folders or [file for files in corpora for file in files]
            raise NoPairs(
                f"There are no pairs in {' and '.join(map(str, names[:10]))}: "
                "the text is empty, only a header, not translated, or fuzzy."
                + "".join(f"\n{note}" for note in self.notes[:10] if "passed over" in note)
            )

    def _begun(self, files: list[File], request: Request, alone: bool) -> Iterator[Pair] | None:
        """A corpus's pairs, if it has any. A folder may hold files that are no corpus at all."""
        before = request.source_lang, request.target_lang
        try:
            pairs = _read(files, request)
            return chain([next(pairs)], pairs)
        except StopIteration:
            why = "it has no pairs."
        except InputError as error:
            if alone or not any(files[0].path.is_relative_to(f) for f in self._folders):
                raise
            why = str(error).removeprefix(str(files[0])).lstrip(":, ")
        request.source_lang, request.target_lang = before
        if not alone:
            request.warn(f"{files[0]} is passed over: {why}")
        return None

    def _languages_of(self, files: list[File]) -> Languages:
        """Those that a corpus with pairs names by itself."""
        probe = replace(self._request, source_lang=None, target_lang=None, notes=[], warnings=[])
        with suppress(InputError, StopIteration):  # reading it in earnest will tell
            next(_read(files, probe))
            return probe.source_lang, probe.target_lang
        return None, None


def read_pairs(
    path: Paths,
    target_path: Paths | None = None,
    *,
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Iterator[Pair]:
    """Stream (source, target) strings as the files have them, not yet cleaned.

    Args:
        path: A file or a folder of pairs, or the source side of aligned text; or a list of these.
        target_path: The target side of aligned text: one file for each in `path`.
        source_lang: The code or name of the language to translate from.
        target_lang: The code or name of the language to translate into.
        columns: The source and target columns, by name or number from 1: "a,b" or a sequence.
        encoding: The encoding of text that is not UTF-8.
        sheet: The sheet of a workbook, by name or number from 1.

    Raises:
        InputError: At once for a missing or empty file, and while reading for a fault inside one.
    """
    return iter(
        Reader(
            path,
            target_path,
            source_lang=source_lang,
            target_lang=target_lang,
            columns=columns,
            encoding=encoding,
            sheet=sheet,
        )
    )


def read_lines(path: AnyPath | None, encoding: str | None, longest: int) -> Iterator[list[str]]:
    """The lines of a text file, or of standard input, in groups as they arrive.

    A line of more than `longest` characters comes cut, though still longer than that.
    """
    if path is None:
        return arriving_lines(standard_input(encoding), longest)
    return arriving_lines(_only_file(existing_file(path, encoding)), longest)


def read_side(path: AnyPath, encoding: str | None) -> Iterator[str]:
    """The sentences of one of several aligned files, blank ones too."""
    return sentences(_only_file(existing_file(path, encoding)))


def side_languages(source: AnyPath, target: AnyPath, given: Languages) -> Request:
    """The languages of two aligned files, as given or else as their names say."""
    files = [_only_file(existing_file(path, None)) for path in (source, target)]
    note_languages(files[0], files[1], request := Request(*given))
    return request


def _read(files: list[File], request: Request) -> Iterator[Pair]:
    kind = "aligned text"
    if len(files) == 1:
        kind = structured_format(files[0].name) or _format_of_text(files[0])
        is_guess = kind == "TSV" and not structured_format(files[0].name)
        if is_guess and (markup := markup_of(files[0].name)):
            raise InputError(
                f"{files[0]} is {markup}, from which pairs cannot be read. If it holds a table of "
                "pairs, rename it to end in .tsv or .csv."
            )
    if request.columns and kind in ("aligned text", "TMX", "XLIFF", "PO", "MO", "Qt TS", "WMT XML"):
        request.warn(f"{files[0]} is {kind}, so --columns does not apply to it.")
    if len(files) == 1:
        return _READERS.get(kind, read_delimited)(files[0], request)
    source, target = files
    if source.found and target.found:
        order = request.direction(source.found, [name_language(file) for file in files])
        source, target = (files[place] for place in order)
        request.note(f"{source.found}: {source.name} is the source, and {target.name} the target.")
    return read_aligned(source, target, request)


def _format_of_text(file: File) -> str:
    """For names such as .txt and .xml, which do not tell."""
    start = next(text_blocks(file)).lstrip()[:1000]
    if start.startswith("<"):
        return next((kind for root, kind in _XML_ROOTS.items() if root in start), "TSV")
    return "JSON" if start.startswith(('{"', '[{"')) else "TSV"


def two_columns(columns: Columns | None) -> tuple[str, ...] | None:
    if not columns:
        return None
    parts = columns.split(",") if isinstance(columns, str) else columns
    names = tuple(str(part).strip() for part in parts)
    if len(names) != 2 or not all(names):
        raise InputError(f"--columns takes two names or numbers, as in 2,3, not {columns!r}.")
    return names


def _listed(paths: Paths) -> Sequence[AnyPath]:
    if isinstance(paths, str | os.PathLike):
        return [paths]
    if not (paths := list(paths)):
        raise InputError("No file was named. Give --data, or --source and --target.")
    return paths


def _files(paths: Paths, encoding: str | None) -> list[File]:
    files = [existing_file(path, encoding) for path in _listed(paths)]
    for file in files:
        if not file.path.is_file():
            raise InputError(f"{file} is a pipe or device. Save its text to a file first.")
        if not file.path.stat().st_size:
            raise InputError(f"{file} is empty. Name a file that holds text.")
    return files


def _corpora(where: File | Path, files: list[File], request: Request) -> list[list[File]]:
    """Of a file, an archive or a folder: each file of pairs, or else its two aligned sides."""
    if len(files) == 1:
        return [files]
    names = {(file.path, file.member) for file in files}
    files = [file for file in files if not _is_compiled_copy(file, names)]
    plain = [side for side in files if structured_format(side.name) is None]
    languages = {name_language(side) for side in plain}
    if len(files) == len(languages - {None}) == 2:
        return [files]
    chosen = [file for file in files if structured_format(file.name) in _READERS]
    # Reading train.tsv together with test.tsv would spoil every score.
    if not chosen or any(_HELD_OUT.fullmatch(PurePosixPath(file.name).name) for file in chosen):
        raise _several(where, files)
    for file in sorted(set(files) - set(chosen), key=str):
        request.note(f"{file} is passed over: its name is not that of a file of pairs.")
    return [[file] for file in chosen]


def _is_compiled_copy(file: File, names: set[tuple[Path, str | None]]) -> bool:
    """A .mo beside its .po has nothing more, and may be stale."""
    if not file.name.endswith(".mo"):
        return False
    member = file.member and file.member[:-2] + "po"
    return (file.path if member else file.path.with_suffix(".po"), member) in names


def _only_file(file: File) -> File:
    files = file.contents()
    if len(files) > 1:
        raise _several(file, files)
    return files[0]


def _several(where: File | Path, files: list[File]) -> InputError:
    return InputError(
        f"{where} holds {len(files)} files ({', '.join(file.name for file in files[:10])}). "
        f"{'Name' if isinstance(where, Path) else 'Unpack it, and name'} the ones to read with "
        "--data, or --source and --target."
    )


def _side(file: File) -> File:
    file = replace(_only_file(file), found=None)  # the flags say which side it is
    if (kind := structured_format(file.name)) not in (None, "Qt TS"):  # ts is also Tsonga
        raise InputError(
            f"{file} is {kind} by its name, but --source and --target take plain text, a "
            "sentence to a line. Give a file of pairs as --data, or in Python several as a list."
        )
    if kind := markup_of(file.name):
        raise InputError(
            f"{file} is {kind}, and such files cannot be paired: --source and --target take plain "
            "text, a sentence to a line. If that is what it holds, rename it to end in .txt."
        )
    return file
