"""Warnings about a translation. Each is a phrase for people, and has a kind for programs."""

import enum

from transformer.text.sentences import MAX_LINE


class Problem(enum.Enum):
    TOO_LONG = enum.auto()  # to be translated at all
    UNTRANSLATED = enum.auto()  # no translation kept what it had to
    UNENDED = enum.auto()  # the output ran on until it was cut
    UNFIT = enum.auto()  # for its file
    WITHHELD = enum.auto()  # as the user asked
    IN_PIECES = enum.auto()
    DOUBTFUL = enum.auto()  # anything else that a reviewer should look at


class Notice(str):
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
