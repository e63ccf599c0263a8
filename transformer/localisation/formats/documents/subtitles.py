"""SRT and WebVTT: each sentence of a speaker is a unit, over however many cues it runs."""

import functools
import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from transformer.errors import InputError
from transformer.localisation.formats.documents.html import check_references
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.units import (
    Document,
    Edit,
    Translations,
    Unit,
    line_end,
    once_filled,
    opened,
    read_bytes,
)
from transformer.localisation.protection import wrapping
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.text.segments import Role

MOST_CUES = 6  # of one sentence
LONGEST_PAUSE = 3.0  # seconds within a sentence
_TIMES = re.compile(r"\s*(\d[\d:.,]{0,20})\s*-->\s*(\d[\d:.,]{0,20})")
_TAG = re.compile(r"(</?[A-Za-z\d][^<>]*>|\{\\[^{}]*\})")
_SPEAKER = re.compile(
    r"(?:<[^<>]*>|\{\\[^{}]*\})*(?:[-–—]|>>|&gt;&gt;|<v[ .]|\[|♪|[A-Z][A-Z .]+: )"
)
_DASH = re.compile(r"\s*(?:(?:[-–—]|>>|&gt;&gt;)\s*)?")
_FIRST_TAG = re.compile(r"\{\\[^{}]*\}|<([A-Za-z]+)[^<>]*>")


@dataclass
class _Turn:
    """What one speaker says in one cue."""

    times: tuple[float, float]
    lines: list[re.Match[str]] = field(default_factory=list)

    @property
    def text(self) -> str:
        return wrapping.joined(line[1] for line in self.lines)

    def span(self) -> tuple[int, int]:
        """Return where its words stand, without a dash and without the tags around them all."""
        text, end = self.lines[0].string, self.lines[-1].start() + len(self.lines[-1][1].rstrip())
        dash = _DASH.match(text, *self.lines[0].span(1))
        start = dash.end() if dash else self.lines[0].start()
        while tag := _FIRST_TAG.match(text, start, end):
            closing = text.find(f"</{tag[1]}>", start, end) if tag[1] else -1
            if closing >= 0 and closing + len(tag[1]) + 3 != end:
                break
            start, end = tag.end(), closing if closing >= 0 else end
        return start, end


def parse(file: File, request: Request) -> Document:
    document = opened(file, read_bytes(file))
    text = document.text
    check_references(file, text)
    is_vtt = text.lstrip("\ufeff").startswith("WEBVTT")
    lines = list(re.finditer(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)", text))
    turns: list[_Turn] = []
    header_edits: list[Edit] = []
    in_cue = False
    for line, following in zip(lines, [*lines[1:], lines[-1]], strict=True):
        is_blank = not line[1].strip()
        if times := _TIMES.match(line[1]):
            in_cue = True
            turns.append(_Turn((_seconds(times[1]), _seconds(times[2]))))
        elif is_blank or (line[1].strip().isdigit() and _TIMES.match(following[1])):
            in_cue = in_cue and is_vtt and is_blank and bool(line[1])  # spaces do not end its cue
        elif in_cue:
            if turns[-1].lines and _SPEAKER.match(line[1].lstrip()):
                turns.append(_Turn(turns[-1].times))
            turns[-1].lines.append(line)
        elif not turns and (named := re.match(r"Language: *([\w-]+)", line[1])):
            request.check_declared(file, named[1], None)
            new = f"Language: {request.target_lang or named[1]}"
            header_edits.append((line.start(), line.start() + named.end(), new))
    if text.strip("\ufeff \r\n") and not (turns or is_vtt):
        raise InputError(f"{file} has no cue: no line has two times with --> between them.")

    units = []
    for sentence in _sentences([turn for turn in turns if turn.lines]):
        spoken = [line for turn in sentence for line in text[slice(*turn.span())].splitlines()]
        inline = _inline(wrapping.joined(spoken), is_vtt)
        if inline.has_words():
            write = functools.partial(_write, inline, sentence, is_vtt, line_end(text))
            units.append(Unit(sentence[0].span()[0], sources=[inline.segment()], write=write))
    document.units, document.finish = units, once_filled(header_edits)
    return document


def _seconds(time: str) -> float:
    whole = re.split("[.,]", time)[0]
    return sum(int(part or 0) * 60**i for i, part in enumerate(reversed(whole.split(":"))))


def _sentences(turns: list[_Turn]) -> Iterator[list[_Turn]]:
    """Group the turns over which one sentence runs."""
    words = [_TAG.sub("", turn.text).strip() for turn in turns]
    # Songs and automatic captions have no full stops, so there a missing one says nothing.
    is_punctuated = 3 * sum(map(wrapping.ends_sentence, words)) >= len(turns)
    sentence: list[_Turn] = []
    for i, turn in enumerate(turns):
        if sentence:
            previous, first = sentence[-1], words[i][:1]
            breaks_off = words[i - 1][-1:].isalnum() or words[i - 1].endswith((",", "、", "，"))
            goes_on = first.islower() or (is_punctuated and first.isalnum())
            is_same_speaker = not _SPEAKER.match(turn.text) or (
                first.islower() and turn.text.partition(">")[0] == previous.text.partition(">")[0]
            )
            is_timed = re.search(r"<\d", previous.text + turn.text)  # word by word
            is_soon = (
                previous.times != turn.times and turn.times[0] - previous.times[1] <= LONGEST_PAUSE
            )
            has_room = len(sentence) < MOST_CUES and not is_timed
            if not (breaks_off and goes_on and is_same_speaker and is_soon and has_room):
                yield sentence
                sentence = []
        sentence.append(turn)
    if sentence:
        yield sentence


def _inline(spoken: str, is_vtt: bool) -> Inline:
    inline = Inline()
    for i, part in enumerate(_TAG.split(spoken)):
        if i % 2 == 0:
            inline.text(html.unescape(part) if is_vtt else part)
            continue
        role: Role = "closing" if part[1] == "/" else "opening"
        inline.code(part, "anchor" if part[1].isdigit() or part[0] == "{" else role)
    return inline


def _write(
    inline: Inline, turns: list[_Turn], is_vtt: bool, new_line: str, translations: Translations
) -> list[Edit] | None:
    """Spread a sentence over its cues, and each cue's part over as many lines as it had."""
    if translations[0] is None or translations[0].text == inline.segment().text:
        return []
    text = re.sub(r"[ \t\r\n]+", " ", translations[0].text).strip()
    parts = wrapping.spread(text, [len(turn.text) for turn in turns], whole_elements=True)
    parts += parts[-1:] * (len(turns) - len(parts))  # too few words: they stay on the screen
    escape = functools.partial(html.escape, quote=False) if is_vtt else _for_srt
    edits = []
    for turn, part in zip(turns, parts, strict=True):
        lines = wrapping.spread(part, [1] * len(turn.lines))
        edits.append((*turn.span(), inline.written(new_line.join(lines), escape)))
    return edits


def _for_srt(text: str) -> str:
    """Return text that is safe in an SRT cue.

    SRT has no escapes, so what would be taken for times or a tag gets a look-alike.
    """
    return _TAG.sub(lambda tag: f"‹{tag[0][1:-1]}›", text.replace("-->", "→"))
