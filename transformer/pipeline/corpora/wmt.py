"""The test sets of WMT: XML since 2021, and before that a file of loose SGML for each side."""

import html
import re
from collections.abc import Iterator

from transformer.reading.packing import File
from transformer.reading.request import Pair, Request
from transformer.reading.text import checked, lines
from transformer.reading.xml_stream import elements

_SEGMENT = re.compile(r"<seg\b[^<>]*>(.*?)(</seg>|$)", re.IGNORECASE)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#\d+);")  # a bare & is text


def read_wmt(file: File, request: Request) -> Iterator[Pair]:
    """Yield each source with its first reference. A `hyp` is a system's output."""
    left_out = 0
    for document in elements(file, "doc"):
        sides = document.find("src"), document.find("ref")
        if None in sides:
            left_out += 1
            continue
        order = request.declared(file, [side.get("lang") for side in sides])
        sources, targets = (
            {segment.get("id"): segment.text or "" for segment in sides[i].iter("seg")}
            for i in order
        )
        for number, source in sources.items():
            if number in targets:
                yield checked(source, file), checked(targets[number], file)
    request.left_out(file, left_out, "documents without a reference")


def sgml_lines(file: File) -> Iterator[str]:
    held = ""
    for line in lines(file):
        for found in _SEGMENT.finditer(f"<seg>{held} {line}" if held else line):
            held = "" if found[2] else found[1] or " "
            if found[2]:
                yield _ENTITY.sub(lambda entity: html.unescape(entity[0]), found[1].strip())
