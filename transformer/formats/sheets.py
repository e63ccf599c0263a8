"""Filling the target column of a table: in CSV and TSV, and in a workbook."""

import functools
import io
import re
import zipfile
from collections.abc import Iterator

from transformer.errors import InputError
from transformer.formats import delimited, workbook, xml_places
from transformer.formats.columns import Choice, columns_to_fill
from transformer.formats.document import (
    MAX_BYTES,
    Document,
    Edit,
    Gap,
    Translations,
    opened,
    read_bytes,
)
from transformer.formats.markup import Element
from transformer.formats.packing import MIB, File, Held, structured_format
from transformer.formats.request import Request
from transformer.text.segments import Segment

_FORMULA = re.compile(r"(?![-+][\d.,]+%?$)\s*[=+\-@]")
_ROW_END = re.compile(r"\r*\n|\r|\Z")
MAX_CELL = 32_767  # characters, in Excel
Cells = list[tuple[int, int]]  # where each of a row's is in the text


def as_text(cell: str) -> str:
    """Return a cell of CSV or TSV that no spreadsheet takes for a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def open_delimited(file: File, request: Request) -> Document:
    document = opened(file, read_bytes(file))
    plain = Held(file.path.with_name(file.name), content=document.text.encode())
    if not (head := delimited.first_lines(plain)):
        return document
    try:
        separator = delimited.find_separator(plain, head, request)
    except delimited.OneColumn:
        separator = "\t" if structured_format(file.name) == "TSV" else ","
    found, as_csv = delimited.split_rows(plain, head, separator, request)
    rows = list(found)
    choice = columns_to_fill(file, rows, request, is_text=True)

    def edit(places: Cells, text: str) -> Edit:
        text = as_text(text)
        text = text if as_csv else text.replace("\t", " ")
        needs = f'[{separator}"\r\n]|^ ' if as_csv else '[\r\n]|^"'
        if re.search(needs, text) or (as_csv and document.text[places[0][0]] == '"'):
            text = '"' + text.replace('"', '""') + '"'
        if choice.target < len(places):
            return *places[choice.target], text
        end = places[-1][1]
        return end, end, separator * (choice.target + 1 - len(places)) + text

    def fill(places: Cells, found: Translations) -> list[Edit]:
        if found[0]:
            return [edit(places, found[0].text)]
        return [edit(places, "")] if choice.is_new else []

    every = _cell_places(file, document.text, [cells for _, cells in rows], separator, as_csv)
    for (number, cells), places in zip(rows, every, strict=True):
        if number == choice.header and choice.is_new:
            document.once_changed.append(edit(places, choice.name))
        elif source := _source_to_fill(document, choice, number, cells):
            document.gaps.append(Gap(places[0][0], [source], functools.partial(fill, places)))
        elif choice.is_new and number > choice.header and "".join(cells):
            document.once_changed.append(edit(places, ""))
    return document


def open_workbook(file: File, request: Request) -> Document:
    """Only the sheet's own part is changed, for openpyxl would lose others by saving."""
    held = Held(file.path.with_name(file.name), content=read_bytes(file))
    with file.reading():
        archive = zipfile.ZipFile(io.BytesIO(held.content))
        if sum(part.file_size for part in archive.infolist()) > 4 * MAX_BYTES:
            raise InputError(f"{file} unpacks to over {4 * MAX_BYTES // MIB} MiB, the limit.")
    name, rows = workbook.sheet_to_fill(held, request.sheet)
    with file.reading():
        text = archive.read(name).decode()
    root, places = xml_places.parsed(text, file)
    choice = columns_to_fill(file, rows, request, is_text=False)

    def encode(new: str) -> bytes:
        if new == text:
            return held.content
        with file.reading(), zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
            for part in archive.infolist():
                content = new.encode() if part.filename == name else archive.read(part)
                copy.writestr(_copy_of(part), content)
        return packed.getvalue()

    document, elements, number = Document(text, encode), {}, 0
    for element in root.iter("{*}row"):
        elements[number := int(element.get("r", number + 1))] = element
    for size in root.iter("{*}dimension"):  # it is optional, and would be wrong
        document.once_changed += [(places[size].start, places[size].end, "")] * choice.is_new
    for number, cells in rows:
        if number == choice.header and choice.is_new:
            document.once_changed += _cell(places, elements[number], number, choice, choice.name)
        elif source := _source_to_fill(document, choice, number, cells):
            fill = functools.partial(_fill_cell, places, elements[number], number, choice)
            document.gaps.append(Gap(0, [source], fill, f"row {number}"))
    return document


def _source_to_fill(
    document: Document, choice: Choice, row: int, cells: list[str]
) -> Segment | None:
    source, target = (cells[i] if i < len(cells) else "" for i in (choice.source, choice.target))
    if row <= choice.header or not source.strip():
        return None
    document.kept += bool(target.strip())
    return None if target.strip() else Segment(source)


def _cell_places(
    file: File, text: str, rows: list[list[str]], separator: str, as_csv: bool
) -> Iterator[Cells]:
    """The reader has told the cells, and this walks along the text to find each."""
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


def _copy_of(part: zipfile.ZipInfo) -> zipfile.ZipInfo:
    copy = zipfile.ZipInfo(part.filename, part.date_time)
    copy.compress_type = zipfile.ZIP_DEFLATED
    return copy


def _fill_cell(
    places: xml_places.Places, row: Element, number: int, choice: Choice, found: Translations
) -> list[Edit]:
    fits = found[0] and len(found[0].text) <= MAX_CELL
    return _cell(places, row, number, choice, found[0].text) if found[0] and fits else []


def _cell(
    places: xml_places.Places, row: Element, number: int, choice: Choice, text: str
) -> list[Edit]:
    """An inline string, which is never a formula. A new cell has the style of its source."""
    from openpyxl.utils import coordinate_to_tuple, get_column_letter

    cells, index = {}, -1
    for cell in row.iterchildren("{*}c"):
        index = coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else index + 1
        cells[index] = cell
    source, target = cells[choice.source], cells.get(choice.target)
    text = xml_places.escaped(re.sub(r"_(?=x[\dA-Fa-f]{4}_)", "_x005F_", text))
    content = places.sibling(source, "t", {"xml:space": "preserve"}, text)
    content = places.sibling(source, "is", {}, content)
    if target is not None:
        is_formula = target.find("{*}f") is not None
        return [] if is_formula else [places.with_content(target, {"t": "inlineStr"}, content)]
    name = f"{get_column_letter(choice.target + 1)}{number}"
    new = places.sibling(source, "c", {"r": name, "s": source.get("s"), "t": "inlineStr"}, content)
    later = [places[cell].start for index, cell in cells.items() if index > choice.target]
    at = later[0] if later else places[cells[max(cells)]].end
    return [places.with_attributes(row, {"spans": None}), (at, at, new)]
