"""`transformer translate`, for structured files and folders."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any

from transformer.config.translation_options import FileOptions, TranslateOptions
from transformer.console import count, say
from transformer.errors import InputError
from transformer.localisation import files, jobs
from transformer.localisation.files import SomeFailed, Summary
from transformer.localisation.formats.units import FAILS_A_CHECK, FOR_A_PERSON, Status
from transformer.localisation.jobs import LANGUAGE
from transformer.pipeline.translation.translator import Translator
from transformer.text.results import as_json

MOST_SHOWN = 10
Open = Callable[[TranslateOptions], Translator]


def translate_files(options: TranslateOptions, given: Mapping[str, Any], open_model: Open) -> int:
    """Go through each language that --output stands for. Returns the worst status."""
    if options.check and options.approve:
        raise InputError("Give --check or --approve, not both.")
    if LANGUAGE not in (options.output or ""):
        if "," in (options.target_lang or ""):
            raise InputError(f"For several languages, put {LANGUAGE} into --output.")
        return _one_language(options, given, open_model)
    languages = [code.strip() for code in (options.target_lang or "").split(",") if code.strip()]
    languages = languages or jobs.languages_with_files(options, options.source_lang)
    if not languages:
        raise InputError(f"No file matches {options.output}. Name languages with --target-lang.")
    statuses = []
    for code in languages:
        paths: dict[str, Any] = {"output": (options.output or "").replace(LANGUAGE, code)}
        for name in "memory", "glossary":
            named = [path.replace(LANGUAGE, code) for path in getattr(options, name) or ()]
            paths[name] = named or None
        if not options.quiet:
            say(f"{code}: {paths['output']}")
        try:
            own = dataclasses.replace(options, target_lang=code, **paths)
            statuses.append(_one_language(own, given, open_model))
        except InputError as error:
            say(f"Error: {code} is left out. {error}")
            statuses.append(2)
    return max(statuses)


def _one_language(options: TranslateOptions, given: Mapping[str, Any], open_model: Open) -> int:
    settings = {name: getattr(options, name) for name in given.keys() & FileOptions.declared()}
    languages = options.source_lang, options.target_lang
    is_filling = options.update or options.in_place or options.check or options.approve
    try:
        plan = (
            jobs.plan_jobs(options, options.source_lang) if is_filling and options.input else None
        )
        if plan and plan.all and not files.needs_a_model(plan, options, languages):
            jobs.check_plan(plan, options, options.lookups)
            summary = files.translate_files(plan, options, lambda _: (languages, lambda _: []))
        elif options.check or options.approve:
            raise InputError(
                "Name a file of translations, or a folder that has some, with --input."
            )
        else:
            summary = open_model(options).translate_files(settings, to_screen=not options.json)
    except SomeFailed as error:
        summary = error.summary
    for place, result in summary.entries if options.json else ():
        print(as_json(result, place=place))
    for note in summary.passed_over:
        say(f"Passed over: {note}")
    for note in summary.notes:
        say(f"Warning: {note}")
    if options.check or options.approve:
        _report_review(summary, options)
    else:
        _report(summary, options.quiet)
    for failure in summary.failed:
        say(f"Error: {failure}")
    if options.check and not summary.failed:
        return int(bool(summary.findings))
    needs_a_person = any(finding.state in FOR_A_PERSON for finding in summary.findings)
    return 2 if summary.failed or summary.untranslated or needs_a_person else 0


def _report_review(summary: Summary, options: TranslateOptions) -> None:
    for finding in summary.findings:
        as_record = {**finding._asdict(), "state": finding.state.name.lower()}
        print(json.dumps(as_record) if options.json else finding)
    if options.approve:
        states = Status.OURS, Status.OURS_OUTDATED, Status.OUTDATED
        message = (
            f"Approved {count(sum(summary.states[state] for state in states), 'translation')}."
        )
    else:
        passing = summary.states.keys() - FAILS_A_CHECK - {Status.CONSTANT, Status.LOCKED}
        counts = (f"; {summary.states[one]:,} {one.value}" for one in Status if one in passing)
        message = f"{count(len(summary.findings), 'finding')}{''.join(counts)}."
    if not options.quiet:
        say(message)


def _report(summary: Summary, quiet: bool) -> None:
    """Say what became of the entries. `quiet` leaves only what was left out or has a warning."""
    if summary.withheld or not quiet:
        copied = f", {summary.copied:,} copied for being no language" if summary.copied else ""
        say(
            f"{summary.memory:,} from the memory, {summary.model:,} from the model{copied}, "
            f"{summary.kept:,} kept as they were, {summary.withheld:,} withheld."
        )
    if summary.findings:
        say("Kept, for a person to mend or to accept with --approve:")
    for finding in sorted(summary.findings, key=lambda one: one.state not in FOR_A_PERSON):
        say(f"  {finding}")
    if summary.untranslated:
        say(f"Left untranslated: {count(len(summary.untranslated), 'text')}.")
    for place, result in summary.untranslated:
        say(f"  {place}: {_quoted(result.source)}: {'; '.join(result.warnings) or 'no output'}")
    named = {place for place, _ in summary.untranslated}
    doubts = [(place, result) for place, result in summary.worst_first() if place not in named]
    flagged = sum(bool(result.warnings) for _, result in doubts)
    wanted = flagged if quiet else max(flagged, 3)
    if shown := doubts[: min(wanted, MOST_SHOWN)]:
        more = f" ({flagged:,} have warnings; --json lists all)" if flagged > len(shown) else ""
        say(f"Look at these first{more}:")
    for place, result in shown:
        why = "; ".join(result.warnings) or "among the lowest scores"
        score = "" if result.score is None else f" (score {result.score:.2f})"
        say(f"  {place}: {_quoted(result.source)}: {why}{score}")


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
