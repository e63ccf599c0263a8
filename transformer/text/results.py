"""What a caller gets for each text, and the candidates from which that is made."""

import enum
import json
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.errors import InputError

MAX_LINE = 50_000  # characters: about 8,000 words


class Problem(enum.Enum):
    TOO_LONG = enum.auto()  # to be translated at all
    UNTRANSLATED = enum.auto()  # no translation kept what it had to
    UNENDED = enum.auto()  # the output ran on until it was cut
    UNFIT = enum.auto()  # for its file
    WITHHELD = enum.auto()  # as the user asked
    TRUNCATED = enum.auto()  # the input, as the user asked
    IN_PIECES = enum.auto()
    DOUBTFUL = enum.auto()  # anything else that a reviewer should look at


class Notice(str):
    """A warning about a translation: a phrase for people, with a kind for programs."""

    problem: Problem

    def __new__(cls, phrase: str, problem: Problem = Problem.DOUBTFUL) -> "Notice":
        notice = super().__new__(cls, phrase)
        notice.problem = problem
        return notice


# With one of these, what there is of a translation is not written into a file.
FAILURES = {Problem.TOO_LONG, Problem.UNTRANSLATED, Problem.UNENDED, Problem.UNFIT}

TOO_LONG = Notice(
    f"it is past the limit of {MAX_LINE:,} characters and was left out", Problem.TOO_LONG
)
UNTRANSLATED = Notice(
    "no translation kept its codes and terms, so it is left untranslated", Problem.UNTRANSLATED
)
UNFIT = Notice("its translation does not fit the file's structure, and was left out", Problem.UNFIT)
WITHHELD = Notice("it is withheld, for its score is below --min-score", Problem.WITHHELD)
LAST_RESORT = Notice(
    "no translation kept its codes and terms, so it was put together from pieces", Problem.IN_PIECES
)
LOOPED = Notice(
    "the output of the whole sentence did not end, so it was put together from pieces",
    Problem.IN_PIECES,
)
EMPTY = Notice("the output is empty", Problem.UNTRANSLATED)


class Origin(str, enum.Enum):
    """Where a translation comes from. It is, and prints as, its plain string."""

    MODEL = "model"
    MEMORY = "memory"
    COPY = "copy"

    def __str__(self) -> str:
        return self.value

    def __repr__(self) -> str:
        return repr(self.value)


def origin_of_whole(parts: set[Origin]) -> Origin:
    """Return the model if it had any part, or else the memory if that had."""
    return next((origin for origin in Origin if origin in parts), Origin.COPY)


@dataclass(frozen=True)
class Hypothesis:
    """`log_prob` includes the end token; `score` is the model's. `tokens` are its pieces."""

    text: str
    score: float
    log_prob: float
    tokens: tuple[str, ...]
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Result:
    """`score` and `log_prob` are None where the model had no part. Warnings are phrases."""

    source: str
    translation: str
    score: float | None
    log_prob: float | None
    origin: Origin
    warnings: tuple[Notice, ...]

    @property
    def problems(self) -> set[Problem]:
        return {warning.problem for warning in self.warnings}


@dataclass(frozen=True)
class RankedResult(Result):
    hypotheses: tuple[Hypothesis, ...]


def refuse_too_long(results: Sequence[Result]) -> None:
    """Raise an error for the first text that has no answer at all, because of its length."""
    for number, result in enumerate(results, 1):
        if Problem.TOO_LONG in result.problems and not result.translation.strip():
            raise InputError(f"Text {number}: {result.warnings[0]}. Shorten it.")


def of_lines(lines: Sequence[Result]) -> Result:
    """Return the result of a text whose lines were translated apart. It has their lowest score."""
    if len(lines) == 1:
        return lines[0]
    scores = [line.score for line in lines if line.score is not None]
    return Result(
        "\n".join(line.source for line in lines),
        "\n".join(line.translation for line in lines),
        min(scores, default=None),
        sum(line.log_prob or 0 for line in lines) if scores else None,
        origin_of_whole({line.origin for line in lines}),
        tuple(dict.fromkeys(warning for line in lines for warning in line.warnings)),
    )


@dataclass(frozen=True)
class Candidate:
    """One output for a text, or for a part of one. Every stage passes these on."""

    text: str
    log_prob: float = 0.0
    tokens: tuple[str, ...] = ()
    length: int = 0  # the steps of the search
    warnings: tuple[Notice, ...] = ()
    origin: Origin = Origin.MODEL

    def score(self, length_penalty: float) -> float:
        return self.log_prob / max(self.length, 1) ** length_penalty

    def has(self, problem: Problem) -> bool:
        return any(warning.problem is problem for warning in self.warnings)

    def as_hypothesis(self, length_penalty: float) -> Hypothesis:
        score, warnings = self.score(length_penalty), tuple(dict.fromkeys(self.warnings))
        return Hypothesis(self.text, score, self.log_prob, self.tokens, warnings)


def result_of(
    source: str,
    candidates: Sequence[Candidate],
    length_penalty: float,
    min_score: float | None,
    is_ranked: bool,
) -> Result:
    """Return the result of the first candidate. A ranked one lists them all."""
    hypotheses = tuple(candidate.as_hypothesis(length_penalty) for candidate in candidates)
    best, origin = hypotheses[0], candidates[0].origin
    if origin is not Origin.MODEL:
        result = Result(source, best.text, None, None, origin, best.warnings)
        hypotheses = hypotheses if best.text else ()
    elif min_score is not None and best.score < min_score:
        result = Result(source, "", best.score, best.log_prob, origin, (WITHHELD,))
        hypotheses = ()
    else:
        result = Result(source, best.text, best.score, best.log_prob, origin, best.warnings)
    return RankedResult(**vars(result), hypotheses=hypotheses) if is_ranked else result


def as_json(result: Result, **more: str) -> str:
    """Return a result as a line of JSON."""
    record = {**more, **vars(result), "source": result.source[:MAX_LINE]}
    if isinstance(result, RankedResult):
        record["n_best"] = [
            {
                "translation": h.text,
                "score": h.score,
                "log_prob": h.log_prob,
                "warnings": h.warnings,
            }
            for h in record.pop("hypotheses")
        ]
    text = json.dumps(record, ensure_ascii=False)
    # JSON may hold these raw, but many programs end a line at them.
    return text.translate({c: f"\\u{c:04x}" for c in (0x85, 0x2028, 0x2029)})
