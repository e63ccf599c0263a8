"""The one way from a segment to its result: memory, layout, the model, and checks."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.text import icu
from transformer.text.codes import TAGS, Code, intact, outline
from transformer.text.masks import Spans
from transformer.text.segments import Segment, mark
from transformer.text.sentences import MAX_LINE
from transformer.translation.checks import warnings_for
from transformer.translation.choosing import COPIED, Search, translate_sentences
from transformer.translation.layout import Layout
from transformer.translation.memory import Memory
from transformer.translation.results import WITHHELD, Draft, RankedResult, Result, joined, total
from transformer.translation.sentence import Sentence

TOO_LONG = f"it is past the limit of {MAX_LINE:,} characters and was left out"
_COUNT = mark("alone", 0)  # for ICU's #
Part = str | Sentence | list[Draft]


@dataclass(frozen=True)
class Job:
    """One call's settings."""

    layout: Layout
    memory: Memory
    search: Search
    split: bool
    n_best: int
    length_penalty: float
    min_score: float | None

    def results(self, segments: Sequence[Segment]) -> list[Result]:
        return list(map(self.result, segments, self.drafts(segments)))

    def drafts(self, segments: Sequence[Segment]) -> list[list[Draft]]:
        known = [self.memory.find(segment, self.layout.protect) for segment in segments]
        new = [(s, draft) for s, draft in zip(segments, known, strict=True) if not draft.remembered]
        cut: list[list[Part]] = [[[notes], *self._parts(segment)] for segment, notes in new]
        sentences = [part for parts in cut for part in parts if isinstance(part, Sentence)]
        found = iter(translate_sentences(sentences, self.search))
        drafts = [
            joined([next(found)[: self.n_best] if isinstance(p, Sentence) else p for p in parts])
            for parts in cut
        ]
        made = map(self._holding, (segment for segment, _ in new), cut, self._with_branches(drafts))
        return [[draft] if draft.remembered else next(made) for draft in known]

    def _parts(self, segment: Segment) -> list[Part]:
        lines, guarded = self.layout.lines(segment.text, self.split), self._guarded(segment.text)
        parts: list[Part] = []
        for line in lines:
            if lines[1:] and (known := self._known_line(segment, line)):
                parts.append([known])
            elif len(line) > MAX_LINE:
                parts.append([Draft("", notes=(TOO_LONG,))])
            else:
                parts += self.layout.parts(line, self.split, guarded)
            parts.append("\n")
        return parts[:-1]

    def _known_line(self, segment: Segment, line: str) -> Draft | None:
        """Beside the model's lines, it must have just the same codes."""
        found = self.memory.find(dataclasses.replace(segment, text=line), self.layout.protect)
        fits = found.remembered and intact(line, found.text) and not self._choices(found)
        return found if fits else None

    def _guarded(self, text: str) -> str:
        """Beside codes, a stray sign of their kind would break the program that fills them in."""
        codes = self.layout.codes(text)
        printf = any("%" in code.text for code in codes)
        tags = any(code.kind in (*TAGS, "entity") for code in codes)
        return "{}" + "%" * printf + "<" * tags if self.layout.protect else ""

    def _with_branches(self, drafts: list[list[Draft]]) -> list[list[Draft]]:
        """An ICU choice has come through as one code. Now its branches are translated."""
        wanted = {
            branch: Segment(self._counts_marked(branch))
            for ranked in drafts
            for draft in ranked
            for choice in self._choices(draft)
            for branch in icu.taken_apart(choice.text)[1]
        }
        if not wanted:
            return drafts
        found = dict(zip(wanted, self.drafts(list(wanted.values())), strict=True))

        def filled(draft: Draft) -> Draft:
            parts, used, done = [], [draft], 0
            for choice in self._choices(draft):
                syntax, branches = icu.taken_apart(choice.text)
                used += [found[branch][0] for branch in branches]
                texts = [_branch(branch, found[branch][0].text) for branch in branches]
                parts.append(draft.text[done : choice.start] + icu.put_together(syntax, texts))
                done = choice.end
            return total("".join(parts) + draft.text[done:], used)

        return [list(map(filled, ranked)) for ranked in drafts]

    def _choices(self, draft: Draft) -> list[Code]:
        return [code for code in self.layout.codes(draft.text) if code.kind == "choice"]

    def _counts_marked(self, branch: str) -> str:
        spans = Spans()
        return spans.source(spans.condense(branch, self.layout.codes(branch)).replace("#", _COUNT))

    def _holding(self, segment: Segment, parts: list[Part], drafts: list[Draft]) -> list[Draft]:
        """Each sentence holds, but where two meet a code could arise. The source always holds."""
        best, only_marks = drafts[0], not self.layout.protect
        lines = {id(part.spans): part.spans for part in parts if isinstance(part, Sentence)}
        terms = (
            span for spans in lines.values() for span in spans.of.values() if span.kind == "term"
        )
        # A glossary may ask for other codes than the source has, as in Acme®.
        if TOO_LONG in best.notes or not all(intact(term.text, term.becomes) for term in terms):
            return drafts
        wanted = outline(segment.text, only_marks)
        copy = dataclasses.replace(best, text=segment.text, notes=(COPIED,))
        return [draft for draft in drafts if outline(draft.text, only_marks) == wanted] or [copy]

    def result(self, segment: Segment, drafts: list[Draft]) -> Result:
        best = drafts[0]
        ranked = tuple(draft.hypothesis(self.length_penalty) for draft in drafts)
        if not best.length:
            origin = "memory" if best.remembered else "copy"
            result = Result(segment.text, best.text, None, None, origin, best.notes)
        else:
            notes = best.notes
            if self.layout.task == "translation":
                notes = tuple(dict.fromkeys([*notes, *warnings_for(segment.text, best.text)]))
            text, score = best.text, ranked[0].score
            if self.min_score is not None and score < self.min_score:
                text, notes, ranked = "", (WITHHELD,), ()
            result = Result(segment.text, text, score, best.log_prob, "model", notes)
        ranked = ranked if result.translation or best.length else ()
        return RankedResult(**vars(result), hypotheses=ranked) if self.n_best > 1 else result


def _branch(source: str, translation: str) -> str:
    """In ICU, a # that the model adds would be a number, and its apostrophe would quote a sign."""
    text = translation.replace(_COUNT, "#")
    if not re.search("'[{}#]", source + "}"):
        text = re.sub("'(?=[{#]|$)", "’", text)
    return text if text.count("#") == source.count("#") and intact(source, text) else source
