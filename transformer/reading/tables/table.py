"""Rows of cells to pairs: the part that TSV, CSV, workbooks, JSON and Parquet share."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from transformer.errors import InputError
from transformer.reading.request import SAMPLE_SIZE, Pair, Request, split_named_by
from transformer.reading.tables import review
from transformer.reading.tables.columns import choose_columns
from transformer.reading.tables.header import Row, filled, find_header, fold
from transformer.reading.text import checked
from transformer.text.languages import language_named_by
from transformer.text.segments import Several


def sample_rows(rows: Iterator[Row]) -> list[Row]:
    """Take the first rows that are not empty."""
    return list(islice((row for row in rows if "".join(row[1]).strip()), SAMPLE_SIZE))


def read_table(
    where: object,
    rows: Iterator[Row],
    request: Request,
    *,
    names: list[str] | None = None,
    unit: str = "line",
    separator: str | None = None,
) -> Iterator[Pair]:
    """Yield the pairs in a table's rows.

    Without `names`, the rows may start with a title and a header.

    With a `separator`, a row that is too wide has one inside a sentence, and cannot be trusted.
    """
    sample = sample_rows(rows)
    header = None
    names = names or _names_in_cells(sample)
    if names is None:
        header, sample = _split_header(where, sample, request, unit)
    if not sample:
        return
    names = names or header or []
    width = _width(names, sample, separator)
    source, target = choose_columns(where, names + [""] * (width - len(names)), sample, request)

    needed = max(source + target) + 1
    unread = {n.strip().casefold() for i, n in enumerate(names) if i not in source + target} - {""}
    ragged = first_ragged = unreviewed = 0
    rows = chain(sample, rows)
    if "split" in unread:
        rows = _of_one_split(where, rows, list(map(fold, names)).index("split"), request)
    for number, cells in rows:
        if len(cells) > 2 and review.is_marked(cells, unread):
            unreviewed += 1
            continue
        if len(cells) != width:
            if separator and filled(cells if len(cells) == 1 else cells[width:]):
                if separator != "\t" and len(cells) > width:
                    raise InputError(
                        f"{where}, line {number} has {len(cells)} cells, not {width}. Put "
                        f"double quotes around each sentence that holds a {separator!r}."
                    )
                if request.verbatim and len(cells) > width:  # every entry of a memory counts
                    raise InputError(
                        f"{where}, line {number} has {len(cells)} cells, not {width}. Remove the "
                        "extra tab."
                    )
                ragged, first_ragged = ragged + 1, first_ragged or number
                continue
            cells += [""] * (needed - len(cells))
        if request.edition < 2:
            cells = ["" if isinstance(cell, Several) else cell for cell in cells]
        left, right = _field(cells, source), _field(cells, target)
        if isinstance(left, Several):
            raise InputError(
                f"{where}, {unit} {number} has a list as its source. Only a target may be one: "
                "join the items into one string."
            )
        if (left.strip() or right.strip()) and cells != header:
            request.place = number if unit == "line" else f"{unit} {number}"
            for text in right.texts if isinstance(right, Several) else [right]:
                yield checked(left, where), checked(text, where)
    request.left_out(where, unreviewed, "rows that are marked as unreviewed machine output")
    if ragged:
        what = f"lines with no separator or one too many (the first is line {first_ragged})"
        request.warn(f"{where}: left out {what}: {ragged:,}.")


def _field(cells: list[str], columns: list[int]) -> str:
    """Return one column's cell, or those of several with a tab between."""
    if len(columns) == 1:
        return cells[columns[0]]
    parts = [cells[column] for column in columns]
    return next((part for part in parts if isinstance(part, Several)), joined(parts))


def joined(fields: list[str]) -> str:
    """Return fields with a tab between. Empty ones at the end leave none, for nobody types that."""
    last = max((place for place, field in enumerate(fields) if field), default=0)
    return "\t".join(fields[: last + 1])


def _of_one_split(
    where: object, rows: Iterator[Row], column: int, request: Request
) -> Iterator[Row]:
    """Yield the rows that the column "split" does not give to another split than the one wanted."""
    others = 0
    for number, cells in rows:
        if column < len(cells) and split_named_by(cells[column]) not in (None, request.split):
            others += 1
        else:
            yield number, cells
    request.left_out(where, others, f"rows whose split is not {request.split}")


def _names_in_cells(sample: list[Row]) -> list[str] | None:
    """Handle rows that start with the codes of their two languages, as in Tatoeba's test sets."""
    starts = {tuple(cells[:2]) for _, cells in sample}
    if len(sample) < 2 or any(len(cells) != 4 for _, cells in sample) or len(starts) > 20:
        return None
    if not all(re.fullmatch(r"[a-z]{2,3}(_\w+)?", code) for start in starts for code in start):
        return None
    named = {tuple(language_named_by(code.partition("_")[0]) for code in start) for start in starts}
    (source, target), *others = named
    return ["lang", "lang", source, target] if source and target and not others else None


def _width(names: list[str], sample: list[Row], separator: str | None) -> int:
    """Return the number of columns. In a text file, cells that few rows reach are accidents."""
    widths = sorted(len(cells) for _, cells in sample)
    if not separator:
        return max(widths[-1], len(names))
    if not names:
        return max(2, widths[len(widths) * 9 // 10])
    return max(len(names), widths[(len(widths) - 1) // 2] if separator == "\t" else 0)


def _split_header(
    where: object, sample: list[Row], request: Request, unit: str
) -> tuple[list[str] | None, list[Row]]:
    """Return the header, if there is one, and the rows below it and the title."""
    place = find_header(sample, request)
    start = place
    if start is None:
        start = next((i for i, (_, cells) in enumerate(sample) if len(filled(cells)) > 1), 0)
    if start:
        request.note(f"{where}: the text above {unit} {sample[start][0]} was taken as a title.")
    if place is None:
        return None, sample[start:]
    number, header = sample[place]
    request.note(f"{where}: {unit} {number} was taken as a header ({', '.join(filled(header))}).")
    return header, sample[place + 1 :]
