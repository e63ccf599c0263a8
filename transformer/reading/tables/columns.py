"""Choose a table's source and target columns, or say why the user must."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.errors import InputError
from transformer.reading.request import SAMPLE_SIZE, OtherLanguage, Request
from transformer.reading.tables import review
from transformer.reading.tables.header import Heading, Row, filled, find_any_header, fold, heading
from transformer.text.languages import Language

# Numbers, dates, truth values, addresses, and the credits in Tatoeba's exports.
_NOT_TEXT = re.compile(r"[\W\d_TZ]*|(?i:true|false)|https?://\S+|CC[- ](BY|0).*")


# The columns of a source, and then the target's, in layouts that data sets share.
_LAYOUTS = [
    layout.split()
    for layout in (
        "instruction input output",
        "instruction context response",
        "prefix inputtext targettext",
        "context question answer",
        "context question answers",
        "context question answers.text",
        "system source target",  # of a chat
    )
]
_MAY_DECIDE = "context", "tag", "tags"  # elsewhere these are only about a text


class NoSuchColumn(InputError):
    """A table lacks a column that was asked for."""


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    said: Heading
    values: list[str]  # a sample, without the blanks

    def __str__(self) -> str:
        return f"{self.index + 1} ({self.name})" if self.name else str(self.index + 1)

    @property
    def spelling(self) -> str:
        """How --columns names it."""
        is_plain = re.fullmatch(r"[^\W\d][\w.-]*", self.name)
        return self.name if is_plain else str(self.index + 1)

    @property
    def is_text(self) -> bool:
        if self.said.role == "about":
            # "id" is also the code of Indonesian, whose text is not mostly numbered keys.
            keys = sum(bool(re.fullmatch(r"\S*[\d_]\S*|.", value)) for value in self.values)
            return bool(self.said.language) and 2 * keys < len(self.values)
        return 2 * sum(not _NOT_TEXT.fullmatch(value) for value in self.values) > len(self.values)


def choose_columns(
    where: object, names: Sequence[str], sample: Sequence[Row], request: Request
) -> tuple[list[int], list[int]]:
    """Return the indices of the source's columns and of the target's.

    A column without a name has "" in `names`.
    """
    columns = _columns(names, sample, request)
    present = [column for column in columns if column.name or column.values]
    if request.columns:
        source, target = (_joined_columns(where, side, columns) for side in request.columns)
        for column in (column for column in source if column in target):
            raise InputError(f"--columns names column {column} of {where} twice. Name two.")
        if len(source) == len(target) == 1:
            request.found(source[0].said.language, target[0].said.language)
    elif request.edition < 2 or _is_translation(request):
        source, target = _two_sides(where, present, request)
    else:
        source, target = _known_layout(present) or _two_sides(where, present, request)
        _refuse_to_drop_text(where, present, source, target, request)
    if any(names) or len(present) > 2 or request.columns:
        left, right = (" and ".join(map(str, side)) for side in (source, target))
        left = f"columns {left} with a tab between" if len(source) > 1 else f"column {left}"
        request.note(f"{where}: the source is {left}, and the target column {right}.")
        request.chosen_columns = _spelling(source), _spelling(target)
    request.is_joined |= len(source) > 1
    return [column.index for column in source], [column.index for column in target]


def _is_translation(request: Request) -> bool:
    """Return whether two languages were asked for. No third column decides a translation."""
    return bool(request.target_lang) and request.source_lang != request.target_lang


def source_cells(where: object, record: dict[str, str], side: str | None) -> list[str]:
    """Return the cells of a record that `side` names or, without it, the only source."""
    columns = _columns(list(record), [(1, list(record.values()))], Request())
    if side:
        chosen = _joined_columns(where, side, columns)
    elif len(chosen := [c for c in columns if c.said.role == "source"] or columns) != 1:
        raise InputError(f"{where}: name the source with --columns. {_listing(columns)}")
    return [list(record.values())[column.index] for column in chosen]


def _joined_columns(where: object, side: str, columns: list[Column]) -> list[Column]:
    """Return the columns of one side of --columns, such as `1+3`. A name may be "C++" too."""
    is_one = any(fold(column.name) == fold(side) for column in columns)
    return [
        _named(where, name.strip(), columns) for name in ([side] if is_one else side.split("+"))
    ]


def _spelling(side: list[Column]) -> str:
    return "+".join(column.spelling for column in side)


def _known_layout(columns: list[Column]) -> tuple[list[Column], list[Column]] | None:
    by_name = {fold(column.name): column for column in columns}
    for layout in _LAYOUTS:
        if by_name.keys() >= set(layout):
            *source, target = (by_name[name] for name in layout)
            return source, [target]
    return None


def _two_sides(
    where: object, columns: list[Column], request: Request
) -> tuple[list[Column], list[Column]]:
    sides = _candidates(columns, request)
    if len(sides) != 2:
        *first, last = [column for column in columns if column.is_text] or columns
        joining = ""
        if len(first) > 1 and not last.said.language:
            joining = f" A source may join several: --columns {_spelling(first)},{last.spelling}"
        raise InputError(
            f"{where}: cannot tell which columns are the source and the target. "
            f"{_listing(columns)} Choose two with --columns SOURCE,TARGET, by name or "
            f"number, or by language with --source-lang and --target-lang.{joining}"
        )
    if sides[0].said.role == "target" or sides[1].said.role == "source":
        sides.reverse()
    order = request.direction(where, [column.said.language for column in sides])
    source, target = (sides[place] for place in order)
    language = request.source_lang or request.target_lang
    if language and not any(column.said.language for column in sides):
        column = source if request.source_lang else target
        request.note(
            f"{where} names no languages, so column {column} is taken to be {language}. "
            "If it is the other one, say so with --columns."
        )
    return [source], [target]


def _refuse_to_drop_text(
    where: object,
    columns: list[Column],
    source: list[Column],
    target: list[Column],
    request: Request,
) -> None:
    """Refuse to leave out a column that may decide the answer."""
    if request.verbatim or _is_translation(request):  # which the header may have shown
        return
    others = [
        column
        for column in columns
        if column not in source + target
        and (column.is_text or (fold(column.name) in _MAY_DECIDE and column.values))
    ]
    if others:
        joined = sorted(source + others, key=lambda column: column.index)
        raise InputError(
            f"{where}: column {' and '.join(map(str, others))} holds text that may decide the "
            f"answer. To join it to the source, give --columns {_spelling(joined)},"
            f"{_spelling(target)}. To leave it out, give --columns {_spelling(source)},"
            f"{_spelling(target)}."
        )


@dataclass(frozen=True)
class ColumnsToFill:
    source: int
    target: int
    header: int  # the number of the last row above the text
    is_new: bool  # the target column is to be added
    name: str  # of the target column; "" in a table without a header
    review: int  # the column that marks machine output
    width: int  # the columns that the table has


def columns_to_fill(
    where: object, rows: Sequence[Row], request: Request, is_text: bool
) -> ColumnsToFill:
    sample = [row for row in rows if filled(row[1])][:SAMPLE_SIZE]
    place = find_any_header(sample, request)
    header, names = (0, []) if place is None else sample[place]
    sample = sample if place is None else sample[place + 1 :]
    widths = {len(cells) for number, cells in rows if number > header and filled(cells)}
    width = max(len(names), *widths, 1)
    if is_text and width > (len(names) or min(widths, default=1) + 1):
        number = next(n for n, cells in rows if n > header and len(cells) == width)
        raise InputError(
            f"{where}, line {number} has {width} cells, which is more than the others. "
            "Put double quotes around each sentence that holds the separator."
        )
    columns = _columns([*names, *[""] * (width - len(names))], sample, request)
    # Without a header, the review column is known only by being last and holding no text.
    has_unnamed_review = not names and width > 2 and not columns[-1].values and columns[-2].values
    sides = [
        c for c in columns[: width - bool(has_unnamed_review)] if not review.IS_NAME.match(c.name)
    ]
    source, target, name = _sides_to_fill(where, columns if request.columns else sides, request)
    if source is target:
        raise InputError(f"--columns names column {source} of {where} twice. Name two.")
    index, name = (target.index, target.name) if target else (width, name if names else "")
    marking = [c.index for c in columns if fold(c.name) == fold(review.column_name(name))]
    if has_unnamed_review and index != width - 1:
        marking = [width - 1]
    review_index = marking[0] if marking else max(width, index + 1)
    return ColumnsToFill(source.index, index, header, not target, name, review_index, width)


def _sides_to_fill(
    where: object, columns: list[Column], request: Request
) -> tuple[Column, Column | None, str]:
    """Return the source, the target if it is there, and a name for it if not."""
    name = request.target_lang or "translation"
    if request.columns:
        first, second = request.columns
        known = {key for c in columns for key in (fold(c.name), str(c.index + 1))}
        target = _named(where, second, columns) if fold(second) in known else None
        return _named(where, first, columns), target, name if second.isdecimal() else second

    def having(language: str | None, role: str) -> list[Column]:
        named = [c for c in columns if c.said.language and c.said.role != "about"]
        found = [
            named[i] for i in Language(language or "").places_in([c.said.language for c in named])
        ]
        return found or [c for c in columns if c.said.role == role and not c.said.language]

    sources, targets = having(request.source_lang, "source"), having(request.target_lang, "target")
    texts = [column for column in columns if column.is_text and column not in targets]
    if not sources and request.source_lang and texts and all(c.said.language for c in texts):
        raise OtherLanguage(
            f"{where} has no column in {request.source_lang}, the model's source language. "
            + _listing(columns)
        )
    if not (sources or targets) and texts and texts[0] in columns[-2:-1]:
        last, knows_languages = columns[-1], request.source_lang or request.target_lang
        keys = sum(bool(re.fullmatch(r"\w+([._]\w+)+", value)) for value in texts[0].values)
        is_side = 2 * keys <= len(texts[0].values)  # and not btn_ok or menu.save
        if is_side and not (last.name and knows_languages) and (last.is_text or not last.values):
            return texts[0], last, name
    sources = sources or texts
    if len(sources) != 1 or len(targets) > 1:
        raise InputError(
            f"{where}: cannot tell which column to translate, and into which. {_listing(columns)} "
            "Choose with --columns SOURCE,TARGET, by name or number; a new name adds a column."
        )
    return sources[0], targets[0] if targets else None, name


def _columns(names: Sequence[str], sample: Sequence[Row], request: Request) -> list[Column]:
    columns = []
    for index, name in enumerate(names):
        values = filled([cells[index] for _, cells in sample if index < len(cells)])
        columns.append(Column(index, name.strip(), heading(name, request), values))
    return columns


def _candidates(columns: list[Column], request: Request) -> list[Column]:
    """Return the columns that may be a side. The choice is clear if there are just two."""
    if len(columns) == 2 and not any(c.said.role == "about" and not c.is_text for c in columns):
        return columns
    texts = [column for column in columns if column.is_text]
    if len(texts) <= 2:
        # A side that is blank so far must not give its place to a column of labels.
        blank_side = any(c.said.usual and c.said.role != "about" and not c.values for c in columns)
        if not blank_side or all(column.said.language for column in texts):
            return texts

    named = [c for c in columns if c.said.language and (c.is_text or c.said.role != "about")]
    languages = [column.said.language for column in named]
    wanted = [
        Language(code or "").places_in(languages)
        for code in (request.source_lang, request.target_lang)
    ]
    if all(wanted):
        return [named[place] for place in sorted({*wanted[0], *wanted[1]})]
    if len(named) == 2 and any(wanted):
        return named

    # Columns named as sides win over others, such as "reviewer", whose names claim nothing.
    sides = [c for c in texts if c.said.usual or c.said.language or not c.name]
    if all(column.said.language for column in sides):
        return sides
    # A column called "source" often just names the corpus that a row came from.
    labels = any(2 * len(set(column.values)) <= len(column.values) for column in sides)
    return sides if {c.said.role for c in sides} == {"source", "target"} and not labels else []


def _named(where: object, name: str, columns: list[Column]) -> Column:
    matches = [column for column in columns if fold(column.name) == fold(name)]
    if name.isdecimal():
        matches = [column for column in columns if column.index + 1 == int(name)]
    elif not matches:
        matches = [column for column in columns if fold(column.name.split(".")[-1]) == fold(name)]
    if len(matches) != 1:
        raise NoSuchColumn(
            f"{where} has {'more than one' if matches else 'no'} column {name}. "
            f"{_listing(columns)} Give --columns two of these names or numbers."
        )
    return matches[0]


def _listing(columns: list[Column]) -> str:
    shown = [f"{c}: {c.values[0][:30]!r}" if c.values else f"{c}: empty" for c in columns[:20]]
    return f"Its columns are {'; '.join(shown)}{'; ...' if len(columns) > 20 else ''}."
