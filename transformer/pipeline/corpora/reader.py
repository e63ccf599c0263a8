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
from transformer.localisation.formats.catalogues import po
from transformer.localisation.formats.catalogues.keyed_entries import reviewed_entries
from transformer.localisation.formats.registry import BY_NAME, TEXT, TSV, Format, format_by_name
from transformer.pipeline.corpora import qt, records, tmx, wmt
from transformer.pipeline.corpora.aligned import (
    check_names,
    note_languages,
    read_aligned,
    sentences,
)
from transformer.pipeline.corpora.directions import of_one_direction
from transformer.reading.locales import language_of_path, language_of_text
from transformer.reading.packing import AnyPath, File, existing_file, files_in, standard_input
from transformer.reading.request import Columns, Pair, Request, two_columns
from transformer.reading.tables import delimited, workbook
from transformer.reading.text import in_lines, text_blocks
from transformer.text.languages import Languages

Paths = AnyPath | Sequence[AnyPath]

_HELD_OUT = re.compile(
    r"(test|dev|val|valid|validation)([-_.].*)?\.(?!po|mo|ts$|xl[fi]).*", re.IGNORECASE
)
_XML_ROOTS = {"<tmx": "tmx", "<xliff": "xliff", "<TS ": "qt ts", "<dataset": "wmt xml"}
_WITHOUT_COLUMNS = "TMX", "XLIFF", "PO", "MO", "Qt TS", "WMT XML"
# The formats that are read a pair at a time, and so at any size. Catalogues give their units.
_STREAMS: dict[str, Callable[[File, Request], Iterator[Any]]] = {
    "CSV": delimited.read_delimited,
    "TSV": delimited.read_delimited,
    "xlsx": workbook.read_workbook,
    "JSON": records.read_json,
    "JSON Lines": records.read_json,
    "Parquet": records.read_parquet,
    "TMX": tmx.read_tmx,
    "MO": po.read_mo,
    "Qt TS": qt.read_qt,
    "WMT XML": wmt.read_wmt,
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
        split: str = "train",
        edition: int = Request.edition,
    ) -> None:
        self.source_lang = source_lang
        self.target_lang = target_lang
        self.columns: tuple[str, ...] | None = None  # of a table, once a pair has been read
        self.is_joined = False
        self.notes: list[str] = []
        self.warnings: list[str] = []
        sheet = None if sheet is None else str(sheet)
        self._request = Request(
            source_lang, target_lang, two_columns(columns), sheet, self.notes, self.warnings
        )
        self._request.split, self._request.edition = split, edition
        self._folders: list[Path] = []
        if target_path is None:
            self._corpora = []
            for one in _listed(path):
                if (folder := Path(one).expanduser()).is_dir():
                    self._folders.append(folder)
                    self._corpora += _corpora(folder, files_in(folder, encoding), self._request)
                else:
                    (file,) = _files(one, encoding)
                    self._corpora += _corpora(file, _contents(file), self._request)
            return
        if folders := _two_folders(path, target_path):
            self._corpora = _keyed_files(folders[0], folders[1], encoding)
            return
        sources, targets = _files(path, encoding), _files(target_path, encoding)
        if len(sources) != len(targets):
            raise InputError(
                f"--source names {len(sources)} files, but --target names {len(targets)}. "
                "Give one target file for each source file, in the same order."
            )
        self._corpora = [_sides(a, b) for a, b in zip(sources, targets, strict=True)]

    def __iter__(self) -> Iterator[Pair]:
        return self._pass(replace(self._request))

    def entries(self) -> Iterator[tuple[Any, ...]]:
        """Return the pairs for a memory. Those of a catalogue also have a context and a form."""
        return self._pass(replace(self._request, verbatim=True))

    def place(self) -> str:
        """Return where the pair stands that was yielded last."""
        file, request = self._reading
        at = f"line {request.place}" if isinstance(request.place, int) else request.place
        return f"{file}, {at}" if request.place else str(file)

    def _pass(self, request: Request) -> Iterator[Pair]:
        corpora, found = self._corpora, False
        if len(corpora) > 1:
            named = [self._languages_of(files) for files in corpora]
            corpora = of_one_direction(corpora, named, request, by_region=bool(self._folders))
        for files in corpora:
            if (pairs := self._begun(files, request, alone=len(self._corpora) == 1)) is not None:
                self.source_lang, self.target_lang = request.source_lang, request.target_lang
                self.columns, self.is_joined = request.chosen_columns, request.is_joined
                found, self._reading = True, (files[0], request)
                yield from pairs
        if not found:
            names: Sequence[object] = self._folders or [file for files in corpora for file in files]
            raise NoPairs(
                f"There are no pairs in {' and '.join(map(str, names[:10]))}: "
                "the text is empty, only a header, not translated, or fuzzy."
                + "".join(f"\n{note}" for note in self.notes[:10] if "passed over" in note)
            )

    def _begun(self, files: list[File], request: Request, alone: bool) -> Iterator[Pair] | None:
        """Return a corpus's pairs, if it has any.

        A folder may hold files that are no corpus at all.
        """
        before, request.place = (request.source_lang, request.target_lang), 0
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
        """Return the languages that a corpus names by itself."""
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
        target_path: The target side: one file for each in `path`. Text is paired by line, and an
            app's strings (JSON, YAML and the like) by key, in two folders too.
        source_lang: The code or name of the language to translate from.
        target_lang: The code or name of the language to translate into.
        columns: The source and target columns, by name or number from 1: "a,b" or a sequence.
            "a+b,c" joins two into the source, with a tab between.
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
    """Return the lines of a text file, or of standard input, in groups as they arrive.

    A line of more than `longest` characters comes cut, though still longer than that.
    """
    file = standard_input(encoding) if path is None else _only_file(existing_file(path, encoding))
    return in_lines(text_blocks(file), longest)


def holds_one_language(path: object) -> bool:
    """Return whether this is a file of an app's strings, which gives pairs only with another."""
    if not isinstance(path, str | os.PathLike) or not format_by_name(os.fspath(path)).keyed:
        return False
    with suppress(InputError, StopIteration):
        next(iter(Reader(path)))
        return False  # JSON and XML may hold pairs too
    return True


def read_side(path: AnyPath, encoding: str | None) -> Iterator[str]:
    """Return the sentences of one of several aligned files, blank ones too."""
    return sentences(_only_file(existing_file(path, encoding)))


def side_languages(source: AnyPath, target: AnyPath, given: Languages) -> Request:
    """Return the languages of two aligned files, as given or else as their names say."""
    files = [_only_file(existing_file(path, None)) for path in (source, target)]
    note_languages(files[0], files[1], request := Request(*given))
    return request


def _read(files: list[File], request: Request) -> Iterator[Any]:
    kind = _format_of_pairs(files[0]) if len(files) == 1 else format_by_name(files[0].name)
    if request.columns and (len(files) == 2 or kind.name in _WITHOUT_COLUMNS):
        what = "aligned text" if len(files) == 2 else kind.name
        request.warn(f"{files[0]} is {what}, so --columns does not apply to it.")
    if len(files) == 1:
        return _STREAMS.get(kind.name, kind.pairs)(files[0], request)
    source, target = files
    if source.found and target.found:
        order = request.direction(source.found, [language_of_text(file) for file in files])
        source, target = (files[place] for place in order)
        request.note(f"{source.found}: {source.name} is the source, and {target.name} the target.")
    if not kind.keyed:
        return read_aligned(source, target, request)
    catalogues = kind.keyed(source), kind.keyed(target)
    named = [one.language or language_of_path(one.file.path) for one in catalogues]
    check_names(source, target, (named[0], named[1]), request)
    request.found(*named if named[1] and named[0] != named[1] else (None, None))
    entries = reviewed_entries(*catalogues, request)
    return entries if request.verbatim else (entry[:2] for entry in entries)


def _has_pairs(kind: Format) -> bool:
    return kind.bilingual or kind.name in _STREAMS


def _format_of_pairs(file: File) -> Format:
    """Go by the name or, where it does not tell, as with .txt and .xml, by the first characters."""
    kind = format_by_name(file.name)
    if _has_pairs(kind):
        return kind
    start = next(text_blocks(file)).lstrip()[:1000]
    for root, name in _XML_ROOTS.items():
        if start.startswith("<") and root in start:
            return BY_NAME[name]
    if kind.keyed:
        raise InputError(
            f"{file} is {kind.name}, which holds one language. Give it as --source, and its "
            "translation as --target. If it is a table of pairs, rename it to end in .tsv or .csv."
        )
    if start.startswith(('{"', '[{"')):
        return BY_NAME["json"]
    if not _has_plain_lines(file):
        raise InputError(
            f"{file} is {kind.name}, from which pairs cannot be read. If it holds a table of "
            "pairs, rename it to end in .tsv or .csv."
        )
    return TSV


def _has_plain_lines(file: File) -> bool:
    """Return whether a file can be one side of an aligned corpus.

    WMT's test sets are read from .sgm, and .ts is also the code of Tsonga.
    """
    return format_by_name(file.name) is TEXT or file.suffix in (".sgm", ".ts")


def _contents(file: File) -> list[File]:
    files = file.contents()
    if len(files) == 1 and (advice := format_by_name(files[0].name).advice):
        raise InputError(f"{files[0]}: {files[0].suffix} files are not read. {advice}.")
    return files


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
    """Return the corpora in a file, an archive or a folder.

    Each is a file of pairs, or two aligned sides.
    """
    if len(files) == 1:
        return [files]
    names = {(file.path, file.member) for file in files}
    files = [file for file in files if not _is_compiled_copy(file, names)]
    plain = [side for side in files if not _has_pairs(format_by_name(side.name))]
    languages = {language_of_text(side) for side in plain}
    if len(files) == len(languages - {None}) == 2:
        return [files]
    chosen = [file for file in files if _has_pairs(format_by_name(file.name))]
    # Reading train.tsv together with test.tsv would spoil every score.
    if not chosen or any(_HELD_OUT.fullmatch(PurePosixPath(file.name).name) for file in chosen):
        raise _several(where, files)
    for file in sorted(set(files) - set(chosen), key=str):
        request.note(f"{file} is passed over: its name is not that of a file of pairs.")
    return [[file] for file in chosen]


def _is_compiled_copy(file: File, names: set[tuple[Path, str | None]]) -> bool:
    """Return whether this is a .mo beside its .po, which has nothing more and may be stale."""
    if not file.name.endswith(".mo"):
        return False
    member = file.member and file.member[:-2] + "po"
    return (file.path if member else file.path.with_suffix(".po"), member) in names


def _only_file(file: File) -> File:
    files = _contents(file)
    if len(files) > 1:
        raise _several(file, files)
    return files[0]


def _several(where: File | Path, files: list[File]) -> InputError:
    return InputError(
        f"{where} holds {len(files)} files ({', '.join(file.name for file in files[:10])}). "
        f"{'Name' if isinstance(where, Path) else 'Unpack it, and name'} the ones to read with "
        "--data, or --source and --target."
    )


def _sides(source: File, target: File) -> list[File]:
    """Return the two files, if they can be paired: by line, or by key."""
    files = [replace(_only_file(file), found=None) for file in (source, target)]
    kinds = [format_by_name(file.name) for file in files]
    if kinds[0] is kinds[1] and kinds[0].keyed:
        return files
    for file, kind in zip(files, kinds, strict=True):
        if _has_plain_lines(file):
            continue
        if _has_pairs(kind):
            raise InputError(
                f"{file} is {kind.name} by its name, but --source and --target take plain text, a "
                "sentence to a line, or two files of an app's strings. Give a file of pairs as "
                "--data, or in Python several as a list."
            )
        raise InputError(
            f"{file} is {kind.name}, and such files cannot be paired: --source and --target take "
            "plain text, a sentence to a line, or two files of an app's strings in one format. "
            "If it holds plain text, rename it to end in .txt."
        )
    return files


def _two_folders(source: Paths, target: Paths) -> list[Path]:
    paths = [Path(path).expanduser() for path in (*_listed(source), *_listed(target))]
    return paths if len(paths) == 2 and all(path.is_dir() for path in paths) else []


def _keyed_files(source: Path, target: Path, encoding: str | None) -> list[list[File]]:
    """Return each of an app's files of strings, with its namesake in the target's folder."""
    corpora = []
    for path in sorted(source.rglob("*")):
        namesake = target / path.relative_to(source)
        if format_by_name(path.name).keyed and path.is_file() and namesake.is_file():
            corpora.append([existing_file(path, encoding), existing_file(namesake, encoding)])
    if not corpora:
        raise InputError(
            f"{source} is a folder, and none of its files of strings has a namesake in {target}. "
            "Name the files to read."
        )
    return corpora
