"""The one way from a segment to its candidates.

    exact memory - split - mask, take out tags - search - rank - unmask, put tags back

`memory.py` and `layout.py` have the first two stages, and `choosing.py` joins the next four.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from transformer.localisation.protection.codes import intact
from transformer.localisation.protection.typography import INVISIBLE
from transformer.localisation.translating import layout
from transformer.localisation.translating.branches import Branches
from transformer.localisation.translating.choosing import translate_sentences
from transformer.localisation.translating.joining import joined, only_warnings, total
from transformer.localisation.translating.layout import Line
from transformer.localisation.translating.ranking import warnings_for
from transformer.localisation.translating.rules import Model, Rules
from transformer.localisation.translating.sentence import Sentence
from transformer.text.normalizing import normalize
from transformer.text.results import (
    UNTRANSLATED,
    Candidate,
    Notice,
    Origin,
    Problem,
)
from transformer.text.segments import Segment


@dataclass(frozen=True)
class Stages:
    """One call's settings."""

    rules: Rules
    model: Model
    split: bool

    def candidates(self, segments: Sequence[Segment]) -> list[list[Candidate]]:
        """Return each segment's translations, best first, with their warnings."""
        return [
            [self._with_warnings(segment, candidate) for candidate in found]
            for segment, found in zip(segments, self._translated(segments), strict=True)
        ]

    def _translated(self, segments: Sequence[Segment]) -> list[list[Candidate]]:
        matches = [self.rules.memory.find(segment, self.rules.protect) for segment in segments]
        new = [s for s, match in zip(segments, matches, strict=True) if match.translation is None]
        cut = [layout.cut(segment, self.rules, self.split) for segment in new]
        sentences = [sentence for lines in cut for sentence in _sentences(lines)]
        translated = iter(translate_sentences(sentences, self.model))
        candidates = [_joined(lines, translated) for lines in cut]
        candidates = list(map(self._checked, new, cut, candidates))
        made = iter(self._with_branches(new, candidates))
        return [
            joined([[only_warnings(*match.warnings)], next(made)])
            if match.translation is None
            else [Candidate(match.translation, warnings=match.warnings, origin=Origin.MEMORY)]
            for match in matches
        ]

    def _with_warnings(self, segment: Segment, candidate: Candidate) -> Candidate:
        warnings = list(candidate.warnings)
        if candidate.origin is Origin.MODEL and self.rules.task == "translation":
            is_copied = candidate.has(Problem.UNTRANSLATED)
            warnings += [] if is_copied else warnings_for(segment.text, candidate.text, self.rules)
        if (
            segment.max_length
            and (length := len(segment.shown(candidate.text))) > segment.max_length
        ):
            warnings.append(
                Notice(f"it has {length} characters, and its maxwidth is {segment.max_length}")
            )
        return dataclasses.replace(candidate, warnings=tuple(warnings))

    def _checked(
        self, segment: Segment, lines: list[Line], candidates: list[Candidate]
    ) -> list[Candidate]:
        """Check the codes again after joining the sentences, and fall back to the source."""
        if self.rules.protect:  # where the model has changed nothing, nor does our tidying
            words = normalize(INVISIBLE.sub("", segment.text)).split()
            candidates = [
                dataclasses.replace(one, text=segment.text) if one.text.split() == words else one
                for one in candidates
            ]
        every_spans = {id(sentence.spans): sentence.spans for sentence in _sentences(lines)}
        terms = (s for spans in every_spans.values() for s in spans.of.values() if s.kind == "term")
        # A glossary may ask for other codes than the source has, as in Acme®.
        if candidates[0].has(Problem.TOO_LONG) or not all(intact(t.text, t.becomes) for t in terms):
            return candidates
        valid = [d for d in candidates if intact(segment.text, d.text, not self.rules.protect)]
        return valid or [
            dataclasses.replace(candidates[0], text=segment.text, warnings=(UNTRANSLATED,))
        ]

    def _with_branches(
        self, segments: list[Segment], candidates: list[list[Candidate]]
    ) -> list[list[Candidate]]:
        """Translate the branches of each plural or select, which has come through as one code."""
        choices = {
            (segment, code.text): Branches(code.text, segment, self.rules)
            for segment in segments
            for code in self.rules.codes(segment.text)
            if code.kind == "choice"
        }
        if not choices:
            return candidates
        wanted = list(dict.fromkeys(s for choice in choices.values() for s in choice.segments))
        best = {s: found[0] for s, found in zip(wanted, self._translated(wanted), strict=True)}

        def filled(segment: Segment, candidate: Candidate) -> Candidate:
            text, used = candidate.text, [candidate]
            for code in reversed(self.rules.codes(text)):
                if choice := choices.get((segment, code.text)):
                    branches = [best[branch] for branch in choice.segments]
                    translation = choice.with_translations([branch.text for branch in branches])
                    text = text[: code.start] + translation + text[code.end :]
                    used += branches
            return total(text, used)

        return [
            [filled(s, candidate) for candidate in found]
            for s, found in zip(segments, candidates, strict=True)
        ]


def _sentences(lines: list[Line]) -> Iterator[Sentence]:
    return (part for line in lines for part in line.parts if isinstance(part, Sentence))


def _joined(lines: list[Line], translated: Iterator[list[Candidate]]) -> list[Candidate]:
    """Put a segment together from its lines, with each sentence's from `translated`."""
    whole: list[str | list[Candidate]] = []
    for line in lines:
        parts: list[str | list[Candidate]] = []
        for part in line.parts:
            if isinstance(part, Sentence):
                parts.append(next(translated))
            else:
                parts.append(part if isinstance(part, str) else [part])
        whole += [dataclasses.replace(d, text=line.rewrapped(d.text)) for d in joined(parts)], "\n"
    return joined(whole[:-1])
