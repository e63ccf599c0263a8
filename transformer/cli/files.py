"""`transformer translate`, for structured files and folders."""

from collections.abc import Mapping
from typing import Any

from transformer.config.translation_options import FileOptions
from transformer.console import count, say
from transformer.localisation.files import SomeFailed, Summary
from transformer.pipeline.translation.translator import Translator
from transformer.text.results import as_json

MOST_SHOWN = 10


def translate_files(translator: Translator, given: Mapping[str, Any]) -> int:
    settings = {name: value for name, value in given.items() if name in FileOptions.declared()}
    try:
        summary = translator.translate_files(settings, to_screen=not given.get("json"))
    except SomeFailed as error:
        summary = error.summary
    for place, result in summary.entries if given.get("json") else ():
        print(as_json(result, place=place))
    _report(summary, given.get("quiet", False))
    for failure in summary.failed:
        say(f"Error: {failure}")
    return 2 if summary.failed or summary.untranslated else 0


def _report(summary: Summary, quiet: bool) -> None:
    """Say what became of the entries. `quiet` leaves only what was left out or has a warning."""
    for note in summary.passed_over:
        say(f"Passed over: {note}")
    for note in summary.notes:
        say(f"Warning: {note}")
    if summary.withheld or not quiet:
        copied = f", {summary.copied:,} copied for having no words" if summary.copied else ""
        say(
            f"{summary.memory:,} from the memory, {summary.model:,} from the model{copied}, "
            f"{summary.kept:,} kept as they were, {summary.withheld:,} withheld."
        )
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
