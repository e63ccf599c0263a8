"""What a caller gets for each text, and the drafts of which that is made."""

import enum
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.text.sentences import space_after
from transformer.translation.notices import Notice, Problem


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
class Draft:
    """A translation of a text, or of a part of one."""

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


def only_warnings(*warnings: Notice) -> Draft:
    """Return a part that adds no text to a whole."""
    return Draft("", warnings=warnings, origin=Origin.COPY)


def total(text: str, parts: Sequence[Draft]) -> Draft:
    """Return the draft of a text that was made of these parts."""
    return Draft(
        text,
        sum(part.log_prob for part in parts),
        tuple(itertools.chain(*(part.tokens for part in parts))),
        sum(part.length for part in parts),
        tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        origin_of_whole({part.origin for part in parts}),
    )


def joined(parts: Sequence[str | Sequence[Draft]]) -> list[Draft]:
    """Return the drafts of a whole, of which the nth has the nth of each part.

    Two drafts with no string between them are sentences, and get the space of their script.
    """
    drafts = []
    for rank in range(max((len(p) for p in parts if not isinstance(p, str)), default=1)):
        texts, used, gap = [], [], ""
        for part in parts:
            if isinstance(part, str):
                texts.append(part)
                gap = ""
            else:
                used.append(draft := part[min(rank, len(part) - 1)])
                if draft.text:
                    texts.append(gap + draft.text)
                    gap = space_after(draft.text)
        drafts.append(total("".join(texts), used))
    return drafts
