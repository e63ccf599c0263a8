"""The one way from a segment to its result.

    exact memory - split - mask, take out tags - search - rank - unmask, put tags back - Result

`memory.py` and `layout.py` have the first two stages, and `choosing.py` joins the next four.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transformer.text.codes import intact
from transformer.text.segments import Segment
from transformer.translation import layout
from transformer.translation.branches import Branches
from transformer.translation.choosing import translate_sentences
from transformer.translation.layout import Line
from transformer.translation.notices import UNTRANSLATED, WITHHELD, Notice, Problem
from transformer.translation.ranking import warnings_for
from transformer.translation.results import (
    Draft,
    Hypothesis,
    Origin,
    RankedResult,
    Result,
    joined,
    only_warnings,
    total,
)
from transformer.translation.rules import Rules
from transformer.translation.searching import Searcher
from transformer.translation.sentence import Sentence


@dataclass(frozen=True)
class Stages:
    """One call's settings."""

    rules: Rules
    model: Searcher
    split: bool
    min_score: float | None

    def results(self, segments: Sequence[Segment]) -> list[Result]:
        return list(map(self.result, segments, self.drafts(segments)))

    def drafts(self, segments: Sequence[Segment]) -> list[list[Draft]]:
        """Return each segment's translations, best first."""
        matches = [self.rules.memory.find(segment, self.rules.protect) for segment in segments]
        new = [s for s, match in zip(segments, matches, strict=True) if match.translation is None]
        cut = [layout.cut(segment, self.rules, self.split) for segment in new]
        sentences = [sentence for lines in cut for sentence in _sentences(lines)]
        translated = iter(translate_sentences(sentences, self.model))
        drafts = [_joined(lines, translated) for lines in cut]
        drafts = list(map(self._checked, new, cut, drafts))
        made = iter(self._with_branches(new, drafts))
        return [
            joined([[only_warnings(*match.warnings)], next(made)])
            if match.translation is None
            else [Draft(match.translation, warnings=match.warnings, origin=Origin.MEMORY)]
            for match in matches
        ]

    def hypothesis(self, segment: Segment, draft: Draft) -> Hypothesis:
        warnings = list(draft.warnings)
        if draft.origin is Origin.MODEL and self.rules.task == "translation":
            is_copied = draft.has(Problem.UNTRANSLATED)
            warnings += [] if is_copied else warnings_for(segment.text, draft.text, self.rules)
        if segment.max_length and (length := len(segment.shown(draft.text))) > segment.max_length:
            warnings.append(
                Notice(f"it has {length} characters, and its maxwidth is {segment.max_length}")
            )
        score = draft.score(self.model.length_penalty)
        return Hypothesis(
            draft.text, score, draft.log_prob, draft.tokens, tuple(dict.fromkeys(warnings))
        )

    def result(self, segment: Segment, drafts: list[Draft]) -> Result:
        hypotheses = tuple(self.hypothesis(segment, draft) for draft in drafts)
        best, origin = hypotheses[0], drafts[0].origin
        if origin is not Origin.MODEL:
            result = Result(segment.text, best.text, None, None, origin, best.warnings)
            hypotheses = hypotheses if best.text else ()
        elif self.min_score is not None and best.score < self.min_score:
            result = Result(segment.text, "", best.score, best.log_prob, origin, (WITHHELD,))
            hypotheses = ()
        else:
            result = Result(
                segment.text, best.text, best.score, best.log_prob, origin, best.warnings
            )
        return (
            RankedResult(**vars(result), hypotheses=hypotheses) if self.model.n_best > 1 else result
        )

    def _checked(self, segment: Segment, lines: list[Line], drafts: list[Draft]) -> list[Draft]:
        """Check the codes again after joining the sentences, and fall back to the source."""
        every_spans = {id(sentence.spans): sentence.spans for sentence in _sentences(lines)}
        terms = (s for spans in every_spans.values() for s in spans.of.values() if s.kind == "term")
        # A glossary may ask for other codes than the source has, as in Acme®.
        if drafts[0].has(Problem.TOO_LONG) or not all(intact(t.text, t.becomes) for t in terms):
            return drafts
        valid = [d for d in drafts if intact(segment.text, d.text, not self.rules.protect)]
        return valid or [
            dataclasses.replace(drafts[0], text=segment.text, warnings=(UNTRANSLATED,))
        ]

    def _with_branches(
        self, segments: list[Segment], drafts: list[list[Draft]]
    ) -> list[list[Draft]]:
        """Translate the branches of each plural or select, which has come through as one code."""
        choices = {
            (segment, code.text): Branches(code.text, segment, self.rules)
            for segment in segments
            for code in self.rules.codes(segment.text)
            if code.kind == "choice"
        }
        if not choices:
            return drafts
        wanted = list(dict.fromkeys(s for choice in choices.values() for s in choice.segments))
        best = {s: found[0] for s, found in zip(wanted, self.drafts(wanted), strict=True)}

        def filled(segment: Segment, draft: Draft) -> Draft:
            text, used = draft.text, [draft]
            for code in reversed(self.rules.codes(text)):
                if choice := choices.get((segment, code.text)):
                    branches = [best[branch] for branch in choice.segments]
                    translation = choice.with_translations([branch.text for branch in branches])
                    text = text[: code.start] + translation + text[code.end :]
                    used += branches
            return total(text, used)

        return [
            [filled(s, draft) for draft in found] for s, found in zip(segments, drafts, strict=True)
        ]


def _sentences(lines: list[Line]) -> Iterator[Sentence]:
    return (part for line in lines for part in line.parts if isinstance(part, Sentence))


def _joined(lines: list[Line], translated: Iterator[list[Draft]]) -> list[Draft]:
    """Put a segment together from its lines, taking each sentence's drafts from `translated`."""
    whole: list[str | list[Draft]] = []
    for line in lines:
        parts: list[str | list[Draft]] = []
        for part in line.parts:
            if isinstance(part, Sentence):
                parts.append(next(translated))
            else:
                parts.append(part if isinstance(part, str) else [part])
        whole += [dataclasses.replace(d, text=line.rewrapped(d.text)) for d in joined(parts)], "\n"
    return joined(whole[:-1])
