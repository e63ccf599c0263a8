"""Excel workbooks."""

import datetime
import functools
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from transformer.errors import InputError, require_private
from transformer.reading.packing import File, Held
from transformer.reading.request import Pair, Request
from transformer.reading.tables.header import Row, filled, fold, names_a_language
from transformer.reading.tables.table import read_table, sample_rows


def read_workbook(file: File, request: Request) -> Iterator[Pair]:
    import zipfile

    with file.on_disk() as path:
        with file.reading(), zipfile.ZipFile(path) as archive:
            file.check_unpacked(sum(info.file_size for info in archive.infolist()))
        with path.open("rb") as stream, closing(_book(file, stream)) as book:
            sheet = _choose_sheet(file, book.worksheets, request.sheet, columns=2)
            where = f"{file}, sheet {sheet.title!r}"
            yield from read_table(where, _rows(file, sheet), request, unit="row")


def sheet_to_fill(file: Held, wanted: str | None) -> tuple[str, list[Row]]:
    """Return the name of the sheet's part in the archive, and its rows."""
    with closing(_book(file, io.BytesIO(file.content))) as book:
        sheet = _choose_sheet(file, book.worksheets, wanted, columns=1)
        return sheet._worksheet_path, [row for row in _rows(file, sheet) if row[1]]


def _book(file: File, stream: Any) -> Any:
    import openpyxl

    with file.reading(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and other parts that we do not use
        return openpyxl.load_workbook(stream, read_only=True, data_only=True)


def _choose_sheet(file: File, sheets: list[Any], wanted: str | None, columns: int) -> Any:
    """Return the named sheet, or else the visible one that has enough filled columns."""
    if wanted is not None:
        chosen = [sheet for sheet in sheets if sheet.title == wanted]
        chosen = chosen or [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)]
        chosen = chosen or [sheet for i, sheet in enumerate(sheets, 1) if str(i) == wanted]
        problem = f"has no sheet {wanted!r}"
    else:
        samples = {s: sample_rows(_rows(file, s)) for s in sheets if s.sheet_state == "visible"}
        chosen = [s for s, rows in samples.items() if any(len(filled(c)) > 1 for _, c in rows)]
        if columns == 1:
            headed = [s for s, rows in samples.items() if names_a_language(rows)]
            chosen = headed or chosen or [sheet for sheet, rows in samples.items() if rows]
        if not chosen:
            raise InputError(f"{file} shows no sheet with two columns, a source and a target.")
        problem = "has several sheets of pairs"
    if len(chosen) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in chosen or sheets)
        raise InputError(f"{file} {problem}. Choose one with --sheet: {titles}.")
    return chosen[0]


def _rows(file: File, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would cut rows off
    # openpyxl pads a row up to its last cell, which may be an empty one 16,000 columns away.
    padded = functools.partial(require_private(type(sheet), "_get_row"), sheet)
    sheet._get_row = lambda row, *more: padded([c for c in row if c["value"] is not None], *more)
    with file.reading():
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield number, [_shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    """Return a cell's text.

    A spreadsheet turns 007, TRUE and dates into values as they are typed.
    """
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return str(value)
