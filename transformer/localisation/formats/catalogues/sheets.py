"""A table's rows as units: in CSV and TSV, and in a workbook."""

import bisect
import functools
import re
from collections.abc import Callable, Iterator, Mapping

from transformer.errors import InputError
from transformer.localisation.formats import xml_places
from transformer.localisation.formats.office import Archive
from transformer.localisation.formats.units import (
    Document,
    Edit,
    Filled,
    Status,
    Translations,
    Unit,
    judged,
    opened,
    read_bytes,
)
from transformer.reading.packing import File, Held
from transformer.reading.request import Request
from transformer.reading.tables import delimited, review, workbook
from transformer.reading.tables.columns import ColumnsToFill, columns_to_fill
from transformer.reading.tables.header import Row
from transformer.reading.xml_stream import Element
from transformer.text.segments import Segment

MAX_CELL = 32_767  # characters, in Excel
_FORMULA = re.compile(r"(?![-+][\d.,]+%?$)\s*([=+\-@])")
_ROW_END = re.compile(r"\r*\n|\r|\Z")
Cells = list[tuple[int, int]]  # where each of a row's is in the text
# Returns the edits that set cells, given a row's number, their texts by column, and the width that
# the table then has.
RowWriter = Callable[[int, Mapping[int, str], int], list[Edit]]


def as_text(cell: str, source: str = "") -> str:
    """Return a cell that no spreadsheet takes for a formula, unless its source starts so too."""
    sign = _FORMULA.match(cell)
    return f"'{cell}" if sign and not source.lstrip().startswith(sign[1]) else cell


def parse_delimited(file: File, request: Request) -> Document:
    document = opened(file, read_bytes(file))
    plain = Held(file.path.with_name(file.name), content=document.text.encode())
    if not (head := delimited.first_lines(plain)):
        return document
    try:
        separator = delimited.find_separator(plain, head, request)
    except delimited.OneColumn:
        separator = "\t" if file.suffix in delimited.TSV_SUFFIXES else ","
    found, as_csv = delimited.split_rows(plain, head, separator, request)
    rows = list(found)
    choice = columns_to_fill(file, rows, request, is_text=True)
    every = _cell_places(file, document.text, [cells for _, cells in rows], separator, as_csv)
    by_number = {
        number: (cells, places) for (number, cells), places in zip(rows, every, strict=True)
    }

    def write_row(number: int, texts: Mapping[int, str], width: int) -> list[Edit]:
        cells, places = by_number[number]
        quotes_all = as_csv and document.text.startswith('"', places[0][0])
        source = cells[choice.source] if choice.source < len(cells) else ""

        def spelled(text: str) -> str:
            text = as_text(text if as_csv else text.replace("\t", " "), source)
            needs_quotes = re.search(f'[{separator}"\r\n]|^ ' if as_csv else '[\r\n]|^"', text)
            return '"' + text.replace('"', '""') + '"' if needs_quotes or quotes_all else text

        edits = [(*places[i], spelled(text)) for i, text in texts.items() if i < len(places)]
        last = max([width if width > choice.width else 0, *(i + 1 for i in texts)])
        added = "".join(separator + spelled(texts.get(i, "")) for i in range(len(places), last))
        return [*edits, (places[-1][1], places[-1][1], added)]

    _add_units(
        document, rows, choice, request, lambda number: by_number[number][1][0][0], write_row
    )
    return document


def parse_workbook(file: File, request: Request) -> Document:
    """Parse the sheet that is to be filled.

    Only the sheet's own part is changed, because openpyxl would lose others by saving.
    """
    archive = Archive(file)
    held = Held(file.path.with_name(file.name), content=archive.content)
    name, rows = workbook.sheet_to_fill(held, request.sheet)
    text = archive.text(name)
    root, places = xml_places.parsed(text, file)
    choice = columns_to_fill(file, rows, request, is_text=False)
    elements, number = {}, 0
    for element in root.iter("{*}row"):
        number = int(element.get("r", number + 1))
        elements[number] = element
    with file.reading():
        merged = _merged_rows(root, sorted(elements), (choice.target, choice.review))

    last_row = max((number for number, cells in rows if "".join(cells)), default=0)

    def is_locked(number: int) -> bool:
        cells = _cells(elements[number])
        is_text = cells[choice.source].get("t") in ("s", "str", "inlineStr")
        has_formula = choice.target in cells and cells[choice.target].find("{*}f") is not None
        return not is_text or has_formula or number in merged

    def write_row(number: int, texts: Mapping[int, str], width: int) -> list[Edit]:
        edits = _with_cells(places, elements[number], number, choice.source, texts)
        if number == last_row and width > choice.width:  # the size is optional, and now wrong
            edits += [(places[d].start, places[d].end, "") for d in root.iter("{*}dimension")]
        return edits

    document = Document(text, lambda new: archive.with_parts({name: new}))
    _add_units(document, rows, choice, request, "row {}".format, write_row, is_locked, MAX_CELL)
    return document


def _add_units(
    document: Document,
    rows: list[Row],
    choice: ColumnsToFill,
    request: Request,
    place: Callable[[int], int | str],
    write_row: RowWriter,
    is_locked: Callable[[int], bool] = lambda _: False,
    longest: float = float("inf"),
) -> None:
    def fits(translations: Translations) -> list[Edit] | None:
        return [] if translations[0] and len(translations[0].text) <= longest else None

    units: dict[int, Unit] = {}
    for number, cells in rows:
        source, target = ("".join(cells[i : i + 1]) for i in (choice.source, choice.target))
        if number <= choice.header or not source.strip():
            continue
        if target.strip():
            is_ours = bool(review.IS_MARK.fullmatch("".join(cells[choice.review :][:1])))
            state, fault = judged(
                Status.OURS if is_ours else Status.REVIEWED, [source], [target], request
            )
            clear = functools.partial(write_row, number, {choice.review: ""}, choice.width)
            units[number] = Unit(
                place(number), state, fault=fault, approve=clear if is_ours else tuple
            )
        elif not is_locked(number):
            units[number] = Unit(place(number), sources=[Segment(source)], write=fits)

    def finish(filled: Filled) -> list[Edit]:
        changes: dict[int, dict[int, str]] = {}
        width = max(choice.width, choice.target + 1)
        for number, unit in units.items():
            for translation in filter(None, filled.get(unit, ())):
                changes[number] = {choice.target: translation.text}
                if not translation.reviewed:
                    changes[number][choice.review] = review.mark_for(choice.name)
                    width = max(width, choice.review + 1)
        names = {choice.target: choice.name, choice.review: review.column_name(choice.name)}
        changes[choice.header] = {i: name for i, name in names.items() if choice.width <= i < width}
        edits = []
        for number, cells in rows if filled else ():
            is_title = number < choice.header or not "".join(cells)
            edits += write_row(number, changes.get(number, {}), width) if not is_title else []
        return edits

    document.units, document.finish = list(units.values()), finish


def _cell_places(
    file: File, text: str, rows: list[list[str]], separator: str, as_csv: bool
) -> Iterator[Cells]:
    """Yield where each cell that the reader has found stands in the text."""
    any_cell = re.compile(rf" *{delimited.QUOTED.pattern}|[^{re.escape(separator)}\r\n]*")
    at = 0
    for number, cells in enumerate(rows, 1):
        places, at = [], at + text.startswith("\ufeff", at) - len(separator)
        for cell in cells or [""]:
            at, end = at + len(separator), at + len(separator) + len(cell)
            whole = text.startswith(separator, end) or _ROW_END.match(text, end)
            if as_csv or not (text.startswith(cell, at) and whole):
                end = any_cell.match(text, at).end()  # type: ignore[union-attr]
            places.append((at, end))
            at = end
        if not (row_end := _ROW_END.match(text, at)):
            raise InputError(
                f"{file}, row {number} has a stray quote or line end. Repair it there."
            )
        at = row_end.end()
        yield places


def _merged_rows(root: Element, numbers: list[int], columns: tuple[int, ...]) -> set[int]:
    """Return the rows in which one of those columns is merged with another cell."""
    from openpyxl.utils import range_boundaries

    merged: set[int] = set()
    for area in root.iter("{*}mergeCell"):
        left, top, right, bottom = range_boundaries(area.get("ref"))
        if any(left <= column + 1 <= right for column in columns):
            merged.update(
                numbers[bisect.bisect_left(numbers, top) : bisect.bisect(numbers, bottom)]
            )
    return merged


def _cells(row: Element) -> dict[int, Element]:
    from openpyxl.utils import coordinate_to_tuple

    cells, index = {}, -1
    for cell in row.iterchildren("{*}c"):
        index = coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else index + 1
        cells[index] = cell
    return cells


def _with_cells(
    places: xml_places.Places, row: Element, number: int, like: int, texts: Mapping[int, str]
) -> list[Edit]:
    """Write inline strings, which are never formulas. A new cell has the style of column `like`."""
    from openpyxl.utils import get_column_letter

    if not texts:
        return []
    cells = _cells(row)
    model = cells[like if like in cells else max(cells)]
    edits = [places.with_attributes(row, {"spans": None})]
    for column, text in sorted(texts.items()):
        text = xml_places.escaped(re.sub(r"_(?=x[\dA-Fa-f]{4}_)", "_x005F_", text))
        content = places.sibling(model, "t", {"xml:space": "preserve"}, text)
        content = places.sibling(model, "is", {}, content)
        if column in cells:
            edits.append(places.with_content(cells[column], {"t": "inlineStr"}, content))
            continue
        name = f"{get_column_letter(column + 1)}{number}"
        attributes = {"r": name, "s": model.get("s"), "t": "inlineStr"}
        later = [places[cell].start for index, cell in cells.items() if index > column]
        at = later[0] if later else places[cells[max(cells)]].end
        edits.append((at, at, places.sibling(model, "c", attributes, content)))
    return edits
