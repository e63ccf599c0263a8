"""The column that marks a table's machine output, until a person has reviewed it and cleared it."""

import re
from collections.abc import Collection, Iterable

_MARK = "unreviewed machine translation"
IS_MARK = re.compile(rf"\s*{_MARK}(?: \((.*)\))?\s*", re.IGNORECASE | re.DOTALL)
IS_NAME = re.compile(r"\s*review \(.*\)\s*", re.IGNORECASE | re.DOTALL)


def column_name(target: str) -> str:
    return f"review ({target})"


def mark_for(target: str) -> str:
    """Return the mark. It names the target's column, because a table may have several."""
    return f"{_MARK} ({target})" if target else _MARK


def is_marked(cells: Iterable[str], other_columns: Collection[str]) -> bool:
    """Return whether a row has a mark that does not concern one of the columns that are unread."""
    marks = filter(None, map(IS_MARK.fullmatch, cells))
    return any((mark[1] or "").casefold() not in other_columns for mark in marks)
