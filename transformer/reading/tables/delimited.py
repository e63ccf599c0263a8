"""Text whose columns are separated by tabs, commas, semicolons or bars."""

import csv
import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from transformer.errors import InputError
from transformer.reading.packing import File
from transformer.reading.request import SAMPLE_SIZE, Pair, Request
from transformer.reading.tables.header import MAX_TITLE_ROWS, Row, filled, find_header
from transformer.reading.tables.table import read_table
from transformer.reading.text import table_lines

_SEPARATORS = "\t;|,"  # the rarest in sentences first, which settles a tie
QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')
_ANKI_SETTING = re.compile(r"#(separator|html|columns|tags|deck|notetype|\w+ column):(.*)")
_MAX_CELL_LINES = 50
TSV_SUFFIXES = ".tsv", ".tab"
BARS = " ||| "  # as word aligners take it


class OneColumn(InputError):
    """No separator splits the file."""


def read_delimited(file: File, request: Request) -> Iterator[Pair]:
    head = first_lines(file)
    anki = {m[1]: m[2] for line in head[:MAX_TITLE_ROWS] if (m := _ANKI_SETTING.match(line))}
    if not (head := [line for line in head if not _ANKI_SETTING.match(line)]):
        return iter(())
    separator = find_separator(file, head, request)
    rows, _ = split_rows(file, head, separator, request, quoted="separator" in anki)
    names = (
        [name.strip() for name in anki["columns"].split(separator)] if "columns" in anki else None
    )
    if anki:
        rows = _anki_rows(rows, anki)
    return read_table(file, rows, request, names=names, separator=separator)


def first_lines(file: File) -> list[str]:
    return list(islice(filter(str.strip, table_lines(file)), SAMPLE_SIZE))


def split_rows(
    file: File, head: list[str], separator: str, request: Request, quoted: bool = False
) -> tuple[Iterator[Row], bool]:
    """Return the rows, and whether they follow the rules of CSV."""
    if separator == BARS:
        return enumerate((line.split(BARS) for line in table_lines(file)), 1), False
    if separator != "\t" or quoted or _all_quoted(head, request):
        return _csv_rows(file, table_lines(file), separator, _is_spaced(head, separator)), True
    counts = Counter(line.count("\t") for line in head if "\t" in line)
    tabs = counts.most_common(1)[0][0] if counts else 0
    return _tsv_rows(table_lines(file), tabs, _quoted_for_commas(head)), False


def find_separator(file: File, head: list[str], request: Request) -> str:
    """Return the separator that reveals a header or, failing that, splits the rows most evenly.

    csv.Sniffer goes by character counts, and so picks the commas and spaces of sentences.
    """
    if sum(BARS in line and "\t" not in line for line in head) > 0.8 * len(head):
        return BARS
    is_csv = file.suffix == ".csv"
    shares: dict[str, float] = {}
    for separator in _SEPARATORS:
        rows: list[list[str]] = []
        quote = None if separator == "\t" else '"'
        spaced = (line.replace("\r", " ")[:10_000] for line in head)
        with suppress(csv.Error):  # an unclosed quote is reported when the file is read
            rows.extend(csv.reader(spaced, delimiter=separator, quotechar=quote))
        split = [len(row) for row in rows if len(row) > 1]
        if not split:
            continue
        most_split = 2 * len(split) >= len(rows)
        top = [(0, [cell.strip('"') for cell in row]) for row in rows[: MAX_TITLE_ROWS + 1]]
        if find_header(top, request) is not None:
            return separator
        if separator == "\t" and (most_split or not is_csv):
            if most_split or file.suffix in TSV_SUFFIXES or len(rows) <= MAX_TITLE_ROWS:
                return separator
            break
        share = Counter(split).most_common(1)[0][1] / len(rows)
        # Prose has commas too, so only a .csv name or a header makes them separators.
        if is_csv or (separator != "," and share > 0.8):
            shares[separator] = share
    if not shares:
        raise OneColumn(
            f"{file} has one column: no {'comma' if is_csv else 'tab'} separates a source from a "
            f"target in lines such as {head[-1][:40]!r}. If the translations are in another file, "
            "give the two as --source and --target. If commas separate them, name the file .csv."
        )
    return max(shares, key=shares.__getitem__)


def _all_quoted(head: list[str], request: Request) -> bool:
    """Return whether a program quoted every cell, rather than a few sentences being quotations."""
    top = [(0, [cell.strip('"') for cell in line.split("\t")]) for line in head]
    place = find_header(top, request)
    if place is not None:
        return head[place].endswith('"')
    cells = [cell for line in head for cell in filled(line.split("\t"))]
    return len(head) >= 5 and all(QUOTED.fullmatch(cell) for cell in cells)


def _quoted_for_commas(head: list[str]) -> bool:
    """Return whether Excel wrote it, which quotes just the cells that hold a comma or a quote."""
    cells = [cell for line in head for cell in line.split("\t") if cell.count('"') % 2 == 0]
    quoted = {cell for cell in cells if QUOTED.fullmatch(cell)}
    needs_it = (bool(re.search('[,;"]', cell[1:-1])) for cell in quoted)
    bare = (cell for cell in cells if cell not in quoted)
    return bool(quoted) and all(needs_it) and not any(re.search('[,"]', cell) for cell in bare)


def _is_spaced(head: list[str], separator: str) -> bool:
    """Return whether a space belongs to the separator, as in a file that was typed."""
    cell = rf'(?:{QUOTED.pattern}|[^"{separator}]*)'
    spaced = [line for line in head if re.match(rf"{cell}[{separator}] ", line)]
    before_a_quote = rf'{cell}[{separator}] +"[^"]'
    return 2 * len(spaced) >= len(head) or any(re.match(before_a_quote, line) for line in spaced)


def _csv_rows(file: File, text: Iterable[str], separator: str, is_spaced: bool) -> Iterator[Row]:
    ended = (line.replace("\r", " ") + "\n" for line in text)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=is_spaced, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file}, line {start}: {error}. A cell that starts with a double quote must end "
            'with one, and a quote inside it is written twice ("").'
        ) from None


def _tsv_rows(text: Iterable[str], tabs: int, commas: bool) -> Iterator[Row]:
    """Yield the rows of a TSV file.

    Quotes are text, except in cells that only a spreadsheet would have written.

    Such a cell has doubled quotes or a line break inside. Lines are joined only while they hold no
    more than one row's tabs between them, so an open quote cannot swallow a pair.
    """
    held: list[Row] = []
    for number, line in enumerate(text, 1):
        cells = line.split("\t")
        if held or '"' in line:
            if held:
                joined = "\n".join(["\t".join(row) for _, row in held] + [line]).split("\t")
                fits = len(joined) <= tabs + 1 and len(held) < _MAX_CELL_LINES
                if fits and all(QUOTED.fullmatch(cell) for cell in joined if "\n" in cell):
                    number, cells, held = held[0][0], joined, []
                elif fits and _is_open(joined[-1]):
                    held.append((number, cells))
                    continue
            yield from ((start, _unquote(row, commas)) for start, row in held)
            held = [(number, cells)] if _is_open(cells[-1]) else []
            if held:
                continue
            cells = _unquote(cells, commas)
        yield number, cells
    yield from ((start, _unquote(row, commas)) for start, row in held)


def _is_open(cell: str) -> bool:
    return cell.startswith('"') and bool(QUOTED.fullmatch(cell + '"'))


def _unquote(cells: list[str], commas: bool) -> list[str]:
    return [
        cell[1:-1].replace('""', '"')
        if (commas or '""' in cell[1:-1] or "\n" in cell) and QUOTED.fullmatch(cell)
        else cell
        for cell in cells
    ]


def _anki_rows(rows: Iterator[Row], settings: dict[str, str]) -> Iterator[Row]:
    """Yield an Anki export's rows, without its settings, its HTML, or columns with no field."""
    not_fields = {value.strip() for name, value in settings.items() if name.endswith(" column")}
    for number, cells in rows:
        if cells and _ANKI_SETTING.match(cells[0]):
            continue
        if settings.get("html", "").strip() == "true":
            cells = [re.sub(r"<(br|div)\b[^<>]*>", "\n", cell) for cell in cells]
            cells = [html.unescape(re.sub(r"<[^<>]+>|\[sound:[^][]*]", "", c)) for c in cells]
        yield number, ["" if str(i) in not_fields else cell for i, cell in enumerate(cells, 1)]
