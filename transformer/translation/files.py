"""Translating files and folders into the same format, and the account of it."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from transformer.config.options import FileOptions
from transformer.errors import InputError
from transformer.formats.document import Document, Edit, Translation, read_bytes
from transformer.formats.packing import File, Held, existing_file, standard_input
from transformer.formats.reader import two_columns
from transformer.formats.request import OtherLanguage, Request
from transformer.formats.translatable import BY_SUFFIX, FORMATS, STRUCTURED, format_of, suffix_of
from transformer.storage.outputs import STANDARD_INPUT, Output, check_outputs
from transformer.text.languages import Languages
from transformer.text.segments import Segment
from transformer.translation.choosing import COPIED
from transformer.translation.results import WITHHELD, Result
from transformer.translation.texts import TOO_LONG

Translate = Callable[[Sequence[Segment]], list[Result]]
DirectionFor = Callable[[File | None], tuple[Languages, Translate]]  # None asks for the usual one
UNFIT = "its translation does not fit the file's structure, and was left out"


@dataclass
class Account:
    """What became of the entries. `doubts` are those that the model had a part in, by place."""

    memory: int = 0
    model: int = 0
    copied: int = 0
    kept: int = 0
    withheld: int = 0
    doubts: list[tuple[str, Result]] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def worst_first(self) -> list[tuple[str, Result]]:
        return sorted(self.doubts, key=lambda doubt: (not doubt[1].warnings, doubt[1].score or 0))


class SomeFailed(InputError):
    """A folder has been translated but for these files."""

    def __init__(self, account: Account) -> None:
        super().__init__("Not every file was translated.\n" + "\n".join(account.failed))
        self.account = account


def translate_files(
    options: FileOptions, direction_for: DirectionFor, lookups: Sequence[str]
) -> Account:
    """Translate a file or a folder. `lookups` are the memory and glossary files, to be spared."""
    columns = two_columns(options.columns)
    account, source = Account(), Path(options.input or "-").expanduser()
    if options.in_place and options.output:
        raise InputError("Give --in-place or --output, not both.")
    is_piped = options.input in (None, "-")
    if source.is_dir():
        named = list(_folder(source, options, direction_for(None)[0][0], account))
    elif is_piped:
        piped = standard_input(options.encoding)  # it is held, because it may be read twice
        named = [(Held(piped.path, options.encoding, content=read_bytes(piped)), options.output)]
    else:
        named = [(existing_file(source, options.encoding), options.output)]

    jobs = [(file, _output_for(file, name, options)) for file, name in named]
    outputs = [output for _, output in jobs if output]
    check_outputs(outputs, [STANDARD_INPUT if is_piped else source, *lookups])
    for file, output in jobs:
        try:
            languages, translate = direction_for(file)
            request = Request(*languages, columns, options.sheet)
            _translate_one(file, output, options, request, translate, account)
        except (InputError, OSError) as error:
            if not source.is_dir():
                raise
            is_for_others = isinstance(error, OtherLanguage)
            (account.passed_over if is_for_others else account.failed).append(str(error))
    if account.failed:
        raise SomeFailed(account)
    return account


def declared_languages(file: File, options: FileOptions) -> Languages:
    """Return the languages that a catalogue or a page says it is for."""
    request = Request()
    with contextlib.suppress(InputError):  # opening it in earnest will tell
        kind = format_of(str(file.path), options.format)
        if kind in ("po", "xliff", "html"):
            FORMATS[kind].open(file, request)
    return request.declared_languages


def languages_of_input(options: FileOptions) -> Languages:
    """Return those of the input file, or of the first in a folder that names a target."""
    source = Path(options.input or "-").expanduser()
    languages: Languages = None, None
    for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if path.is_file():
            languages = declared_languages(existing_file(path, options.encoding), options)
            if languages[1]:
                break
    return languages


def segments_of(document: Document) -> list[Segment]:
    """A string that comes again is translated once."""
    return list(dict.fromkeys(segment for gap in document.gaps for segment in gap.segments))


def filled(document: Document, given: Sequence[Result], account: Account, name: object) -> bytes:
    """The file, with the results for its `segments_of`."""
    found = dict(zip(segments_of(document), given, strict=True))
    edits: list[Edit] = []
    for gap, place in zip(document.gaps, document.places(), strict=True):
        results = [found[segment] for segment in gap.segments]
        translations = list(map(_usable, results))
        edits += (own := gap.fill(translations))
        unfit = not own and all(translations) and any(r.translation != r.source for r in results)
        origins = {result.origin for result in results}
        if unfit or not all(translations):
            account.withheld += 1
        else:
            account.model += "model" in origins
            account.memory += "memory" in origins and "model" not in origins
            account.copied += origins == {"copy"}
        for segment, result in zip(gap.segments, results, strict=True):
            if result.warnings or result.score is not None:
                texts = map(segment.shown, (result.source, result.translation))
                notes = (*result.warnings, *[UNFIT] * unfit)
                shown = Result(
                    next(texts), next(texts), result.score, result.log_prob, result.origin, notes
                )
                account.doubts.append((f"{name}, {place}", shown))
    account.kept += document.kept
    return document.edited(edits)


def _usable(result: Result) -> Translation | None:
    if not result.translation.strip() or {WITHHELD, TOO_LONG, COPIED} & set(result.warnings):
        return None
    return Translation(result.translation, result.origin == "memory")


def _output_for(file: File, name: str | None, options: FileOptions) -> Output | None:
    """Return where the file's translation goes; None if it is filled in place."""
    kind = format_of(str(file.path), options.format)
    if options.in_place:
        if reason := _not_in_place(file, kind):
            raise InputError(f"{file} {reason}, so --in-place cannot fill it. Give --output.")
        return None
    output = Output("--output", name, options.overwrite)
    if output.path is None:
        if kind == "xlsx" and sys.stdout and sys.stdout.isatty():
            raise InputError("Name the file to write with --output.")
        return output
    suffix = suffix_of(output.path.name)
    if not options.format and suffix in STRUCTURED and BY_SUFFIX.get(suffix) != kind:
        raise InputError(f"{name} would hold {kind}, for formats are not converted. Rename it.")
    if FORMATS[kind].bilingual:
        advice = f"Fill it with --input {name} --in-place, or replace it with --overwrite."
        return dataclasses.replace(output, advice=advice)
    return output


def _translate_one(
    file: File,
    output: Output | None,
    options: FileOptions,
    request: Request,
    translate: Translate,
    account: Account,
) -> None:
    before = None if output else file.path.read_bytes()
    document = FORMATS[format_of(str(file.path), options.format)].open(file, request)
    content = filled(document, translate(segments_of(document)), account, file)
    if output:
        output.write_bytes(content)
    elif file.path.read_bytes() != before:
        raise InputError(f"{file} changed while it was translated, and is left so. Run again.")
    elif content != before:
        Output("--input", str(file.path), overwrite=True).write_bytes(content)


def _not_in_place(file: File, kind: str) -> str | None:
    if not FORMATS[kind].bilingual:
        return "holds only one language"
    if file.compressor or not file.path.is_file():
        return "is not a plain file"
    return "is a template for every language" if suffix_of(file.name) == ".pot" else None


def _folder(
    folder: Path, options: FileOptions, source_lang: str | None, account: Account
) -> Iterator[tuple[File, str | None]]:
    """Each file to translate, with the name of its output."""
    output = Path(options.output or folder).expanduser()
    if not options.in_place:
        if options.output in (None, "-") or output.is_file():
            raise InputError(f"{folder} is a folder: give --in-place, or a folder as --output.")
        if output.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"--output {output} is in the input. Choose a folder outside it.")
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = [
        name
        for name in names
        if not any(part[:1] == "." or part[:2] == "~$" for part in name.parts)
    ]
    count = 0
    for name in names:
        file, suffix = existing_file(folder / name, options.encoding), suffix_of(name.name)
        if suffix == ".mo":
            continue
        try:
            kind = format_of(str(file), options.format)
        except InputError as error:
            (account.passed_over if options.in_place else account.failed).append(str(error))
            continue
        is_text = options.format or suffix in BY_SUFFIX or suffix[1:] == source_lang
        reason = _not_in_place(file, kind) if options.in_place else None
        if reason or not is_text:
            account.passed_over.append(f"{file} {reason or 'is not named like a file of text'}.")
            continue
        name = name.with_suffix("") if file.compressor else name
        if suffix == ".pot" and name.with_suffix(".po") not in names:
            name = name.with_suffix(".po")
        count += 1
        yield file, None if options.in_place else str(output / name)
    if not count and not account.failed:
        raise InputError(
            " ".join([f"{folder} has no file to translate.", *account.passed_over[:5]])
        )
