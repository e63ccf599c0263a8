"""What `evaluate` scores: sources, each one's references, and any translations made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformer.config.translation_options import EvaluateOptions
from transformer.console import count, say, warn
from transformer.errors import InputError
from transformer.pipeline.corpora.reader import read_side, side_languages
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources
from transformer.reading.request import Pair
from transformer.text.languages import Languages
from transformer.text.normalizing import normalize

Columns = dict[str, list[str]]  # by what a message calls them


@dataclass(frozen=True)
class Scored:
    sources: list[str]  # blank, if only translations and references were given
    references: list[list[str]]  # one or more for each source
    hypotheses: list[str] | None
    against: dict[str, list[str]]  # the translations in each file that is compared with
    places: list[int | None]  # for each pair that was given, its place in the lists above
    languages: Languages


def read(options: EvaluateOptions) -> Scored:
    by_line = options.reference or options.hypotheses or options.against_files
    if by_line and not (options.data or options.dataset):
        # Line by line, blank ones too, or the files would slip against each other.
        sources = _lines(options.source, options) if options.source else None
        targets = {"--target": _lines(options.target, options)} if options.target else {}
        return _joined(sources, targets, options, _languages(options))
    data = Sources(options)
    split = next(split for split in ("test", "valid", "train") if split in data)
    if options.dataset:
        say(f"Scoring the {SPLIT_NAMES[split]} of {options.dataset}.")
    pairs = list(data.read(split))
    data.report(say)
    return of_pairs(pairs, options, data.languages)


def of_pairs(pairs: Sequence[Pair], options: EvaluateOptions, languages: Languages) -> Scored:
    return _joined([s for s, _ in pairs], {"the data": [t for _, t in pairs]}, options, languages)


def _joined(
    sources: list[str] | None, columns: Columns, options: EvaluateOptions, languages: Languages
) -> Scored:
    if sources is None and (options.against_models or not options.hypotheses):
        raise InputError("A model needs sources to translate. Give --source too.")
    columns |= {f"--reference {path}": _lines([path], options) for path in options.reference or []}
    if not columns:
        raise InputError("Name the right translations too: --target or --reference.")
    every = {**columns, "--source": sources} if sources is not None else columns
    longest = max(every, key=lambda name: _filled(every[name]))
    length = _filled(every[longest])
    for name, lines in every.items():
        _check_length(name, lines, longest, length)
    targets = [[lines[i] for lines in columns.values() if lines[i]] for i in range(length)]
    whole = [i for i in range(length) if targets[i] and (sources is None or sources[i])]
    if not whole:
        raise InputError("Every pair has an empty side, so there is nothing to score.")
    if len(whole) < length:
        say(f"Left out {count(length - len(whole), 'pair')} with an empty side.")

    apart = [[i] for i in whole]
    groups = _by_source(whole, sources, targets) if sources and not options.reference else apart

    def translations(flag: str, path: str) -> list[str]:
        lines = _lines([path], options)
        if groups != apart and _filled(lines) == len(groups):
            say(f"{flag} has one line for all the targets of a source.")
            return lines[: len(groups)]
        _check_length(flag, lines, longest, length)
        return [lines[group[0]] for group in groups]

    place = {i: number for number, group in enumerate(groups) for i in group}
    return Scored(
        [sources[group[0]] if sources else "" for group in groups],
        [list(dict.fromkeys(text for i in group for text in targets[i])) for group in groups],
        translations("--hypotheses", options.hypotheses) if options.hypotheses else None,
        {path: translations("--against", path) for path in options.against_files},
        list(map(place.get, range(length))),
        languages,
    )


def _by_source(rows: list[int], sources: list[str], targets: list[list[str]]) -> list[list[int]]:
    """Merge the rows of a source that has different targets. Exact repeats stay apart."""
    found: dict[str, list[int]] = {}
    for i in rows:
        found.setdefault(sources[i], []).append(i)
    several = {s for s, group in found.items() if len({targets[i][0] for i in group}) > 1}
    if several:
        say(f"Found several targets for {count(len(several), 'source')}. Any of them is right.")
    return sorted(
        [*map(found.__getitem__, several), *([i] for i in rows if sources[i] not in several)]
    )


def _languages(options: EvaluateOptions) -> Languages:
    given, targets = (options.source_lang, options.target_lang), options.target or options.reference
    if not (options.source and targets):
        return given
    found = side_languages(options.source[0], targets[0], given)
    for warning in found.warnings:
        warn(warning)
    return found.source_lang, found.target_lang


def _lines(paths: Sequence[str], options: EvaluateOptions) -> list[str]:
    return [normalize(line) for path in paths for line in read_side(path, options.encoding)]


def _filled(lines: list[str]) -> int:
    """Count the lines, without the blank ones at the end."""
    return max((number for number, line in enumerate(lines, 1) if line), default=0)


def _check_length(name: str, lines: list[str], other: str, length: int) -> None:
    if not _filled(lines) <= length <= len(lines):
        raise InputError(
            f"{name} has {count(len(lines), 'line')}, but {other} has {length:,}. "
            "They must match line by line."
        )
