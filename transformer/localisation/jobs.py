"""Which files a command translates, in which format, and where each translation goes."""

import contextlib
import dataclasses
import glob
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from transformer.config.translation_options import FileOptions
from transformer.console import command
from transformer.errors import InputError
from transformer.localisation.formats import origins
from transformer.localisation.formats.catalogues.keyed_entries import (
    reviewed_entries,
    translation_of,
)
from transformer.localisation.formats.documents.markdown import linked_fragments
from transformer.localisation.formats.registry import (
    BY_SUFFIX,
    TEXT,
    Format,
    format_by_name,
    format_to_translate,
)
from transformer.localisation.formats.units import Document, read_bytes
from transformer.reading.locales import language_of_path
from transformer.reading.packing import File, Held, existing_file, standard_input
from transformer.reading.request import Request, two_columns
from transformer.storage.outputs import STANDARD_INPUT, Input, Output, check_outputs
from transformer.text.languages import Language, Languages, language_named_by
from transformer.text.segments import Entry

LANGUAGE = "{lang}"  # in a path


@dataclass(eq=False)
class Job:
    """One file to translate."""

    file: File
    format: Format
    output: Output | None  # None if the file is not to be written
    existing: File | None = None  # the file that is filled in: the input itself, or the output
    is_resumable: bool = False  # whether another run can go on with what this one leaves
    _content: bytes | None = None  # of that file, when it was last read or written

    def open(self, request: Request) -> Document:
        if self.existing:
            self._content = self.existing.path.read_bytes()
        if not self.format.keyed:
            return self.format.open(self.file, request)
        source, target = self._languages_by_name()
        request.check_declared(self.output.name if self.output else self.file, None, target)
        request.check_declared(self.file, source, None)
        existing = self.format.keyed(self.existing) if self.existing else None
        # As the project spells it.
        declared = existing.language if existing else None
        request.target_lang = target or request.target_lang or declared
        return translation_of(self.format.keyed(self.file), existing, request)

    def languages(self) -> Languages:
        """Return the languages that the file says it is for, in its text or by its name."""
        request, by_name = Request(), self._languages_by_name()
        if self.format.keyed or self.format.name in ("PO", "XLIFF", "HTML"):
            with contextlib.suppress(InputError):  # opening it in earnest will tell
                self.open(request)
        source, target = request.declared_languages
        return source or by_name[0], target or by_name[1]

    def existing_entries(self, target_lang: str | None) -> list[Entry]:
        """Return the translations that the output already has, if it is being updated."""
        if not (self.format.keyed and self.existing):
            return []
        request = Request(None, target_lang, verbatim=True)
        with contextlib.suppress(InputError):  # opening it in earnest will tell
            catalogues = self.format.keyed(self.file), self.format.keyed(self.existing)
            return list(reviewed_entries(*catalogues, request))
        return []

    def save(self, content: bytes, record: origins.Origins | None) -> None:
        """Write what has changed. A keyed file's record is never behind the file."""
        path = self.output.path if self.output else None
        is_file = path is not None and (path.is_file() or not path.exists())
        if (
            path
            and self.is_resumable
            and (path.read_bytes() if path.exists() else None) != self._content
        ):
            raise InputError(f"{path} changed while it was translated, and is left so. Run again.")
        old = origins.read(File(path)) if path and is_file and record is not None else None
        if self.output and content != self._content:
            if path and old is not None and record is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                origins.write(path, old := origins.while_writing(old, record))
            self.output.write_bytes(content)
            self._content = content
        if path and record is not None and old not in (None, record):
            origins.write(path, record)

    def _languages_by_name(self) -> Languages:
        """Return the languages that the names of the input and the output tell.

        A name such as id.json may be no language, so in plain JSON it takes two to count.
        """
        if not (self.format.keyed and self.output and self.output.path):
            return None, None
        source, target = (
            language_of_path(p.absolute()) for p in (self.file.path, self.output.path)
        )
        if not target or (source and Language(source).is_same_variant(target)):
            return None, None
        return (source, target) if source or self.format.name != "JSON" else (None, None)


@dataclass
class Jobs:
    all: list[Job] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    is_folder: bool = False
    fragments: frozenset[str] = frozenset()  # that links in the folder lead to

    def request(self, options: FileOptions, languages: Languages) -> Request:
        return Request(
            *languages,
            two_columns(options.columns),
            options.sheet,
            paragraphs=options.paragraphs,
            ignored_keys=options.ignore_keys,
            fragments=self.fragments,
        )


def plan_jobs(options: FileOptions, source_lang: str | None = None, to_screen: bool = True) -> Jobs:
    """Find the files. Without `to_screen`, one that has no output is translated but not written."""
    source, plan = Path(options.input or "-").expanduser(), Jobs()
    if options.check or options.approve:
        if options.update or options.in_place or options.overwrite or not options.input:
            raise InputError(
                "--check and --approve take --input, and --output for an app's strings. They "
                "translate nothing, so leave --update, --in-place and --overwrite out."
            )
        options = dataclasses.replace(
            options, update=bool(options.output), in_place=not options.output
        )
    if options.in_place and (options.output or options.update):
        raise InputError(
            f"Give --in-place or --{'output' if options.output else 'update'}, not both."
        )
    if options.update and (options.overwrite or options.output in (None, "-")):
        raise InputError(
            "--update adds to the file that --output names. Give that, and no --overwrite."
        )
    if source.is_dir():
        plan.is_folder = True
        plan.all = list(_jobs_in(source, options, source_lang, plan))
        pages = (job.file for job in plan.all if job.format.name in ("Markdown", "MDX", "HTML"))
        plan.fragments = frozenset().union(*map(_fragments_in, pages))
        return plan
    if options.input in (None, "-"):
        piped = standard_input(options.encoding)  # it is held, because it may be read twice
        file: File = Held(piped.path, options.encoding, content=read_bytes(piped))
    else:
        file = existing_file(source, options.encoding)
    job = _job(file, options.output, options)
    if not to_screen and job.output and job.output.path is None:
        job.output = None
    elif (
        job.format.binary
        and job.output
        and not job.output.path
        and sys.stdout
        and sys.stdout.isatty()
    ):
        raise InputError("Name the file to write with --output.")
    plan.all = [job]
    return plan


def check_plan(plan: Jobs, options: FileOptions, lookups: Sequence[str]) -> None:
    """Refuse outputs that cannot be written. `lookups` are the memory and glossary files."""
    source = STANDARD_INPUT if options.input in (None, "-") else options.input or ""
    outputs = [job.output for job in plan.all if job.output]
    inputs: list[Input] = [*lookups]
    inputs += [job.file.path for job in plan.all] if plan.is_folder else [source]
    is_filled = any(job.existing is job.file for job in plan.all)
    check_outputs([] if options.check else outputs, [] if is_filled else inputs)
    if options.ignore_keys and not any(job.format.keyed for job in plan.all):
        raise InputError("--ignore-keys is for an app's strings by key, and the input has none.")


def languages_of_input(options: FileOptions) -> Languages:
    """Return those of the input file, or of the first in a folder that names a target."""
    languages: Languages = None, None
    for job in [] if options.input in (None, "-") else plan_jobs(options, to_screen=False).all:
        languages = job.languages()
        if languages[1]:
            break
    return languages


def _job(file: File, name: str | None, options: FileOptions) -> Job:
    kind = format_to_translate(str(file.path), options.format)
    is_review = options.check or options.approve
    if options.in_place:
        if reason := _not_in_place(file, kind):
            cannot = "it has no translation" if is_review else "--in-place cannot fill it"
            raise InputError(f"{file} {reason}, so {cannot}. Give --output.")
        return Job(file, kind, Output("--input", str(file.path), overwrite=True), file, True)
    output = Output("--output", name, options.overwrite)
    if output.path is None:
        return Job(file, kind, output)
    if not options.format and format_by_name(output.path.name) not in (kind, TEXT):
        raise InputError(
            f"{name} would hold {kind.name}, for formats are not converted. Rename it."
        )
    replacing = dataclasses.replace(output, overwrite=True)
    if is_review and kind.bilingual:
        existing = existing_file(output.path, options.encoding)
        return Job(existing, kind, replacing, existing, True)
    if is_review and not kind.keyed:
        raise _Exists(f"{file} is {kind.name}, whose translation cannot be told entry by entry.")
    fill_it = f"Fill it with {command('--input', name, '--in-place')}"
    if options.update and output.path.is_file():
        if not kind.keyed:
            advice = f"{fill_it}." if kind.bilingual else ""
            raise _Exists(
                f"{name} exists, and --update adds only to an app's strings by key. {advice}"
            )
        existing = existing_file(output.path, options.encoding)
        return Job(file, kind, replacing, existing, True)
    if options.update and (kind.keyed or kind.bilingual):
        return Job(file, kind, replacing, is_resumable=True)
    if kind.bilingual or kind.keyed:
        way = "Add to it with --update" if kind.keyed else fill_it
        output = dataclasses.replace(output, advice=f"{way}, or replace it with --overwrite.")
    return Job(file, kind, output)


class _Exists(InputError):
    """The output is there already, and cannot be updated."""


def _not_in_place(file: File, kind: Format) -> str | None:
    if not kind.bilingual:
        return "holds only one language"
    if file.compressor or not file.path.is_file():
        return "is not a plain file"
    return "is a template for every language" if file.suffix == ".pot" else None


def _jobs_in(
    folder: Path, options: FileOptions, source_lang: str | None, plan: Jobs
) -> Iterator[Job]:
    output = Path(options.output or folder).expanduser()
    if not options.in_place:
        if options.output in (None, "-") or output.is_file():
            raise InputError(f"{folder} is a folder: give --in-place, or a folder as --output.")
        if output.resolve() == folder.resolve():
            raise InputError(f"--output {output} is the input. Choose another folder.")
    paths = [path for path in folder.rglob("*") if path.is_file()]
    if output.resolve().parent.is_relative_to(folder.resolve()):
        paths = list(_without_translations(paths, output.resolve(), plan))
    names = {path.relative_to(folder) for path in paths}
    for name in sorted(names):
        file = existing_file(folder / name, options.encoding)
        if file.suffix == ".mo" or any(part.startswith((".", "~$")) for part in name.parts):
            continue
        try:
            kind = format_to_translate(str(file), options.format)
        except InputError as error:
            (plan.passed_over if options.in_place or options.update else plan.failed).append(
                str(error)
            )
            continue
        is_text = options.format or file.suffix in BY_SUFFIX or file.suffix[1:] == source_lang
        reason = _not_in_place(file, kind) if options.in_place else None
        if reason or not is_text:
            plan.passed_over.append(f"{file} {reason or 'is not named like a file of text'}.")
            continue
        name = name.with_suffix("") if file.compressor else name
        if file.suffix == ".pot" and name.with_suffix(".po") not in names:
            name = name.with_suffix(".po")
        try:
            yield _job(file, str(output / name), options)
        except _Exists as error:
            plan.passed_over.append(str(error).strip())


def _without_translations(paths: list[Path], output: Path, plan: Jobs) -> Iterator[Path]:
    """Yield the paths outside the output, and outside other languages' folders beside it."""
    others = [one for one in output.parent.glob("*") if one.is_dir() and one != output]
    others = (
        [one for one in others if language_of_path(one / "_")]
        if language_of_path(output / "_")
        else []
    )
    plan.passed_over += [f"{one} is named for a language, and so is no source." for one in others]
    for path in paths:
        if not any(map(path.resolve().is_relative_to, [output, *others])):
            yield path


def languages_with_files(options: FileOptions, source_lang: str | None) -> list[str]:
    """Return the languages for which --output exists, but for the source's: by custom English."""
    source = Path(options.input or "-").expanduser()
    source_lang = source_lang or language_of_path(source.absolute()) or "en"
    first, *others = Path(options.output or "").expanduser().as_posix().split(LANGUAGE)
    named = re.compile(re.escape(first) + "([^/]+)" + r"\1".join(map(re.escape, others)))
    found = []
    for name in sorted(glob.glob("*".join(map(glob.escape, [first, *others])))):  # noqa: PTH207
        match = named.fullmatch(Path(name).as_posix())
        if not (match and re.match(r"[a-z]{2,3}([-_@]|$)|b\+", match[1])):
            continue
        is_source = Path(name).resolve() == source.resolve() or match[1] == source_lang
        found += [match[1]] if language_named_by(match[1]) and not is_source else []
    return found


def _fragments_in(file: File) -> set[str]:
    with contextlib.suppress(InputError):  # opening it in earnest will tell
        return linked_fragments(read_bytes(file).decode(file.encoding or "utf-8", "replace"))
    return set()
