"""Text that is broken over lines: telling it from a list, joining it, and breaking it again."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import regex

from transformer.localisation.protection.codes import find_codes
from transformer.localisation.protection.typography import LIST_MARKER
from transformer.text.segments import MARK

_WIDTHS = range(40, 121)  # at which editors wrap a file
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…][\p{P}\s]*$")
_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}ー、。！？」]"
# A line never starts with a dash, which would be another speaker's, or with closing punctuation.
_BREAK = regex.compile(
    rf"(?<=\S) +(?![-–—>:;!?»\s]|$)|(?<={_IDEOGRAPH})(?=[\p{{Han}}\p{{Katakana}}「])(?<!\p{{Han}}"
    rf"(?=\p{{Han}})|[\p{{Katakana}}ー](?=\p{{Katakana}}))"
)
_ANY_BREAK = regex.compile(rf"{_BREAK.pattern}|(?<={_IDEOGRAPH})(?={_IDEOGRAPH})(?![ー、。！？」])")
_NEVER_LAST = re.compile(r"(,|\b(the|an?|of|to|and|or|that|your|is|are|be|because))$")


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(MARK.sub("", text)[-20:]))


def joined(lines: Iterable[str]) -> str:
    """Return the lines as one, with a space between them unless they are Chinese or Japanese."""
    parts: list[str] = []
    for line in filter(None, map(str.strip, lines)):
        is_unspaced = parts and regex.fullmatch(_IDEOGRAPH * 2, parts[-1][-1] + line[0])
        parts.append(line if not parts or is_unspaced else f" {line}")
    return "".join(parts)


def spread(text: str, lengths: Sequence[int], whole_elements: bool = False) -> list[str]:
    """Cut a text between words into parts whose sizes are in proportion to `lengths`.

    There are fewer parts if there are too few words. No code is cut, and with `whole_elements`
    nor is anything between two paired tags.
    """
    if len(lengths) < 2:
        return [text]
    is_visible, is_free, opened = [True] * len(text), [True] * (len(text) + 1), []
    for code in find_codes(text):
        is_free[code.start + 1 : code.end] = [False] * (len(code.text) - 1)
        if MARK.fullmatch(code.text):
            is_visible[code.start : code.end] = [False] * len(code.text)
        if code.kind == "opening":
            opened.append(code.end)
        elif code.kind == "closing" and opened and whole_elements:
            start = opened.pop()
            is_free[start : code.end] = [False] * (code.end - start)
    breaks = [found.span() for found in _BREAK.finditer(text) if is_free[found.start()]]
    if len(breaks) < len(lengths) - 1:
        breaks = [found.span() for found in _ANY_BREAK.finditer(text) if is_free[found.start()]]
    width = [0, *itertools.accumulate(is_visible)]

    def distance(place: int, goal: float) -> float:
        position = breaks[place][0]
        ends_clause = text[position - 1] in ",.;!?、。"
        return abs(width[position] - goal) - 3 * ends_clause

    parts, start, place = [], 0, 0
    ends = list(itertools.accumulate(lengths))
    cuts = min(len(lengths) - 1, len(breaks))
    for number in range(cuts):
        goal = width[-1] * ends[number] / max(ends[-1], 1)
        last = len(breaks) - (cuts - number)  # each later cut needs a break too
        best = place
        while place <= last and width[breaks[place][0]] < goal + 20:
            best = place if distance(place, goal) < distance(best, goal) else best
            place += 1
        parts.append(text[start : breaks[best][0]])
        start, place = breaks[best][1], best + 1
    return [*parts, text[start:]]


def wrapped_groups(lines: Sequence[str]) -> list[list[str]]:
    """Group a string's lines, so that those over which a sentence runs are together."""
    runs: list[list[str]] = []
    for line in lines:
        if runs and _runs_on(runs[-1][-1].strip(), line.strip()):
            runs[-1].append(line)
        else:
            runs.append([line])
    groups = []
    for run in runs:
        breaks_off = any(_NEVER_LAST.search(line.rstrip()[-10:]) for line in run[:-1])
        is_prose = breaks_off or ends_sentence(run[-1]) or run[-1].rstrip().endswith(":")
        groups += [run] if is_prose else [[line] for line in run]
    return groups


def _runs_on(line: str, following: str) -> bool:
    if len(line.split()) < 3 or not following or ends_sentence(line) or line.endswith(":"):
        return False
    is_table = any(gap in text for text in (line, following) for gap in ("\t", "   "))
    if is_table or LIST_MARKER.match(following) or following.startswith("-"):
        return False
    return following[0].islower() or len(line) >= 60 or bool(_NEVER_LAST.search(line[-10:]))


def looks_wrapped(lines: Sequence[str]) -> bool:
    """Return whether many of a file's lines are full, and break off in the middle of a sentence."""
    lines = [line.rstrip() for line in lines]
    lengths = sorted(len(line) for line in lines if line)
    if len(lengths) < 2 or (width := lengths[len(lengths) * 19 // 20]) not in _WIDTHS:
        return False
    broken = pending = 0
    for line, following in itertools.pairwise(lines):
        next_word = following.split()[0] if following else ""
        is_full = len(line) + 1 + len(next_word) > 0.9 * width
        if not (is_full and next_word) or ends_sentence(line):
            pending = 0
            continue
        pending += next_word[0].islower()
        if regex.search(r"\p{Sentence_Terminal}", following):  # the sentence does end
            broken, pending = broken + pending, 0
    has_capitals = any(line.lstrip()[:1].isupper() for line in lines)  # a corpus may have none
    return has_capitals and broken >= max(len(lengths) / 8, 1)


def continues_paragraph(line: str) -> bool:
    return bool(line.strip()) and not LIST_MARKER.match(line.lstrip())


def paragraphs(groups: Iterable[list[str]], longest: int) -> Iterator[list[str]]:
    """Join lines up to a blank one or a list's next item. One past `longest` stops growing."""
    held = ""
    for group in groups:
        done = []
        for line in group:
            if held and continues_paragraph(line):
                held = f"{held.rstrip()} {line.strip()}" if len(held) <= longest else held
                continue
            done += [held] if held else []
            held = line if line.strip() else ""
            done += [] if held else [line]
        yield done
    yield [held] if held else []
