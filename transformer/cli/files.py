"""`transformer translate`, for structured files and folders."""

from collections.abc import Mapping
from typing import Any

from transformer.config.options import FileOptions
from transformer.console import say
from transformer.translation.files import Account, SomeFailed
from transformer.translation.translator import Translator

MOST_SHOWN = 10


def translate_files(translator: Translator, given: Mapping[str, Any]) -> int:
    settings = {name: given.get(name) for name in FileOptions.declared()}
    try:
        account = translator.translate_file(**settings)
    except SomeFailed as error:
        account = error.account
    _report(account, given.get("quiet", False))
    for failure in account.failed:
        say(f"Error: {failure}")
    return 2 if account.failed else 0


def _report(account: Account, quiet: bool) -> None:
    """Say what became of the entries. `quiet` leaves only what was left out or has a warning."""
    for note in account.passed_over:
        say(f"Passed over: {note}")
    if account.withheld or not quiet:
        copied = f", {account.copied:,} copied for having no words" if account.copied else ""
        say(
            f"{account.memory:,} from the memory, {account.model:,} from the model{copied}, "
            f"{account.kept:,} kept as they were, {account.withheld:,} withheld."
        )
    flagged = sum(bool(result.warnings) for _, result in account.doubts)
    wanted = flagged if quiet else max(flagged, 3)
    if shown := account.worst_first()[: min(wanted, MOST_SHOWN)]:
        more = f" ({flagged:,} have warnings)" if flagged > len(shown) else ""
        say(f"Look at these first{more}:")
    for place, result in shown:
        why = "; ".join(result.warnings) or "among the lowest scores"
        score = "" if result.score is None else f" (score {result.score:.2f})"
        say(f"  {place}: {result.source!r:.60}: {why}{score}")
