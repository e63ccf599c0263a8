"""SRT and WebVTT: the text of each cue, by speaker."""

import functools
import html
import re

from transformer.errors import InputError
from transformer.formats.document import (
    Document,
    Inline,
    in_place_of,
    line_end,
    opened,
    read_bytes,
)
from transformer.formats.packing import File
from transformer.formats.request import Request
from transformer.text.segments import MARK

_TIMES = re.compile(r"\s*[\d:.,]+\s*-->\s*[\d:.,]+")
_TAG = re.compile(r"(</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\})")
_SPEAKER = re.compile(
    r"(?:<[^<>]*>|\{\\[^{}]*\})*(?:[-–—]|>>|&gt;&gt;|<v[ .]|\[|♪|[A-Z][A-Z .]+: )"
)
_LEAD = re.compile(r"\s*(?:(?:[-–—]|>>|&gt;&gt;)\s*)?")


def open_subtitles(file: File, request: Request) -> Document:
    document = opened(file, read_bytes(file))
    text, end = document.text, line_end(document.text)
    is_vtt = text.lstrip("\ufeff").startswith("WEBVTT")
    lines = list(re.finditer(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)", text))
    turns: list[list[re.Match[str]]] = []
    in_cue = has_cues = False
    for line, following in zip(lines, [*lines[1:], lines[-1]], strict=True):
        if _TIMES.match(line[1]):
            in_cue = has_cues = True
            turns.append([])
        elif not line[1].strip() or (line[1].strip().isdigit() and _TIMES.match(following[1])):
            in_cue = False
        elif in_cue:
            turns += [[]] if _SPEAKER.match(line[1].lstrip()) else []
            turns[-1].append(line)
        elif not has_cues and (named := re.match(r"Language: *([\w-]+)", line[1])):
            request.check_declared(file, named[1], None)
            new = f"Language: {request.target_lang or named[1]}"
            document.once_changed.append((line.start(), line.start() + named.end(), new))
    if text.strip("\ufeff \r\n") and not (has_cues or is_vtt):
        raise InputError(f"{file} has no cue: no line has two times with --> between them.")

    for turn in filter(None, turns):
        lead = _LEAD.match(text, *turn[0].span(1))
        start, stop, inline = lead.end() if lead else 0, turn[-1].end(1), Inline()
        spoken = " ".join(map(str.strip, text[start:stop].splitlines()))
        for i, part in enumerate(_TAG.split(spoken)):
            if i % 2 == 0:
                inline.text(html.unescape(part) if is_vtt else part)
            else:
                alone = part[1].isdigit()  # a time; {\an8} opens, and so stays in front
                inline.code(part, "alone" if alone else "closing" if part[1] == "/" else "opening")
        if inline.has_words():
            write = functools.partial(_written, inline, len(turn), is_vtt, end)
            document.gaps.append(in_place_of(start, stop, inline.segment(), write))
    return document


def _written(inline: Inline, lines: int, is_vtt: bool, end: str, translation: str) -> str | None:
    """On as many lines as its source, of about one length."""
    words = re.findall(r"[^ \t\r\n]+", translation)
    sizes = [len(MARK.sub("", word)) + 1 for word in words]
    rows: list[list[str]] = [[] for _ in range(lines)]
    done, total, row = 0, sum(sizes), 0
    for word, size in zip(words, sizes, strict=True):
        if not word.startswith(("-", "–", "—", ">>")):  # which would start another speaker
            row = int((done + size / 2) * lines / total)
        rows[row].append(word)
        done += size
    escape = functools.partial(html.escape, quote=False) if is_vtt else _for_srt
    return inline.written(end.join(" ".join(row) for row in rows if row), escape) or None


def _for_srt(text: str) -> str:
    """It has no escapes, so what would be taken for times or a tag gets a look-alike."""
    return _TAG.sub(lambda tag: f"‹{tag[0][1:-1]}›", text.replace("-->", "→"))
