"""Cutting a text into the sentences that the model is to see, and what stays between them."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from transformer.localisation.protection import typography, wrapping
from transformer.localisation.protection.codes import TAGS, intact
from transformer.localisation.protection.elements import partners
from transformer.localisation.protection.masks import STAND_IN, Span, Spans
from transformer.localisation.protection.sentences import sentence_ends, space_after
from transformer.localisation.translating.joining import only_warnings
from transformer.localisation.translating.rules import Rules
from transformer.localisation.translating.sentence import Sentence
from transformer.text.normalizing import normalize, split_tag
from transformer.text.results import MAX_LINE, TOO_LONG, Candidate, Origin
from transformer.text.scripts import LETTER
from transformer.text.segments import Segment

Part = str | Candidate | Sentence  # what stays, what is known already, and what the model must do
_LOOSE = "emoji", "tag", "anchor"  # kinds that are no part of a sentence's grammar
_RANGE = r"(?:\{\d+\}|[\[\]][-\d*]+, ?(?:[\d*]+|Inf)[\[\]]) *"  # as Laravel starts a plural form
_COLUMNS = r"(?<! ) *\t[ \t]*|(?<=\S)(?: {3,}|(?<=[.!?])  )(?=\S)"


@dataclass(frozen=True)
class Line:
    parts: list[Part]
    # If a sentence was wrapped: the length of each of its lines, and the breaks between them.
    lengths: tuple[int, ...] = ()
    breaks: tuple[str, ...] = ()

    def rewrapped(self, translation: str) -> str:
        if not self.breaks:
            return translation
        first, *others = wrapping.spread(translation, self.lengths)
        return first + "".join(map(str.__add__, self.breaks, others))


def cut(segment: Segment, rules: Rules, split: bool) -> list[Line]:
    """Return a segment's lines. `split` says whether each is cut into sentences."""
    cutter, lines = _Cutter(segment, rules, split), []
    for group in line_groups(segment.text, rules, split):
        if len(group) == 1:
            lines.append(Line(cutter.line_parts(group[0])))
            continue
        breaks = tuple(
            f"{before[len(before.rstrip()) :]}\n{after[: len(after) - len(after.lstrip())]}"
            for before, after in itertools.pairwise(group)
        )
        whole = " ".join([group[0].rstrip(), *map(str.strip, group[1:-1]), group[-1].lstrip()])
        lines.append(Line(cutter.line_parts(whole), tuple(map(len, group)), breaks))
    return lines


def line_groups(text: str, rules: Rules, split: bool) -> list[list[str]]:
    """Return the lines, with those of a wrapped sentence together.

    A line break inside a code ends no line. A text model gets all the lines at once.
    """
    if "\n" not in text or (rules.task == "text" and not split):
        return [[text]]
    lines = _split_outside_codes(text, "\n", rules)[::2]
    return wrapping.wrapped_groups(lines) if rules.protect else [[line] for line in lines]


def _split_outside_codes(text: str, pattern: str, rules: Rules) -> list[str]:
    """Return the pieces of a text, with each separator between them."""
    separators = list(re.finditer(pattern, text))
    codes = rules.codes(text) if separators else []
    inside = {i for code in codes for i in range(code.start + 1, code.end)}
    cuts = [edge for found in separators if found.start() not in inside for edge in found.span()]
    return [text[a:b] for a, b in itertools.pairwise([0, *cuts, len(text)])]


class _Cutter:
    def __init__(self, segment: Segment, rules: Rules, split: bool) -> None:
        self._segment, self._rules, self._split = segment, rules, split
        self._guarded = ""  # beside codes, a stray sign of their kind would break the program
        if rules.protect:
            codes = rules.codes(segment.text)
            self._guarded += "{}"
            self._guarded += "%" if any("%" in segment.shown(code.text) for code in codes) else ""
            self._guarded += "<" if any(code.kind in (*TAGS, "entity") for code in codes) else ""
            self._guarded += "|" if "|" in segment.text else ""

    def line_parts(self, line: str) -> list[Part]:
        """Cut a line at tabs and at the bars between plural forms, and then into sentences."""
        if len(line) > MAX_LINE:
            return [self._known(line) or only_warnings(TOO_LONG)]
        if not self._rules.protect:
            return list(self._sentences(line, None))
        ranges = re.findall(rf"(?:^|\|) *({_RANGE})", line) if "|" in line else []
        has_ranges = len(ranges) == len(set(ranges)) > 1
        bars = rf"^{_RANGE}|(?<! ) *\|+ *(?:{_RANGE})?" if has_ranges else r"(?<! ) *\|+ *"
        pieces = _split_outside_codes(line, f"{bars}|{_COLUMNS}", self._rules)
        is_singular_first = len(pieces) == 3 and "|" in pieces[1] and not has_ranges
        parts: list[Part] = []
        for number, piece in enumerate(pieces):
            count = "1" if is_singular_first and number == 0 else self._segment.count
            parts += [piece] if number % 2 else self._sentences(piece, count, len(pieces) > 1)
        return parts

    def _sentences(
        self, line: str, count: str | None, keeps_spaces: bool = False
    ) -> Iterator[Part]:
        rules, spans = self._rules, Spans(self._segment.shown)
        if known := self._known(line):
            yield known
            return
        is_whole = rules.verbatim and not (self._split or rules.protect)
        if is_whole and line.strip():
            text = rules.glossary.condense(spans.condense(line, rules.codes(line)), spans)
            yield Sentence(normalize(text, verbatim=True), spans, rules, self._guarded)
            return
        tag, line = split_tag(line)
        text = spans.condense(line, rules.codes(line))
        if not normalize(text):
            yield line if keeps_spaces else ""
            return
        if rules.protect:
            before, text, after = _peeled(typography.INVISIBLE.sub("", text), spans)
            if marker := typography.LIST_MARKER.match(text):
                before, text = before + marker[0], text[marker.end() :]
            if not LETTER.search(text):
                yield line
                return
        else:
            before, after = text[: len(text) - len(text.lstrip(" \t\u3000"))], ""
        text = rules.glossary.condense(normalize(text), spans)
        if rules.protect:
            text = rules.alphabet.replace_foreign(
                text, lambda w: spans.stand_in(Span(w, "word", w))
            )

        yield spans.target(before)
        ends = [0, len(text)]
        if self._split:
            ends = sentence_ends(_as_words(text, spans), rules.languages[0])
        follows_a_sentence = False
        for start, end in itertools.pairwise(ends):
            left, core, right = _peeled(text[start:end], spans)
            sentence = Sentence(core, spans, rules, self._guarded, tag, count)
            if (rules.protect or spans.of) and not sentence.has_words():
                yield spans.target(text[start:end])
                follows_a_sentence = False
                continue
            # The usual gap between sentences is left to the target's script. Any other stays.
            if not (follows_a_sentence and left == space_after(text[:start])):
                yield spans.target(left)
            yield self._known(spans.source(core)) or sentence
            follows_a_sentence = not right
            if right:
                yield spans.target(right)
        yield spans.target(after)

    def _known(self, text: str) -> Candidate | None:
        """Return the memory's translation of a part. Beside others, it must have just its codes."""
        if not self._rules.memory or text == self._segment.text or not text.strip():
            return None
        match = self._rules.memory.find(
            dataclasses.replace(self._segment, text=text), self._rules.protect
        )
        if match.translation is None or not intact(text, match.translation):
            return None
        if any(code.kind == "choice" for code in self._rules.codes(match.translation)):
            return None
        return Candidate(match.translation, warnings=match.warnings, origin=Origin.MEMORY)


def _as_words(text: str, spans: Spans) -> str:
    """Return the text for the splitter, to which a placeholder is a word, and a tag nothing."""
    unseen = (*_LOOSE, "opening", "closing")
    return STAND_IN.sub(lambda found: " " if spans.kind(found[0]) in unseen else "X", text)


def _peeled(text: str, spans: Spans) -> tuple[str, str, str]:
    """Return what stands before the words, the words, and what stands after them.

    Around them are spaces, emoji, tags that enclose them all, and tags with no partner among them.
    """
    partner = partners(text, spans)

    def is_loose(i: int) -> bool:
        kind = spans.kind(text[i])
        is_unpaired = kind in ("opening", "closing") and i not in partner
        return text[i].isspace() or kind in _LOOSE or is_unpaired

    start, end = 0, len(text)
    while start < end:
        if is_loose(start):
            start += 1
        elif is_loose(end - 1):
            end -= 1
        elif partner.get(start) == end - 1:
            start, end = start + 1, end - 1
        else:
            break
    return text[:start], text[start:end], text[end:]
