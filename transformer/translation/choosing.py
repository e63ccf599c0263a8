"""From a sentence to its best valid translation: search, rank, and put the tags back.

If no candidate is valid, or the best has a serious flaw, the sentence is shown to the model in
another way. The last way, piece by piece, always gives a valid one.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from transformer.text.scripts import LETTER
from transformer.translation import ranking
from transformer.translation.notices import LAST_RESORT, LOOPED, UNTRANSLATED, Problem
from transformer.translation.projection import put_back
from transformer.translation.ranking import Flaw
from transformer.translation.results import Draft, Origin, joined
from transformer.translation.searching import Searcher
from transformer.translation.sentence import Attempt, Sentence

WIDE_BEAM = 8  # for a sentence whose candidates are all invalid or flawed
MEMORY_BEAM = 12  # for one whose words the memory has, so that the team's wording is among them
MOST_ALIGNED = 400  # words of a sentence whose tags are taken out


@dataclass(frozen=True)
class _Candidate:
    sentence: Sentence
    attempt: Attempt
    draft: Draft  # the model's own output
    flaws: set[Flaw]
    rank: float


@dataclass
class _Contest:
    """A sentence, and its valid candidates so far, best first."""

    sentence: Sentence
    hides_tags: bool
    wording: set[str]  # the memory's
    candidates: list[_Candidate] = field(default_factory=list)
    first_output: Draft | None = None

    def has(self, flaws: set[Flaw]) -> bool:
        return bool(self.candidates and self.candidates[0].flaws & flaws)

    @property
    def loops(self) -> bool:
        """Whether the model's output does not end, and no candidate's does."""
        if self.candidates:
            return self.has({Flaw.UNENDED})
        return bool(self.first_output and self.first_output.has(Problem.UNENDED))

    def enter(
        self, sentence: Sentence, attempt: Attempt, drafts: list[Draft], model: Searcher
    ) -> None:
        self.first_output = self.first_output or drafts[0]
        rules = sentence.rules
        is_judged = rules.protect and rules.task == "translation" and not model.is_sampling
        known = {candidate.draft.text for candidate in self.candidates}
        for draft in drafts:
            if draft.text in known or (text := sentence.unmasked(attempt, draft.text)) is None:
                continue
            flaws = ranking.flaws(attempt.plain, text, rules) if is_judged else set()
            flaws |= {Flaw.UNENDED} if is_judged and draft.has(Problem.UNENDED) else set()
            score = 0.0 if model.is_sampling else draft.score(model.length_penalty)
            rank = ranking.rank(score, text, flaws, self.wording)
            self.candidates.append(_Candidate(sentence, attempt, draft, flaws, rank))
            if not (flaws or self.wording or model.n_best > 1):
                break  # the others score less, and nothing speaks for them
        self.candidates.sort(key=lambda candidate: -candidate.rank)


def translate_sentences(
    sentences: Sequence[Sentence], model: Searcher, hide_tags: bool = True
) -> list[list[Draft]]:
    """Return each sentence's drafts, best first. There is always one, and all are valid."""
    contests = [_contest(sentence, model, hide_tags) for sentence in sentences]
    _search_until_valid(contests, model)
    drafts = _finished([contest.candidates[: model.n_best] for contest in contests], model)

    # Where the tags found no place among the target's words, they are masked after all.
    failed = [i for i, found in enumerate(drafts) if not found]
    again = [
        i for i in failed if contests[i].candidates and contests[i].candidates[0].attempt.elements
    ]
    if again:
        for i, found in zip(
            again, translate_sentences([sentences[i] for i in again], model, False), strict=True
        ):
            drafts[i] = found

    last = [i for i, contest in enumerate(contests) if not drafts[i] or contest.has({Flaw.UNENDED})]
    for i, draft in zip(last, _in_pieces([contests[i] for i in last], model), strict=True):
        if not (drafts[i] and draft.has(Problem.UNTRANSLATED)):
            drafts[i] = [draft]
    return drafts


def _contest(sentence: Sentence, model: Searcher, hide_tags: bool) -> _Contest:
    rules = sentence.rules
    is_guided = rules.memory and rules.task == "translation" and not model.is_sampling
    examples = rules.memory.examples(sentence.words()) if is_guided else []
    can_hide = model.can_align and sentence.text.count(" ") < MOST_ALIGNED
    return _Contest(sentence, hide_tags and can_hide, ranking.wording_of(examples))


def _search_until_valid(contests: list[_Contest], model: Searcher) -> None:
    def search(entries: list[tuple[_Contest, Sentence, Attempt]], beam: int) -> None:
        found = model.search(
            [sentence.tag + attempt.text for _, sentence, attempt in entries], beam
        )
        for (contest, sentence, attempt), drafts in zip(entries, found, strict=True):
            contest.enter(sentence, attempt, drafts, model)

    usual = [(c, c.sentence, c.sentence.attempt(c.hides_tags)) for c in contests]
    search([entry for entry in usual if not entry[0].wording], 1)
    search([entry for entry in usual if entry[0].wording], MEMORY_BEAM)

    unsettled = [e for e in usual if not e[0].candidates or e[0].has(ranking.SERIOUS)]
    search([e for e in unsettled if not (e[0].wording or e[0].loops)], WIDE_BEAM)

    # A model that copies a label, or starts it with a hyphen, mostly translates it as a sentence.
    labels = [c for c in contests if c.has({Flaw.COPY, Flaw.LEADING_HYPHEN})]
    search(
        [(c, c.sentence, c.sentence.attempt(c.hides_tags, as_sentence=True)) for c in labels],
        WIDE_BEAM,
    )

    # What the model keeps losing is masked: counts, numbers and terms.
    masked = []
    for contest, _, first in (entry for entry in usual if not entry[0].candidates):
        output = contest.first_output.text if contest.first_output else ""
        sentence = (
            contest.sentence.with_numbers_masked(output)
            if contest.sentence.rules.protect
            else contest.sentence
        )
        forced = sentence.lacking_terms(output) or sentence.terms()
        attempt = sentence.attempt(contest.hides_tags, show_counts=False, forced=forced)
        if attempt.text != first.text and LETTER.search(attempt.plain):
            masked.append((contest, sentence, attempt))
    search(masked, WIDE_BEAM)


def _finished(ranked: list[list[_Candidate]], model: Searcher) -> list[list[Draft]]:
    """Put each candidate's tags back, and write its spans out."""
    tagged = [one for candidates in ranked for one in candidates if one.attempt.elements]
    pairs = [(one.attempt.text, one.draft.text) for one in tagged]
    attentions = iter(model.align(pairs, [one.sentence.tag for one in tagged]))
    finished: list[list[Draft]] = []
    for candidates in ranked:
        finished.append([])
        for one in candidates:
            output: str | None = one.draft.text
            if one.attempt.elements:
                attention = next(attentions)
                output = (
                    None
                    if attention is None
                    else put_back(one.attempt.text, one.draft.text, one.attempt.elements, attention)
                )
            if output and Flaw.LEADING_HYPHEN in one.flaws:
                output = output.lstrip("-– ") or output
            if (
                output is not None
                and (text := one.sentence.finished(one.attempt, output)) is not None
            ):
                finished[-1].append(dataclasses.replace(one.draft, text=text))
    return finished


def _in_pieces(contests: Sequence[_Contest], model: Searcher) -> list[Draft]:
    """Translate the text between the spans piece by piece, and copy a piece that fails."""
    sentences = [
        c.sentence.with_numbers_masked("") if c.sentence.rules.protect else c.sentence
        for c in contests
    ]
    cut = [s.pieces(at_clauses=c.loops) for s, c in zip(sentences, contests, strict=True)]
    pieces = [piece for parts in cut for piece in parts if isinstance(piece, Sentence)]
    attempts = [piece.attempt() for piece in pieces]
    outputs = model.search([p.tag + a.text for p, a in zip(pieces, attempts, strict=True)], 1)
    found = iter(map(_piece, pieces, attempts, outputs))
    drafts = []
    for contest, sentence, parts in zip(contests, sentences, cut, strict=True):
        (draft,) = joined([part if isinstance(part, str) else [next(found)] for part in parts])
        text = None if draft.has(Problem.UNENDED) else sentence.checked(draft.text)
        warning = UNTRANSLATED if text is None else LOOPED if contest.loops else LAST_RESORT
        # A sentence of terms alone needs no model, and nothing has gone wrong with it.
        warnings = (*draft.warnings, warning) if draft.origin is Origin.MODEL else ()
        text = text or sentence.written(sentence.text)
        drafts.append(dataclasses.replace(draft, text=text, warnings=warnings))
    return drafts


def _piece(piece: Sentence, attempt: Attempt, drafts: list[Draft]) -> Draft:
    """Return a piece's translation, without a full stop that the model has added."""
    valid = (draft for draft in drafts if piece.unmasked(attempt, draft.text))
    best = next(valid, None)
    text = (best and piece.finished(attempt, best.text)) or piece.text
    text = text if piece.text.endswith(".") else text.removesuffix(".") or piece.text
    return dataclasses.replace(best or drafts[0], text=text)
