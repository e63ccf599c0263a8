"""Turn a file's bytes into text and lines."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from transformer.errors import InputError
from transformer.formats.packing import File

MAX_LINE = 1_000_000  # characters; more than a block holds, so only a carried line can pass it

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def undecodable(where: object, encoding: str | None) -> InputError:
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
    return chain.from_iterable(_lines_by_block(file, text_blocks(file)))


def arriving_lines(file: File, longest: int) -> Iterator[list[str]]:
    """Yield the lines that each block completes. Of a very long one, only the start is held."""
    rest = ""
    for text in text_blocks(file):
        *complete, rest = (rest + text).split("\n")
        rest = rest[: longest + 2]
        if complete:
            yield [line.removesuffix("\r") for line in complete]
    if rest:
        yield [rest.removesuffix("\r")]


def table_lines(file: File) -> Iterator[str]:
    """Return the lines as `lines` does, but also end them at Macintosh Excel's carriage returns."""
    blocks = text_blocks(file)
    start = next(text_blocks(file))
    # Their cells do have line feeds. The block may end inside one.
    unquoted = re.sub(r'(?<![^\r,;\t|])"[^"]*(""[^"]*)*("|$)', "", start)
    if "\r" in unquoted and "\n" not in unquoted:
        blocks = (text.replace("\r", "\n") for text in blocks)
    return chain.from_iterable(_lines_by_block(file, blocks))


def _lines_by_block(file: File, blocks: Iterator[str]) -> Iterator[list[str]]:
    count, rest = 0, ""
    for text in blocks:
        text = (rest + text).replace("\n\ufeff", "\n")  # where files were joined
        text = text.removeprefix("\ufeff")
        *complete, rest = text.split("\n")
        if not count and not complete and rest.count("\r") > 2:
            raise InputError(
                f"{file} ends its lines with carriage returns alone, as old Macs did. "
                "Save it with Unix (LF) or Windows (CRLF) line ends."
            )
        if len(complete[0] if complete else rest) > MAX_LINE:
            raise too_long(f"{file}, line {count + 1}")
        count += len(complete)
        yield [line.rstrip("\r") for line in complete] if "\r" in text else complete
    if rest:
        yield [rest.rstrip("\r")]


def one_line(text: str, where: object) -> str:
    """Return a cell or segment with a space for each line break."""
    if len(text) > MAX_LINE:
        raise too_long(where)
    if text.isprintable():
        return text
    if _SURROGATE.search(text):
        raise InputError(f"{where}: {text[:60]!r} holds half of a character. Repair or remove it.")
    # Splitting, unlike a pattern that starts with optional spaces, takes linear time.
    parts = text.splitlines()
    return text if parts == [text] else " ".join(filter(None, (part.strip() for part in parts)))
