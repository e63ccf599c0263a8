"""Text in the target language that has no translation: reading it, and cleaning it."""

import contextlib
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from transformer.config.options import TrainOptions
from transformer.console import Say, count
from transformer.errors import InputError
from transformer.localisation.formats.registry import TEXT, format_by_name
from transformer.pipeline.corpora.reader import read_side
from transformer.pipeline.corpora.sources import are_paths
from transformer.pipeline.data import cleaning, identifying, noise
from transformer.pipeline.data.cleaning import Spool
from transformer.reading.request import Pair
from transformer.text.normalizing import normalize
from transformer.text.scripts import main_script

MOST_LINES = 500_000  # that are kept, which bounds the memory
MOST_PER_PAIR = 20  # lines for each real pair; more would drown those
IN_HELD_OUT = "that are targets of the validation or test data"


def fingerprint(options: TrainOptions) -> str:
    digest = hashlib.sha256()
    for _, line in _lines(options):
        digest.update(f"{line}\n".encode())
    return digest.hexdigest()


def read_monolingual(
    options: TrainOptions, targets: Sequence[str], held_out: np.ndarray, pairs: int, say: Say
) -> list[str]:
    """Return as many clean lines as may be of use, in an order that is as good as random.

    `targets` are a sample of the real ones, and `held_out` the hashes of those that are scored.
    """
    with contextlib.ExitStack() as stack:
        spool = Spool(_lines(options), options.max_length or 1, stack)
        _check_language([line for _, line in spool.spread(noise.SAMPLE)], targets)
        spool.drop(cleaning.TOO_LONG, spool.too_long[:, 1])
        _, first_places = np.unique(spool.hashes[:, 1], return_index=True)
        is_repeated = np.ones(len(spool.kept), bool)
        is_repeated[first_places] = False
        spool.drop("repeated", is_repeated)
        spool.drop(IN_HELD_OUT, np.isin(spool.hashes[:, 1], held_out))
        by_hash = first_places[spool.kept[first_places]][: min(MOST_LINES, MOST_PER_PAIR * pairs)]
        is_chosen = np.zeros(len(spool.kept), bool)
        is_chosen[by_hash] = True
        lines = [line for _, line in spool.pairs(is_chosen)]
        lines = [lines[i] for i in np.argsort(spool.hashes[is_chosen, 1])]
    dropped = Counter(spool.dropped)
    if options.filter:
        language = noise.LanguageCheck(targets, is_large=len(lines) > noise.LARGE_CORPUS)
        alphabet = set("".join(targets))
        clean = [line for line in lines if not noise.is_misencoded(line, alphabet)]
        clean = [line for line in clean if not language.is_foreign(line)]
        dropped["mis-encoded or in another language (--no-filter)"] = len(lines) - len(clean)
        lines = clean
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in (+dropped).items())
    if not lines:
        raise InputError(f"No line of --monolingual is left: {reasons or 'it is empty'}.")
    say(
        f"Read {count(len(spool.kept), 'line')} of monolingual text."
        + (reasons and f" Dropped {reasons}.")
    )
    return lines


def _lines(options: TrainOptions) -> Iterator[Pair]:
    """Yield each line as the target of a pair with no source."""
    paths = options.monolingual if isinstance(options.monolingual, list) else [options.monolingual]
    if not are_paths(paths):
        raise InputError("monolingual (--monolingual) takes the paths of text files.")
    for path in paths:
        if (kind := format_by_name(str(path))) is not TEXT and not str(path).lower().endswith(
            ".zip"
        ):
            raise InputError(f"{path} is {kind.name}, but --monolingual takes plain text.")
        for line in map(normalize, read_side(path, options.encoding)):
            if line:
                yield "", line


def _check_language(lines: Sequence[str], targets: Sequence[str]) -> None:
    script, wanted_script = main_script(lines), main_script(targets)
    if lines and script != wanted_script:
        raise InputError(
            f"The --monolingual text is in the {script} script, and the targets in "
            f"{wanted_script}. It must be in the target language."
        )
    language, wanted = identifying.identify(lines).language, identifying.identify(targets).language
    if language and wanted and not identifying.are_related(language, wanted):
        raise InputError(
            f"The --monolingual text seems to be in {language}, and the targets in {wanted}. "
            "It must be in the target language."
        )
