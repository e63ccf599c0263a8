"""A line, cut into the sentences that the model is to see and what stays as it is between them."""

import itertools
import re
from dataclasses import dataclass

from transformer.storage.record import Task
from transformer.text import typography
from transformer.text.codes import Code, find_codes
from transformer.text.masks import STAND_IN, Span, Spans
from transformer.text.normalizing import normalize, split_tag
from transformer.text.scripts import LETTER, Alphabet
from transformer.text.sentences import sentence_ends
from transformer.translation.glossary import Glossary
from transformer.translation.sentence import Sentence

_LOOSE = "emoji", "tag"  # kinds that are no part of a sentence's grammar


@dataclass(frozen=True)
class Layout:
    task: Task
    protect: bool
    language: str | None
    alphabet: Alphabet
    glossary: Glossary

    def codes(self, text: str) -> list[Code]:
        return find_codes(text, only_marks=not self.protect)

    def lines(self, text: str, split: bool) -> list[str]:
        """A line break inside a code ends no line. A text model gets all the lines at once."""
        if "\n" not in text or (self.task == "text" and not split):
            return [text]
        inside = {i for c in self.codes(text) if "\n" in c.text for i in range(c.start, c.end)}
        ends = [found.start() for found in re.finditer("\n", text) if found.start() not in inside]
        return [text[a + 1 : b] for a, b in itertools.pairwise([-1, *ends, len(text)])]

    def parts(self, line: str, split: bool, guarded: str) -> list[str | Sentence]:
        """`guarded` are the characters of which no translation may have more."""
        tag, line = split_tag(line)
        if not normalize(line):
            return []
        spans = Spans()
        if self.protect:
            text = typography.INVISIBLE.sub("", spans.condense(line, self.codes(line)))
            before, text, after = _peeled(text, spans)
            if marker := typography.LIST_MARKER.match(text):
                before, text = before + marker[0], text[marker.end() :]
            if not LETTER.search(text):
                return [line]
        else:
            text = spans.condense(line, self.codes(line))
            before, after = text[: len(text) - len(text.lstrip(" \t\u3000"))], ""
        text = self.glossary.condense(normalize(text), spans)
        if self.protect:
            text = self.alphabet.replace_foreign(text, lambda w: spans.stand_in(Span(w, "word", w)))

        parts: list[str | Sentence] = [spans.target(before)]
        ends = sentence_ends(_as_words(text, spans), self.language) if split else [0, len(text)]
        for start, end in itertools.pairwise(ends):
            left, core, right = _peeled(text[start:end], spans)
            sentence = Sentence(core, spans, self.alphabet if self.protect else None, guarded, tag)
            if (self.protect or spans.of) and not sentence.has_words():
                parts.append(spans.target(text[start:end]))
                continue
            if left.strip() or (left and isinstance(parts[-1], str)):
                parts.append(spans.target(left))
            parts += [sentence, spans.target(right)] if right else [sentence]
        return [*parts, spans.target(after)]


def _as_words(text: str, spans: Spans) -> str:
    """For the splitter, to which a placeholder is a word, and a tag nothing."""
    unseen = (*_LOOSE, "opening", "closing")
    return STAND_IN.sub(lambda found: " " if spans.kind(found[0]) in unseen else "X", text)


def _peeled(text: str, spans: Spans) -> tuple[str, str, str]:
    """Around the core: spaces, emoji, tags that enclose it all, and those with no partner in it."""
    partners, opened = {}, []
    for found in STAND_IN.finditer(text):
        if spans.kind(found[0]) == "opening":
            opened.append(found.start())
        elif spans.kind(found[0]) == "closing" and opened:
            partners[found.start()] = opened[-1]
            partners[opened.pop()] = found.start()

    def loose(i: int) -> bool:
        kind = spans.kind(text[i])
        alone = kind in ("opening", "closing") and i not in partners
        return text[i].isspace() or kind in _LOOSE or alone

    start, end = 0, len(text)
    while start < end:
        if loose(start):
            start += 1
        elif loose(end - 1):
            end -= 1
        elif partners.get(start) == end - 1:
            start, end = start + 1, end - 1
        else:
            break
    return text[:start], text[start:end], text[end:]
