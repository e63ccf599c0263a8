"""Translating files and folders into the same format, and the summary of it."""

import dataclasses
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from transformer import console
from transformer.config.translation_options import FileOptions
from transformer.errors import InputError
from transformer.localisation.formats.units import (
    FAILS_A_CHECK,
    NAMED,
    Document,
    Edit,
    Status,
    Translation,
    Translations,
    Unit,
    spliced,
)
from transformer.localisation.jobs import Job, Jobs
from transformer.reading.request import OtherLanguage
from transformer.text.languages import Languages
from transformer.text.results import (
    FAILURES,
    UNFIT,
    Notice,
    Origin,
    Problem,
    Result,
    origin_of_whole,
)
from transformer.text.segments import Segment

GROUP = 200  # units that are translated together. Ctrl-C loses at most these.
SECONDS_BETWEEN_SAVES = 30.0
_LIKE_A_SETTING = re.compile(r"[a-z][a-z\d]*((-|\.|(?=[A-Z]))[A-Za-z][a-z\d]+)+")  # sans-serif
_SETTING = Notice("it may be a name that a program reads; if so, give its key to --ignore-keys")
Translate = Callable[[Sequence[Segment]], list[Result]]


class Finding(NamedTuple):
    """An entry that a person should look at."""

    file: str
    line: int
    state: Status
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


@dataclass
class Summary:
    """What became of the entries."""

    memory: int = 0
    model: int = 0
    copied: int = 0
    kept: int = 0
    withheld: int = 0  # by --min-score, or for want of a usable translation
    untranslated: list[tuple[str, Result]] = field(default_factory=list)  # the latter, by place
    entries: list[tuple[str, Result]] = field(default_factory=list)  # all that were translated
    findings: list[Finding] = field(default_factory=list)  # among the entries that were there
    states: Counter[Status] = field(default_factory=Counter)  # of those, after a check or approval
    notes: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def worst_first(self) -> list[tuple[str, Result]]:
        """Return the entries that the model had a part in or that have warnings."""
        doubts = [(at, r) for at, r in self.entries if r.warnings or r.score is not None]
        return sorted(doubts, key=lambda doubt: (not doubt[1].warnings, doubt[1].score or 0))


class SomeFailed(InputError):
    """A folder has been translated but for these files."""

    def __init__(self, summary: Summary) -> None:
        super().__init__("Not every file was translated.\n" + "\n".join(summary.failed))
        self.summary = summary


def translate_files(
    plan: Jobs, options: FileOptions, direction_for: Callable[[Job], tuple[Languages, Translate]]
) -> Summary:
    """Translate each file. `direction_for` gives its languages, and what translates its texts."""
    summary = Summary(passed_over=plan.passed_over, failed=plan.failed)
    if not plan.all and not plan.failed and not options.update:
        raise InputError(
            " ".join([f"{options.input} has no file to translate.", *plan.passed_over[:5]])
        )
    for job in plan.all:
        try:
            languages, translate = direction_for(job)
            document = job.open(request := plan.request(options, languages))
            summary.notes += request.warnings
            if options.check:
                _check(job, document, summary)
            elif options.approve:
                _approve(job, document, summary)
            else:
                _translate_one(job, document, translate, summary, options.quiet)
                if job.existing and any(unit.state in NAMED for unit in document.units):
                    # It is opened anew, for new entries have moved the lines.
                    summary.findings += _findings(job, job.open(request), NAMED)
        except (InputError, OSError) as error:
            if not plan.is_folder:
                raise
            is_for_others = isinstance(error, OtherLanguage)
            (summary.passed_over if is_for_others else summary.failed).append(str(error))
    if summary.failed:
        raise SomeFailed(summary)
    return summary


def needs_a_model(plan: Jobs, options: FileOptions, languages: Languages) -> bool:
    """Return whether anything is to be translated, as far as can be told without the model."""
    if options.check or options.approve:
        return False
    try:
        requests = ((job, plan.request(options, languages)) for job in plan.all)
        return any(not job.existing or job.open(request).gaps() for job, request in requests)
    except InputError:  # the model's languages may settle it
        return True


def _check(job: Job, document: Document, summary: Summary) -> None:
    summary.states.update(unit.state for unit in document.units)
    if not job.existing:
        name = str(job.output and job.output.name)
        summary.findings.append(Finding(name, 1, Status.EMPTY, "the file does not exist"))
    else:
        summary.findings += _findings(job, document, FAILS_A_CHECK)


def _approve(job: Job, document: Document, summary: Summary) -> None:
    if not job.existing:
        raise InputError(f"There is no {job.output and job.output.name} to approve.")
    edits = [edit for unit in document.units for edit in unit.approve()]
    job.save(document.encode(spliced(document.text, edits)), document.approved_origins())
    summary.states.update(unit.state for unit in document.units)
    summary.findings += _findings(job, document, {Status.UNFIT})


def _findings(job: Job, document: Document, states: Set[Status]) -> Iterator[Finding]:
    for unit in sorted((u for u in document.units if u.state in states), key=document.line):
        name = " ".join(unit.place.split()) if isinstance(unit.place, str) else ""
        if unit.sources and not name:
            name = repr(unit.sources[0].shown(unit.sources[0].text)[:60])
        message = ": ".join(filter(None, [name, unit.fault or unit.state.value]))
        yield Finding(str(job.existing or job.file), document.line(unit), unit.state, message)


def _translate_one(
    job: Job, document: Document, translate: Translate, summary: Summary, quiet: bool
) -> None:
    """Translate one file. If another run can go on, it is saved as the work goes, and on Ctrl-C."""
    results: dict[Segment, Result] = {}

    def save(summary: Summary) -> None:
        job.save(filled(document, results, summary, job.file), document.origins)

    # Texts of like length make the fastest batches.
    units = sorted(document.gaps(), key=lambda unit: len(unit.sources[0].text))
    groups = [units[i : i + GROUP] for i in range(0, len(units), GROUP)]
    saved_at = time.monotonic()
    try:
        for group in console.with_bar(groups, 0 if quiet else len(units), "entries"):
            if job.is_resumable and time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                save(Summary())
                saved_at = time.monotonic()
            new = [segment for segment in segments_of(group) if segment not in results]
            results.update(zip(new, translate(new), strict=True))
    except KeyboardInterrupt:
        if job.is_resumable and job.output and results:
            save(Summary())
            console.say(f"What is done is saved in {job.output.name}. Run again to go on.")
        raise
    save(summary)


def segments_of(units: Sequence[Unit]) -> list[Segment]:
    """Return what the units need translated. A string that comes again is there once."""
    return list(dict.fromkeys(segment for unit in units for segment in unit.sources))


def filled(
    document: Document, results: Mapping[Segment, Result], summary: Summary, name: object
) -> bytes:
    """Return the file with the results in it, and add what became of each unit to the summary."""
    units = [unit for unit in document.gaps() if all(s in results for s in unit.sources)]
    accepted: dict[Unit, Translations] = {}
    edits: list[Edit] = []
    for unit, place in zip(units, document.places(units), strict=True):
        found = [results[segment] for segment in unit.sources]
        translations = list(map(_usable, found))
        unit_edits = unit.write(translations) if any(translations) else None
        if unit_edits is not None:
            accepted[unit] = translations
            edits += unit_edits
        elif all(translations):
            found = [dataclasses.replace(r, warnings=(*r.warnings, UNFIT)) for r in found]
        if document.origins is not None and _LIKE_A_SETTING.fullmatch(unit.sources[0].text):
            found = [dataclasses.replace(r, warnings=(*r.warnings, _SETTING)) for r in found]
        shown = [
            dataclasses.replace(r, source=s.shown(r.source), translation=s.shown(r.translation))
            for s, r in zip(unit.sources, found, strict=True)
        ]
        _count(summary, f"{name}, {place}", shown, is_whole=unit in accepted and all(translations))
    states = [unit.state for unit in document.units if not unit.sources]
    summary.copied += states.count(Status.CONSTANT)
    summary.kept += sum(
        state not in (Status.CONSTANT, Status.LOCKED, Status.GONE) for state in states
    )
    return document.written(accepted, edits)


def _count(summary: Summary, place: str, results: list[Result], is_whole: bool) -> None:
    summary.entries += [(place, result) for result in results]
    if not is_whole:
        summary.withheld += 1
        unasked = [r for r in results if Problem.WITHHELD not in r.problems]
        failures = [r for r in unasked if r.problems & FAILURES or not r.translation.strip()]
        summary.untranslated += [(place, result) for result in failures[:1]]
        return
    origin = origin_of_whole({result.origin for result in results})
    summary.model += origin is Origin.MODEL
    summary.memory += origin is Origin.MEMORY
    summary.copied += origin is Origin.COPY


def _usable(result: Result) -> Translation | None:
    if not result.translation.strip() or result.problems & FAILURES:
        return None
    return Translation(result.translation, result.origin is Origin.MEMORY, result.warnings)
