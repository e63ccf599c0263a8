"""Which of several files make one corpus: never those of two different languages."""

from collections.abc import Sequence

from transformer.errors import InputError
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.text.languages import Language, Languages


def of_one_direction(
    corpora: Sequence[list[File]], named: Sequence[Languages], request: Request, by_region: bool
) -> list[list[File]]:
    """Pass over the files of other languages than those asked for, and refuse an open choice.

    Scripts always count as languages. Regions do in a folder, where `pt` and `pt_BR` are two jobs.
    """
    kept = list(range(len(corpora)))
    for asked in filter(None, (request.target_lang, request.source_lang)):
        for depth in (1, 2, 3) if by_region else (1, 2):
            forms = {
                i: [Language(code).written_form[:depth] for code in named[i] if code] for i in kept
            }
            having = {i for i in kept if Language(asked).written_form[:depth] in forms[i]}
            # A catalogue names one side. Unless some name this language, it may be their other.
            unsure = 0 if any(len(forms[i]) == 1 for i in having) else 1
            kept = [i for i in kept if i in having or not having or len(forms[i]) <= unsure]
    for i in sorted(set(range(len(corpora))) - set(kept)):
        languages = " and ".join(filter(None, named[i]))
        request.note(f"{corpora[i][0]} is passed over: it is in {languages}.")

    depth = 3 if by_region else 2
    sources = {Language(code).base for i in kept if (code := named[i][0])}
    seen = {
        Language(code).written_form[: 1 if Language(code).base in sources else depth]: code
        for i in kept
        for code in named[i]
        if code
    }
    targets = {
        Language(code).written_form[:depth]
        for i in kept
        if not named[i][0] and (code := named[i][1])
    }
    if len(seen) > 2 or len(targets) > 1:
        raise InputError(
            f"These files are in several languages ({', '.join(seen.values())}), which one model "
            "must not mix. Choose with --target-lang, and --source-lang if need be."
        )
    return [corpora[i] for i in kept]
