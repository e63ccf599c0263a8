"""What `evaluate` scores: sources, each one's references, and any translations made elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.config.translation_options import EvaluateOptions
from transformer.console import count, say, warn
from transformer.errors import InputError
from transformer.pipeline.corpora.reader import read_side, side_languages
from transformer.pipeline.corpora.records import is_json_lines, read_field
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources
from transformer.text.languages import Languages
from transformer.text.normalizing import normalize

_SUBWORD = re.compile(r"\w@@( |$)|(^| )▁")


@dataclass(frozen=True)
class Scored:
    sources: list[str]  # blank, if only translations and references were given
    references: list[list[str]]  # one or more for each source
    hypotheses: list[str] | None
    against: dict[str, list[str]]  # the translations in each file that is compared with
    places: list[int | None]  # for each line or record that was given, its place in those lists
    languages: Languages


@dataclass(frozen=True)
class Reading:
    options: EvaluateOptions
    verbatim: bool  # whether the text stays as it is written

    def read(self) -> Scored:
        options = self.options
        by_line = options.reference or options.hypotheses or options.against_files
        if by_line and not (options.data or options.dataset):
            # Line by line, blank ones too, or the files would slip against each other.
            sources = self._lines(options.source) if options.source else None
            targets = [[line] for line in self._lines(options.target)] if options.target else None
            return self.joined(sources, targets, _languages(options), "--target")
        data = Sources(options, self.verbatim)
        split = next(split for split in ("test", "valid", "train") if split in data)
        if options.dataset:
            say(f"Scoring the {SPLIT_NAMES[split]} of {options.dataset}.")
        rows: dict[tuple[object, str], list[str]] = {}
        for number, (source, target) in enumerate(data.read(split)):
            # The references in one cell come as pairs from one place.
            record = data.place(split, number) if len(options.data or ()) == 1 else number
            rows.setdefault((record, source), []).append(target)
        data.report(say)
        return self.joined([source for _, source in rows], list(rows.values()), data.languages)

    def joined(
        self,
        sources: list[str] | None,
        targets: list[list[str]] | None,
        languages: Languages,
        name: str = "the data",
    ) -> Scored:
        """Join each line's source and targets with the further references and the translations."""
        options = self.options
        if sources is None and (options.against_models or not options.hypotheses):
            raise InputError("A model needs sources to translate. Give --source too.")
        columns = {} if targets is None else {name: targets}
        for path in options.reference or []:
            columns[f"--reference {path}"] = [[line] for line in self._lines([path])]
        if not columns:
            raise InputError("Name the right translations too: --target or --reference.")
        every = {what: list(map("".join, cells)) for what, cells in columns.items()}
        every |= {} if sources is None else {"--source": sources}
        longest = max(every, key=lambda what: _filled(every[what]))
        length = _filled(every[longest])
        for what, lines in every.items():
            _check_length(what, lines, longest, length)
        right = [[t for cells in columns.values() for t in cells[i] if t] for i in range(length)]
        whole = [i for i in range(length) if right[i]]
        if not whole or (sources is not None and not any(sources)):
            raise InputError("Every pair has an empty side, so there is nothing to score.")
        if len(whole) < length:
            say(f"Left out {count(length - len(whole), 'line')} without a reference.")
        if sources and (empty := sum(not sources[i] for i in whole)):
            say(f"No model can answer an empty source, so {count(empty, 'pair')} will be wrong.")
        self._refuse_subwords("The references", [right[i][0] for i in whole])

        apart = [[i] for i in whole]
        groups = _by_source(whole, sources, right) if sources and not options.reference else apart

        def translations(flag: str, path: str) -> list[str]:
            lines = self._lines([path])
            self._refuse_subwords(f"The lines of {path}", lines)
            if groups != apart and _filled(lines) == len(groups):
                say(f"{flag} has one line for all the targets of a source.")
                return lines[: len(groups)]
            _check_length(flag, lines, longest, length)
            return [lines[group[0]] for group in groups]

        place = {i: number for number, group in enumerate(groups) for i in group}
        return Scored(
            [sources[group[0]] if sources else "" for group in groups],
            [list(dict.fromkeys(text for i in group for text in right[i])) for group in groups],
            translations("--hypotheses", options.hypotheses) if options.hypotheses else None,
            {path: translations("--against", path) for path in options.against_files},
            list(map(place.get, range(length))),
            languages,
        )

    def _lines(self, paths: Sequence[str]) -> list[str]:
        """Return the lines of text files, or the translations that --json or --output wrote."""
        lines: list[str] = []
        for path in paths:
            if is_json_lines(path):
                lines += read_field(path, self.options.encoding, "translation")
            else:
                lines += read_side(path, self.options.encoding)
        return [normalize(line, self.verbatim) if line.strip() else "" for line in lines]

    def _refuse_subwords(self, what: str, texts: list[str]) -> None:
        cut = [text for text in texts if _SUBWORD.search(text)]
        if len(cut) > len(texts) / 20 and not self.options.tokenize:
            raise InputError(
                f"{what} are still cut into subwords, as in {cut[0][:60]!r}, which makes scores "
                "far too high. Join the pieces, or give --tokenize to score them as they are."
            )


def _by_source(rows: list[int], sources: list[str], targets: list[list[str]]) -> list[list[int]]:
    """Merge the rows of a source that has different targets. Exact repeats stay apart."""
    found: dict[str, list[int]] = {}
    for i in rows:
        found.setdefault(sources[i], []).append(i)
    several = {s for s, group in found.items() if s and len({targets[i][0] for i in group}) > 1}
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


def _filled(lines: list[str]) -> int:
    """Count the lines, without the blank ones at the end."""
    return max((number for number, line in enumerate(lines, 1) if line), default=0)


def _check_length(name: str, lines: list[str], other: str, length: int) -> None:
    if not _filled(lines) <= length <= len(lines):
        raise InputError(
            f"{name} has {count(len(lines), 'line')}, but {other} has {length:,}. "
            "They must match line by line."
        )
