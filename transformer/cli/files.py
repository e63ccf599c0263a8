"""`transformer translate`, for structured files and folders."""

from transformer.config.options import FileOptions, TranslateOptions
from transformer.console import Say, say
from transformer.translation.files import Account, SomeFailed
from transformer.translation.translator import Translator

MOST_SHOWN = 10


def translate_files(translator: Translator, options: TranslateOptions, tell: Say) -> int:
    settings = {name: getattr(options, name) for name in FileOptions.declared()}
    try:
        account = translator.translate_file(**settings)
    except SomeFailed as error:
        account = error.account
    _report(account, tell)
    for failure in account.failed:
        say(f"Error: {failure}")
    return 2 if account.failed else 0


def _report(account: Account, say: Say) -> None:
    for note in account.passed_over:
        say(f"Passed over: {note}")
    copied = f", {account.copied:,} copied for having no words" if account.copied else ""
    say(
        f"{account.memory:,} from the memory, {account.model:,} from the model{copied}, "
        f"{account.kept:,} kept as they were, {account.withheld:,} withheld."
    )
    flagged = sum(bool(result.warnings) for _, result in account.doubts)
    if shown := account.worst_first()[: min(max(flagged, 3), MOST_SHOWN)]:
        say(
            f"Look at these first{f' ({flagged:,} have warnings)' if flagged > len(shown) else ''}:"
        )
    for place, result in shown:
        why = "; ".join(result.warnings) or "among the lowest scores"
        score = "" if result.score is None else f" (score {result.score:.2f})"
        say(f"  {place}: {result.source!r:.60}: {why}{score}")
