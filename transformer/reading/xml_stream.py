"""XML that is read an element at a time, so that it may be of any size."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from transformer.errors import InputError
from transformer.reading.packing import MIB, File
from transformer.reading.text import text_blocks, undecodable

Element = Any  # lxml's, which is imported only when it is needed

MAX_UNIT_BYTES = 32 * MIB  # what lies between two units stays in memory

# XML forbids these, but tools write Word's soft line break so. They are read as spaces.
CONTROL_REFERENCE = re.compile(
    rb"&#x0*(?:[0-8bBcCeEfF]|1[\da-fA-F]);|&#0*(?:[0-8]|1[124-9]|2\d|3[01]);"
    rb"|[\x01-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]"
)


def elements(file: File, *names: str) -> Iterator[Element]:
    """Yield each complete element with one of these names.

    It is freed when the next is asked for.
    """
    from lxml import etree

    if not file.encoding and next(file.blocks(), b"")[:2] in (b"\xff\xfe", b"\xfe\xff"):
        file = replace(file, encoding="utf-16")  # as XML prescribes
    # collect_ids must stay on: turning it off makes libxml2 open an outside DTD.
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in names],
        encoding="utf-8" if file.encoding else None,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
    )
    blocks = (text.encode() for text in text_blocks(file)) if file.encoding else file.blocks()
    held = 0
    try:
        for index, block in enumerate(_without_controls(blocks)):
            held += len(block)
            if held > MAX_UNIT_BYTES:
                raise InputError(
                    f"{file} goes on for {MAX_UNIT_BYTES // MIB} MiB, the limit, without a "
                    "translation unit. Check that it is of the type that its name says."
                )
            # Blank lines before the declaration are an error in XML, but leave no doubt.
            parser.feed(block.lstrip() if index == 0 else block)
            for _, element in parser.read_events():
                held = 0
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        if "encoding" in error.msg.lower():
            raise undecodable(f"{file}, line {error.lineno}", file.encoding) from None
        reason = error.msg.replace("\n", "")
        raise InputError(f"{file} is not valid XML: {reason}. Repair it there.") from None


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _without_controls(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        block = rest + block
        cut = block.find(b"&", -12)  # a reference may go on in the next block
        block, rest = (block[:cut], block[cut:]) if cut > 0 else (block, b"")
        yield block if b"\0" in block[:4] else CONTROL_REFERENCE.sub(b" ", block)
    yield CONTROL_REFERENCE.sub(b" ", rest)
