"""From a sentence to its best valid translation: search, rank, and put the tags back.

If no candidate is valid, or the best has a serious flaw, the sentence is shown to the model in
another way. The last way, piece by piece, always gives a valid one.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from transformer.localisation.protection.projection import put_back
from transformer.localisation.translating import ranking
from transformer.localisation.translating.joining import joined
from transformer.localisation.translating.ranking import Flaw
from transformer.localisation.translating.rules import Model
from transformer.localisation.translating.sentence import Attempt, Sentence
from transformer.text.results import (
    LAST_RESORT,
    LOOPED,
    UNTRANSLATED,
    Candidate,
    Notice,
    Origin,
    Problem,
)
from transformer.text.scripts import LETTER

WIDE_BEAM = 8  # for a sentence whose candidates are all invalid or flawed
MEMORY_BEAM = 12  # for one whose words the memory has, so that the team's wording is among them
MOST_ALIGNED = 400  # words of a sentence whose tags are taken out


@dataclass
class _Ranking:
    """A sentence's valid candidates so far, best first, and what is known of each by its text."""

    sentence: Sentence
    hides_tags: bool
    wording: set[str]  # the memory's
    first_output: Candidate | None = None  # valid or not
    most_words: int = 0  # those of the first valid one
    valid: list[Candidate] = field(default_factory=list)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    flaws: dict[str, set[Flaw]] = field(default_factory=dict)
    ranks: dict[str, float] = field(default_factory=dict)

    def best_has(self, flaws: set[Flaw]) -> bool:
        return bool(self.valid and self.flaws[self.valid[0].text] & flaws)

    @property
    def loops(self) -> bool:
        """Whether the model's output does not end, and no candidate's does."""
        if self.valid:
            return self.best_has({Flaw.UNENDED})
        return bool(self.first_output and self.first_output.has(Problem.UNENDED))

    def add(self, attempt: Attempt, candidates: list[Candidate], model: Model) -> None:
        self.first_output = self.first_output or candidates[0]
        rules, known = self.sentence.rules, set(self.ranks)
        is_judged = rules.protect and rules.task == "translation" and not model.is_sampling
        for candidate in candidates:
            output = candidate.text
            if output in known or (text := attempt.sentence.unmasked(attempt, output)) is None:
                continue
            flaws = ranking.flaws(attempt.plain, text, rules) if is_judged else set()
            flaws |= {Flaw.UNENDED} if is_judged and candidate.has(Problem.UNENDED) else set()
            score = 0.0 if model.is_sampling else candidate.score(model.length_penalty)
            # The memory may choose among the model's words, but never earns a candidate more.
            self.most_words = self.most_words or ranking.count_words(text)
            wording = self.wording if ranking.count_words(text) <= self.most_words else set()
            self.valid.append(candidate)
            self.attempts.setdefault(output, attempt)
            self.flaws.setdefault(output, flaws)
            self.ranks.setdefault(output, ranking.rank(score, text, flaws, wording))
            if not (flaws or self.wording or model.n_best > 1):
                break  # the others score less, and nothing speaks for them
        self.valid.sort(key=lambda candidate: -self.ranks[candidate.text])


def translate_sentences(sentences: Sequence[Sentence], model: Model) -> list[list[Candidate]]:
    """Return each sentence's candidates, best first. There is always one, and all are valid."""
    is_bare = [not (s.rules.protect or s.rules.memory or s.spans.of) for s in sentences]
    bare = [s.tag + s.text for s, simple in zip(sentences, is_bare, strict=True) if simple]
    others = [s for s, simple in zip(sentences, is_bare, strict=True) if not simple]
    as_they_are, chosen = iter(model.search(bare, 1)), iter(_chosen(others, model, hide_tags=True))
    return [next(as_they_are)[: model.n_best] if simple else next(chosen) for simple in is_bare]


def _chosen(sentences: Sequence[Sentence], model: Model, hide_tags: bool) -> list[list[Candidate]]:
    rankings = [_empty_ranking(sentence, model, hide_tags) for sentence in sentences]
    _search_until_valid(rankings, model)
    chosen = _finished(rankings, model)

    # Where the tags found no place among the target's words, they are masked after all.
    failed = [i for i, one in enumerate(rankings) if one.valid and not chosen[i]]
    if again := [i for i in failed if rankings[i].attempts[rankings[i].valid[0].text].elements]:
        masked = _chosen([sentences[i] for i in again], model, hide_tags=False)
        for i, found in zip(again, masked, strict=True):
            chosen[i] = found

    last = [i for i, one in enumerate(rankings) if not chosen[i] or one.best_has({Flaw.UNENDED})]
    for i, candidate in zip(last, _in_pieces([rankings[i] for i in last], model), strict=True):
        if not (chosen[i] and candidate.has(Problem.UNTRANSLATED)):
            chosen[i] = [candidate]
    return chosen


def _empty_ranking(sentence: Sentence, model: Model, hide_tags: bool) -> _Ranking:
    rules = sentence.rules
    is_guided = rules.memory and rules.task == "translation" and not model.is_sampling
    examples = rules.memory.examples(sentence.words()) if is_guided else []
    can_hide = model.align is not None and sentence.text.count(" ") < MOST_ALIGNED
    return _Ranking(sentence, hide_tags and can_hide, ranking.wording_of(examples))


def _search_until_valid(rankings: list[_Ranking], model: Model) -> None:
    def search(entries: list[tuple[_Ranking, Attempt]], beam: int) -> None:
        found = model.search([attempt.sentence.tag + attempt.text for _, attempt in entries], beam)
        for (one, attempt), candidates in zip(entries, found, strict=True):
            one.add(attempt, candidates, model)

    usual = [(one, one.sentence.attempt(one.hides_tags)) for one in rankings]
    search([(one, attempt) for one, attempt in usual if not one.wording], 1)
    search([(one, attempt) for one, attempt in usual if one.wording], MEMORY_BEAM)

    unsettled = [(one, a) for one, a in usual if not one.valid or one.best_has(ranking.SERIOUS)]
    search([(one, a) for one, a in unsettled if not (one.wording or one.loops)], WIDE_BEAM)

    # A model that copies a label, or starts it with a hyphen, mostly translates it as a sentence.
    labels = [one for one in rankings if one.best_has({Flaw.COPY, Flaw.LEADING_HYPHEN})]
    search([(r, r.sentence.attempt(r.hides_tags, as_sentence=True)) for r in labels], WIDE_BEAM)

    # What the model keeps losing is masked: counts, numbers and terms.
    masked = []
    for one, first in usual:
        if one.valid:
            continue
        sentence, output = one.sentence, one.first_output.text if one.first_output else ""
        sentence = sentence.with_numbers_masked(output) if sentence.rules.protect else sentence
        forced = sentence.lacking_terms(output) or sentence.terms()
        attempt = sentence.attempt(one.hides_tags, show_counts=False, forced=forced)
        if attempt.text != first.text and LETTER.search(attempt.plain):
            masked.append((one, attempt))
    search(masked, WIDE_BEAM)


def _finished(rankings: list[_Ranking], model: Model) -> list[list[Candidate]]:
    """Put the best candidates' tags back, and write their spans out."""
    best = [(one.attempts[c.text], c.text) for one in rankings for c in one.valid[: model.n_best]]
    tagged = [(attempt, output) for attempt, output in best if attempt.elements]
    pairs, tags = [(a.text, output) for a, output in tagged], [a.sentence.tag for a, _ in tagged]
    attentions = iter(model.align(pairs, tags) if model.align and pairs else [])
    finished: list[list[Candidate]] = []
    for one in rankings:
        finished.append([])
        for candidate in one.valid[: model.n_best]:
            attempt, output = one.attempts[candidate.text], candidate.text
            if attempt.elements:
                attention = next(attentions)
                if attention is None:
                    continue
                if (placed := put_back(attempt.text, output, attempt.elements, attention)) is None:
                    continue
                output = placed
            if Flaw.LEADING_HYPHEN in one.flaws[candidate.text]:
                output = output.lstrip("-– ") or output
            if (text := attempt.sentence.finished(attempt, output)) is not None:
                doubts = ranking.doubts(attempt.plain, output, one.flaws[candidate.text])
                doubts += [Notice(f"the term {t!r} was put in uninflected") for t in attempt.forced]
                warnings = (
                    *candidate.warnings,
                    *(doubts if attempt.sentence.rules.task == "translation" else ()),
                )
                finished[-1].append(dataclasses.replace(candidate, text=text, warnings=warnings))
    return finished


def _in_pieces(rankings: Sequence[_Ranking], model: Model) -> list[Candidate]:
    """Translate the text between the spans piece by piece, and copy a piece that fails."""
    sentences = [one.sentence for one in rankings]
    sentences = [s.with_numbers_masked("") if s.rules.protect else s for s in sentences]
    cut = [s.pieces(at_clauses=one.loops) for s, one in zip(sentences, rankings, strict=True)]
    attempts = [piece.attempt() for parts in cut for piece in parts if isinstance(piece, Sentence)]
    outputs = model.search([attempt.sentence.tag + attempt.text for attempt in attempts], 1)
    found = iter(map(_piece, attempts, outputs))
    candidates = []
    for one, sentence, parts in zip(rankings, sentences, cut, strict=True):
        (whole,) = joined([part if isinstance(part, str) else [next(found)] for part in parts])
        text = None if whole.has(Problem.UNENDED) else sentence.checked(whole.text)
        warning = UNTRANSLATED if text is None else LOOPED if one.loops else LAST_RESORT
        # A sentence of terms alone needs no model, and nothing has gone wrong with it.
        warnings = (*whole.warnings, warning) if whole.origin is Origin.MODEL else ()
        text = text or sentence.written(sentence.text)
        candidates.append(dataclasses.replace(whole, text=text, warnings=warnings))
    return candidates


def _piece(attempt: Attempt, candidates: list[Candidate]) -> Candidate:
    """Return a piece's translation, without a full stop that the model has added."""
    piece = attempt.sentence
    best = next((one for one in candidates if piece.unmasked(attempt, one.text)), None)
    text = (best and piece.finished(attempt, best.text)) or piece.text
    text = text if piece.text.endswith(".") else text.removesuffix(".") or piece.text
    return dataclasses.replace(best or candidates[0], text=text)
