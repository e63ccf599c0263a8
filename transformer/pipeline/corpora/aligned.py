"""Two text files in which line N of one translates line N of the other."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from transformer.errors import InputError
from transformer.pipeline.corpora.wmt import sgml_lines
from transformer.reading.locales import language_of_text
from transformer.reading.packing import File, plain_name
from transformer.reading.request import Pair, Request
from transformer.reading.text import lines
from transformer.text.languages import Language, Languages


def note_languages(source: File, target: File, request: Request) -> None:
    check_names(source, target, (language_of_text(source), language_of_text(target)), request)


def check_names(source: File, target: File, named: Languages, request: Request) -> None:
    """Take the languages that the files' names say, unless that contradicts those asked for."""
    if all(named) and named[0] != named[1]:
        wanted = request.source_lang, request.target_lang
        request.found(*named)
        if _are_swapped(named, wanted):
            raise InputError(
                f"By their names {source} is in {named[0]} and {target} in {named[1]}, which "
                "contradicts the languages that were given. To use the files as they stand, give "
                f"--source-lang {named[0]} --target-lang {named[1]}. To use them the other way "
                "round, swap --source and --target."
            )
        for file, name, language in zip((source, target), named, wanted, strict=True):
            if name and language and not Language(name).is_same_language(language):
                request.warn(f"{file} is read as {language}, though its name says {name}.")


def _are_swapped(named: Languages, wanted: Languages) -> bool:
    """Return whether a side is asked to be in the language that the other file's name has."""
    for side, language in enumerate(wanted):
        own, other = named[side] or "", named[1 - side] or ""
        if (
            language
            and Language(language).is_same_language(other)
            and not Language(language).is_same_language(own)
        ):
            return True
    return False


def read_aligned(source: File, target: File, request: Request) -> Iterator[Pair]:
    note_languages(source, target, request)
    both = zip_longest(sentences(source), sentences(target))
    for count, (left, right) in enumerate(both):
        if left is None or right is None:
            rest = chain([(left, right)], both)
            _check_surplus(source, target, count, rest)
        elif left.strip() or right.strip():
            request.place = count + 1
            yield left, right


def sentences(file: File) -> Iterator[str]:
    is_sgml = plain_name(file.name).suffix.lower() in (".sgm", ".sgml")
    return sgml_lines(file) if is_sgml else lines(file)


def _check_surplus(
    source: File, target: File, shared: int, rest: Iterator[tuple[str | None, str | None]]
) -> None:
    """Refuse two files of different lengths.

    Blank lines at the end of the longer file are harmless. Text there means that pairs slip.
    """
    counts, has_text = [shared, shared], False
    for left, right in rest:
        counts[left is None] += 1
        has_text = has_text or bool((left or right or "").strip())
    if has_text:
        raise InputError(
            f"{source} has {counts[0]} lines, but {target} has {counts[1]}. --source and "
            "--target need the same number, each line translating the same line of the other."
        )
