"""Plain text: each line is a unit or, if it is asked for, each paragraph."""

import re

from transformer.errors import InputError
from transformer.localisation.formats.units import (
    LINE_END,
    Document,
    in_place_of,
    opened,
    read_bytes,
)
from transformer.localisation.protection import wrapping
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.text.segments import Segment


class Wrapped(InputError):
    """The file's sentences run over several lines."""


def parse(file: File, request: Request) -> Document:
    document = opened(file, read_bytes(file))
    text = document.text
    if request.paragraphs is None:
        refuse_if_wrapped(file, LINE_END.split(text))
    spans: list[tuple[int, int]] = []
    for line in re.finditer(r"[^\r\n\ufeff][^\r\n]*", text):
        is_next = spans and LINE_END.fullmatch(text, spans[-1][1], line.start())
        if request.paragraphs and is_next and wrapping.continues_paragraph(line[0]):
            spans[-1] = spans[-1][0], line.end()
        elif line[0].strip():
            spans.append(line.span())
    document.units = [
        in_place_of(start, end, Segment(_on_one_line(text[start:end])), _on_one_line)
        for start, end in spans
    ]
    return document


def refuse_if_wrapped(where: object, lines: list[str]) -> None:
    if wrapping.looks_wrapped(lines):
        raise Wrapped(
            f"{where} looks hard-wrapped: its sentences run over several lines, and would be "
            "translated in fragments. Give --paragraphs to join the lines of each paragraph, or "
            "--no-paragraphs to translate each line by itself."
        )


def _on_one_line(text: str) -> str:
    first, *others = LINE_END.split(text)
    return " ".join([first.rstrip(), *map(str.strip, others)]) if others else text
