"""What the user asked a reader for, and what the reader has to say back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from transformer.errors import InputError
from transformer.reading.text import checked
from transformer.text.languages import Language, Languages
from transformer.text.segments import Entry

Pair = tuple[str, str]
Columns = str | Sequence[str | int]

# Separators, columns and languages are settled from this many rows at the start of a file.
SAMPLE_SIZE = 1000
_SPLIT = re.compile(
    r"(?i)(?:(?P<train>train(?:ing)?)|(?P<valid>dev|e?val|valid(?:ation)?)|(?P<test>test))"
    r"(?:[-_ ]?(?:set|data))?"
)


def split_named_by(word: str) -> str | None:
    """Return "train", "valid" or "test", if a key or a cell such as `dev` names one of them."""
    found = _SPLIT.fullmatch(word.strip())
    return found.lastgroup if found else None


def two_columns(columns: Columns | None) -> tuple[str, ...] | None:
    if not columns:
        return None
    parts = columns.split(",") if isinstance(columns, str) else columns
    names = tuple(str(part).strip() for part in parts)
    if len(names) != 2 or not all(names):
        raise InputError(f"--columns takes two sides, as in 2,3 or 1+3,2, not {columns!r}.")
    return names


class OtherLanguage(InputError):
    """The file declares a language that is not the one asked for."""


@dataclass
class Request:
    """The options of one pass. Languages that one file reveals bind the files after it."""

    source_lang: str | None = None
    target_lang: str | None = None
    columns: tuple[str, ...] | None = None
    sheet: str | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # the notes that may mean a loss
    declared_languages: Languages = None, None  # of the latest file to translate
    split: str = "train"  # which to read of a file that holds "train", "valid" and "test" pairs
    verbatim: bool = False  # for a memory: with all that a catalogue knows of an entry
    chosen_columns: tuple[str, ...] | None = None  # of the latest table, as --columns names them
    is_joined: bool = False  # whether its source has several columns
    edition: int = 2  # of the rules by which pairs are read; a resumed run keeps its own
    ignored_keys: tuple[str, ...] = ()  # patterns
    place: int | str = 0  # the line, or the row or key, of the pair that was yielded last
    to_write: bool = False  # the file is to be translated, and not read for its pairs
    paragraphs: bool | None = None  # whether to join the lines of a text file
    fragments: frozenset[str] = frozenset()  # that the links of other files lead to

    def entry(self, where: object, entry: Entry, is_reversed: bool) -> Entry:
        """Return a file's entry in the direction and the form that were asked for."""
        source, target = checked(entry.source, where), checked(entry.target, where)
        if is_reversed:
            source, target = target, source
        return Entry(source, target, entry.context, entry.counts)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def warn(self, sentence: str) -> None:
        self.note(sentence)
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def left_out(self, where: object, count: int, what: str) -> None:
        if count:
            self.note(f"{where}: left out {what}: {count:,}.")

    def declared(self, where: object, languages: Sequence[str | None]) -> tuple[int, int]:
        """Do what `direction` does, for languages as a file spells them."""
        return self.direction(where, [(Language(c).tag or c) if c else None for c in languages])

    def is_reversed(self, where: object, languages: Languages) -> bool:
        """Take note of a bilingual file's languages. Return whether its target is our source."""
        if self.to_write:
            self.check_declared(where, *languages)
            return False
        return self.declared(where, languages)[0] == 1

    def check_declared(self, where: object, source: str | None, target: str | None) -> None:
        """Refuse a file to translate that is for other languages. Regions may differ."""
        self.declared_languages = source, target
        for side, declared, own in (
            ("source", source, self.source_lang),
            ("target", target, self.target_lang),
        ):
            if declared and own and not Language(declared).closest([own], to_read=side == "source"):
                raise OtherLanguage(
                    f"{where} has {declared} as its {side} language, but the model's is {own}."
                )

    def found(self, source_lang: str | None, target_lang: str | None) -> None:
        self.source_lang = self.source_lang or source_lang
        self.target_lang = self.target_lang or target_lang

    def direction(self, where: object, languages: Sequence[str | None]) -> tuple[int, int]:
        """Return which of two or more sides are source and target. None is an unknown language.

        A side that no flag picks is the first one left: the caller refuses an open choice.
        """
        if not any(languages):
            return 0, 1
        unknown = [i for i, code in enumerate(languages) if not code]
        # The side that a catalogue leaves unnamed is its source, and by custom English.
        if (
            unknown == [0]
            and not self.source_lang
            and not Language(self.target_lang or "en").is_same_language("en")
        ):
            unknown = []
        picked: list[int | None] = []
        for flag, wanted in (("source", self.source_lang), ("target", self.target_lang)):
            matches = [
                i for i in Language(wanted or "").places_in(languages) + unknown if i not in picked
            ]
            if wanted and not matches:
                raise OtherLanguage(
                    f"{where} has {', '.join(filter(None, languages))}, but the {flag} language "
                    f"is {wanted}. Set --source-lang and --target-lang to languages that it has."
                )
            picked.append(matches[0] if wanted else None)
        left = (i for i in range(len(languages)) if i not in picked)
        source, target = (next(left) if i is None else i for i in picked)
        self.found(languages[source], languages[target])
        return source, target
