"""Turn a file's bytes into text and lines."""

import codecs
import mimetypes
import re
from collections.abc import Iterator
from itertools import chain

from transformer.errors import InputError
from transformer.reading.packing import File

MAX_LINE = 1_000_000  # characters; more than a block holds, so only a carried line can pass it

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def undecodable(where: object, encoding: str | None) -> InputError:
    kind = (mimetypes.guess_type(str(where).partition(", line ")[0])[0] or "").partition("/")[0]
    if kind in ("image", "audio", "video", "font"):
        return InputError(f"{where}: this holds no text. It is a file of the kind '{kind}'.")
    return InputError(
        f"{where}: this is not {encoding or 'UTF-8'} text. Save the file as UTF-8, or name its "
        "encoding with --encoding (Windows programs often write cp1252 or utf-16)."
    )


def too_long(where: object) -> InputError:
    return InputError(
        f"{where}: the text is longer than the limit of {MAX_LINE:,} characters. "
        "Split it into sentences, one to a line."
    )


def text_blocks(file: File) -> Iterator[str]:
    """Yield the decoded text, a block at a time, without a byte-order mark."""
    decoder = codecs.getincrementaldecoder(file.encoding or "utf-8")()
    line = 1
    for index, block in enumerate(chain(file.blocks(), [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise undecodable(f"{file}, line {line}", file.encoding) from None
        if index == 0:
            text = text.removeprefix("\ufeff")
            if text.count("\0") * 10 > len(text):  # binary data and UTF-16 can pass for UTF-8
                raise undecodable(file, file.encoding)
        line += text.count("\n")
        yield text


def lines(file: File) -> Iterator[str]:
    """Return the lines without their ends. Only a line feed ends one, so that pairs never slip."""
    return _checked_lines(file, text_blocks(file))


def in_lines(blocks: Iterator[str], longest: int) -> Iterator[list[str]]:
    """Yield the lines that each block completes. Of a very long one, only the start is held."""
    rest = ""
    for text in blocks:
        *complete, rest = (rest + text).split("\n")
        rest = rest[: longest + 2]
        if complete:
            yield [line.rstrip("\r") for line in complete]
    if rest:
        yield [rest.rstrip("\r")]


def table_lines(file: File) -> Iterator[str]:
    """Return the lines as `lines` does, but also end them at Macintosh Excel's carriage returns."""
    blocks = text_blocks(file)
    start = next(text_blocks(file))
    # Their cells do have line feeds. The block may end inside one.
    unquoted = re.sub(r'(?<![^\r,;\t|])"[^"]*(""[^"]*)*("|$)', "", start)
    if "\r" in unquoted and "\n" not in unquoted:
        blocks = (text.replace("\r", "\n") for text in blocks)
    return _checked_lines(file, blocks)


def _checked_lines(file: File, blocks: Iterator[str]) -> Iterator[str]:
    def refusing_endless_lines() -> Iterator[str]:
        number, length = 1, 0  # of the line that is open
        for text in blocks:
            if number == 1 and "\n" not in text and text.count("\r") > 2:
                raise InputError(
                    f"{file} ends its lines with carriage returns alone, as old Macs did. "
                    "Save it with Unix (LF) or Windows (CRLF) line ends."
                )
            if length + len(text.partition("\n")[0]) > MAX_LINE:
                raise too_long(f"{file}, line {number}")
            length = len(text.rpartition("\n")[2]) + (0 if "\n" in text else length)
            number += text.count("\n")
            yield text

    for line in chain.from_iterable(in_lines(refusing_endless_lines(), MAX_LINE)):
        yield line.removeprefix("\ufeff")  # where files were joined


def checked(text: str, where: object) -> str:
    """Return a cell or a segment, unless it is too long or no text."""
    if len(text) > MAX_LINE:
        raise too_long(where)
    if not text.isprintable() and _SURROGATE.search(text):
        raise InputError(f"{where}: {text[:60]!r} holds half of a character. Repair or remove it.")
    return text


def one_line(text: str) -> str:
    """Return the text with a space for each line break."""
    # Splitting, unlike a pattern that starts with optional spaces, takes linear time.
    parts = text.splitlines()
    return text if parts == [text] else " ".join(filter(None, (part.strip() for part in parts)))
