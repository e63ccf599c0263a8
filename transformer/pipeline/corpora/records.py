"""JSON Lines, JSON arrays and Parquet: records whose keys name the columns."""

import contextlib
import json
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import Any

from transformer.errors import InputError
from transformer.installing import require
from transformer.reading.packing import ALWAYS_UNPACKED, File, existing_file, suffix_of
from transformer.reading.request import SAMPLE_SIZE, Pair, Request, split_named_by
from transformer.reading.tables.columns import source_cells
from transformer.reading.tables.header import fold
from transformer.reading.tables.table import joined, read_table
from transformer.reading.text import MAX_LINE, lines, text_blocks, too_long
from transformer.text.segments import Several

Record = tuple[int, Any]  # its line or place, from 1, and its value

MAX_DEPTH = 64
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def read_json(file: File, request: Request) -> Iterator[Pair]:
    """Read the pairs of a JSON or JSON Lines file.

    Lines and arrays both turn up under either name, so the text decides which this is.
    """
    head = next((text.lstrip() for text in text_blocks(file) if text.strip()), "")
    first, _, rest = head.partition("\n")
    try:
        value = _DECODER.decode(first)
        items = value.values() if isinstance(value, dict) else value
        is_lines = bool(rest.strip() or _turns(value)) or not any(
            isinstance(item, list) for item in items
        )
        is_lines &= not (isinstance(value, list) and any(isinstance(i, dict) for i in value))
    except (ValueError, TypeError, RecursionError):
        is_lines = ".jsonl" in file.name.lower() and first.strip() != "{" and head[:1] != "["
    if is_lines or not head:
        return _read_records(file, _json_lines(file), request, "line")
    return _read_records(file, _json_document(file, request), request, "record")


def is_json_lines(name: str) -> bool:
    return suffix_of(name) in (".jsonl", ".ndjson")


def read_field(path: str, encoding: str | None, side: str | None) -> Iterator[str]:
    """Yield a text from each line of JSON: the string itself, or the keys that `side` joins."""
    (file,) = existing_file(path, encoding).contents()
    for number, record in _json_lines(file):
        if isinstance(record, str):
            yield record
            continue
        if isinstance(record, dict) and isinstance(record.get("messages"), list):
            record["messages"].append({"role": "assistant"})  # which is to answer the last turn
        record = (_turns(record) or [record])[-1]
        cells = _flatten(record) if isinstance(record, dict) else {}
        yield joined(source_cells(f"{file}, line {number}", cells, side))


def _json_lines(file: File) -> Iterator[Record]:
    for number, line in enumerate(lines(file), 1):
        if line.strip():
            try:
                yield number, _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{file}, line {number} is not JSON ({getattr(error, 'msg', error)}). "
                    "Each line must hold one whole record."
                ) from None


def _json_document(file: File, request: Request) -> Iterator[Record]:
    """Yield the items of the array of records, which may sit under a key such as "data"."""
    import ijson

    def encoded() -> Iterator[bytes]:
        unbroken = 0
        for text in text_blocks(file):
            # The parser holds a string whole, so an endless one is stopped before it gets there.
            unbroken = 0 if '"' in text or not text.strip() else unbroken + len(text)
            if unbroken > MAX_LINE:
                raise too_long(file)
            if text:
                yield text.encode()

    def events() -> Iterator[tuple[str, Any]]:
        depth = 0
        for event in ijson.basic_parse(ijson.from_iter(encoded()), multiple_values=True):
            depth += _NESTING.get(event[0], 0)
            if depth > MAX_DEPTH:  # each level's path is held, which grows with the square of this
                raise InputError(f"{file} is nested deeper than the limit of {MAX_DEPTH} levels.")
            yield event

    number = 0
    try:
        prefix = _array_to_read(file, ijson.parse(events()), request)
        items = ijson.items(ijson.parse(events()), prefix)
        for number, item in enumerate(items, 1):
            yield number, item
    except (ijson.JSONError, UnicodeError) as error:
        reason = " ".join(str(error).replace("(right here) ------^", "").split())
        raise InputError(f"{file} is not valid JSON after {number} records: {reason}") from None


def _array_to_read(file: File, events: Iterator[tuple[str, str, Any]], request: Request) -> str:
    """Return the path of the records: the only array's, or that of the split that is wanted."""
    arrays: dict[str, str] = {}  # the path of each array's items, by the array's own key
    for path, event, _ in events:
        outer, _, last = path.rpartition(".")
        if event in ("start_map", "start_array") and last == "item":
            if not outer:
                return path
            if "item" not in outer.split("."):
                arrays.setdefault(outer, path)
        if len(arrays) > SAMPLE_SIZE:
            break
    splits = {key: split_named_by(key.rpartition(".")[2]) for key in arrays}
    wanted = [key for key, split in splits.items() if split == request.split]
    if len(arrays) > 1 and any(splits.values()) and len(wanted) != 1:
        raise InputError(
            f"{file} has the arrays {', '.join(list(arrays)[:10])}, and not just one of them is "
            f"named {request.split}. Save the one to read in a file of its own."
        )
    if not arrays:
        return ""
    key = (wanted or list(arrays))[0]
    request.warn(f"{file}: only the array under {key!r} was read.")
    return arrays[key]


def read_parquet(file: File, request: Request) -> Iterator[Pair]:
    return _read_records(file, enumerate(_parquet_rows(file), 1), request, "row")


def _parquet_rows(file: File) -> Iterator[dict[str, Any]]:
    require("pyarrow", "Reading Parquet")
    from pyarrow import parquet, types

    with (
        file.on_disk() as path,
        file.reading(),
        parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table,
    ):
        groups = list(map(table.metadata.row_group, range(table.num_row_groups)))
        file.check_unpacked(sum(group.total_byte_size for group in groups))
        # The size that a file states is that of its encoded values, and one long value may serve
        # every row. So lists that are no text stay unread, and a batch has only as many
        # rows as would fit if each were as large as its whole group.
        columns = [column.path for column in table.schema if not column.max_repetition_level]
        maps = [field.name for field in table.schema_arrow if types.is_map(field.type)]
        lists = [
            field.name
            for field in table.schema_arrow
            if types.is_list(field.type) and types.is_string(field.type.value_type)
        ]
        repeated = maps + lists
        blank, decoded = dict.fromkeys(table.schema_arrow.names), 0
        for number, group in enumerate(groups):
            parts = map(group.column, range(group.num_columns))
            values = sum(p.num_values for p in parts if p.path_in_schema.split(".")[0] in repeated)
            if (each := values // max(group.num_rows, 1) + 1) > SAMPLE_SIZE:
                raise InputError(f"{file} has over {SAMPLE_SIZE} values a row. Write one a pair.")
            rows = min(max(ALWAYS_UNPACKED // max(group.total_byte_size * each, 1), 1), SAMPLE_SIZE)
            for batch in table.iter_batches(rows, [number], columns + repeated, use_threads=False):
                records = [r | {m: dict(r[m] or ()) for m in maps} for r in batch.to_pylist()]
                file.check_unpacked(decoded := decoded + sum(map(_size, records)))
                yield from (blank | record for record in records)


def _size(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 1


def _read_records(
    file: File, records: Iterator[Record], request: Request, unit: str
) -> Iterator[Pair]:
    records = (
        (number, own)
        for number, record in records
        for own in _turns(record) or [record]
        if own not in (None, {}, [])
    )
    sample = list(islice(records, SAMPLE_SIZE))
    shape = list if sample and isinstance(sample[0][1], list) else dict

    def checked() -> Iterator[Record]:
        for number, record in chain(sample, records):
            if not isinstance(record, shape):
                raise InputError(
                    f"{file}, {unit} {number} is not a record such as "
                    '{"en": "Hello", "de": "Hallo"}. Give every record the same shape.'
                )
            yield number, record

    if shape is list:
        rows = ((number, [_cell(value) for value in record]) for number, record in checked())
        return read_table(file, rows, request, unit=unit)
    names: dict[str, str] = {}
    # The order of the keys sets the direction, so it comes from a record that lacks none.
    flattened = (_flatten(record) for _, record in islice(checked(), len(sample)))
    for flat in sorted(flattened, key=len, reverse=True):
        for key in flat:
            names.setdefault(fold(key), key)
        if len(names) > SAMPLE_SIZE:
            raise InputError(f"{file} has over {SAMPLE_SIZE} keys. Write a record for each pair.")

    def cells(record: dict[str, Any]) -> list[str]:
        flat = _flatten(record)
        if list(flat) == shown:
            return list(flat.values())
        folded = {fold(key): value for key, value in flat.items()}
        return [folded.get(name, "") for name in names]

    shown = list(names.values())
    rows = ((number, cells(record)) for number, record in checked())
    return read_table(file, rows, request, names=shown, unit=unit)


def _turns(record: Any) -> list[dict[str, str]]:
    """Return each turn of the user in a chat, with the reply to it."""
    chat = record.get("messages") or record.get("conversations") if isinstance(record, dict) else 0
    turns = [
        (turn.get("role") or turn.get("from"), _said(turn.get("content") or turn.get("value")))
        for turn in (chat if isinstance(chat, list) else [])
        if isinstance(turn, dict)
    ]
    rules = [text for role, text in turns if role in ("system", "developer")]
    system = {"system": "\n".join(rules)} if rules else {}
    return [
        {**system, "source": question, "target": reply}
        for (first, question), (second, reply) in pairwise(turns)
        if first in ("user", "human") and second in ("assistant", "gpt", "model")
    ]


def _said(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    return " ".join(_cell(part.get("text") if isinstance(part, dict) else part) for part in parts)


def _flatten(record: dict[str, Any]) -> dict[str, str]:
    """Flatten one level of nesting to `outer.inner`. Hugging Face's `translation.en` is `en`."""
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            outer = "" if key.lower() == "translation" else f"{key}."
            flat.update({f"{outer}{inner}": _cell(text) for inner, text in value.items()})
        else:
            flat.setdefault(key, _cell(value))
    return flat


def _cell(value: Any) -> str:
    if value and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return Several(value)
    if isinstance(value, bytes):  # older writers of Parquet do not mark their text as such
        with contextlib.suppress(UnicodeError):
            return value.decode()
    return "" if value is None or isinstance(value, (bytes, list, dict)) else str(value)
