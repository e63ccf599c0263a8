"""A corpus as ids: prepared from its sources, and kept in the run's cache."""

import contextlib
import dataclasses
import functools
import itertools
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np

from transformer.config.options import TrainOptions
from transformer.console import Say, count, warn
from transformer.errors import InputError
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources
from transformer.pipeline.data import alignment, cleaning, masking, noise
from transformer.pipeline.data.cleaning import Spool
from transformer.pipeline.data.identifying import identify
from transformer.pipeline.data.monolingual import read_monolingual
from transformer.pipeline.data.rejected import Rejected
from transformer.pipeline.data.task import choose_task
from transformer.reading.request import Pair
from transformer.storage import files
from transformer.storage.record import Run, Sides, Task
from transformer.text.languages import Languages
from transformer.text.letters import TextKind, count_words, kind_of
from transformer.text.normalizing import split_tag
from transformer.text.tokenizer import INDENT, Tokenizer
from transformer.training.batching import Sentences

SAMPLE_BYTES = 20_000_000  # of text, for the tokenizer to learn from
JUDGED = 2000  # pairs, from which the task and the languages are told
FIRST_PAIRS = 10_000  # from among which the task is told, before the data is read in earnest
MOST_TOO_LONG = 0.05  # of a text task's pairs; without them the model would be one for short texts
LARGE_LOSS = 0.1  # dropping a larger share of the pairs gets a warning
MASK_LETTERS = "X0123456789"
CHUNK = 20_000  # pairs tokenised at once
Split = tuple[Sentences, Sentences]
_FILES = [(side, part) for side in ("source", "target") for part in ("ids", "lengths")]


@dataclass(frozen=True)
class Corpus:
    tokenizers: Sides[Tokenizer]
    splits: dict[str, Split]  # train, valid, and perhaps test
    valid_text: list[Pair] = field(default_factory=list)  # as written, which ids may not tell
    # The targets of the test pairs that the model cannot take, which count as wrong.
    unfit_targets: list[str] = field(default_factory=list)

    def epoch_tokens(self, options: TrainOptions) -> int:
        """Return the target tokens of an epoch, with their end tokens."""
        source, target = self.splits["train"]
        targets = [target, source] if options.both_directions else [target]
        return sum(int(side.lengths.sum()) + len(side) for side in targets)

    def pairs(self, split: str, most: int | None = None) -> list[Pair]:
        """Return the first pairs of a split, as text again."""
        if split == "valid" and self.valid_text:
            return self.valid_text[:most]
        sides = []
        for side, tokenizer in zip(self.splits[split], self.tokenizers.both(), strict=True):
            ends = np.cumsum(side.lengths[:most], dtype=np.int64)
            sides.append([tokenizer.decode(ids) for ids in np.split(side.ids, ends)[:-1]])
        return list(zip(*sides, strict=True))

    def save(self, folder: Path) -> None:
        for split, (source, target) in self.splits.items():
            arrays = source.ids, source.lengths, target.ids, target.lengths
            for (side, part), values in zip(_FILES, arrays, strict=True):
                np.save(folder / f"{split}.{side}.{part}.npy", values)
        (folder / "valid.json").write_text(json.dumps(self.valid_text))
        if self.unfit_targets:
            (folder / "unfit.json").write_text(json.dumps(self.unfit_targets))

    @classmethod
    def load(
        cls, folder: Path, tokenizers: Sides[Tokenizer], splits: Iterable[str]
    ) -> "Corpus | None":
        """Return the cached corpus, or None where any of it is missing or cut short."""
        found, paths = {}, (folder / "valid.json", folder / "unfit.json")
        mode: Any = None if sys.platform == "win32" else "r"  # which deletes no mapped file
        try:
            for split in splits:
                a = [np.load(folder / f"{split}.{side}.{part}.npy", mode) for side, part in _FILES]
                found[split] = Sentences(*a[:2]), Sentences(*a[2:])
            text, unfit = (json.loads(p.read_text() if p.exists() else "[]") for p in paths)
        except (OSError, ValueError, EOFError):
            return None
        return cls(tokenizers, found, [(source, target) for source, target in text], unfit)


class Text:
    """A corpus that is read, cleaned and split, and waits in temporary files for its tokenizers."""

    def __init__(
        self,
        sources: Sources,
        options: TrainOptions,
        stack: contextlib.ExitStack,
        earlier: Run | None = None,
    ) -> None:
        """With `earlier`, the corpus is made again by the rules with which that run began."""
        self.task, self.task_reason = _task_of(sources, options)
        if not earlier:
            sources.verbatim = self.task == "text" and not options.protect
        self.verbatim = sources.verbatim
        self.max_length = options.max_length or cleaning.MAX_LENGTHS[self.task]
        options = dataclasses.replace(options, max_length=self.max_length)
        self._sources, self._options, self._is_new = sources, options, not earlier
        self._edition = earlier.cleaning_edition if earlier else Run.cleaning_edition
        stack.enter_context(files.naming_the_temporary_folder())
        self._rejected = Rejected(options, stack) if options.rejected else None
        read = (
            functools.partial(self._rejected.reading, sources) if self._rejected else sources.read
        )
        self._spools = spools = {
            split: Spool(read(split), self.max_length, stack)
            for split in SPLIT_NAMES
            if split in sources
        }
        train = spools["train"]
        _check_some_left("train", train, bool(train.kept.any()))
        is_translation = self.task == "translation"
        self.max_length_ratio = options.max_length_ratio
        if self.max_length_ratio is None:
            self.max_length_ratio = cleaning.MAX_LENGTH_RATIO if is_translation else 0.0
        others = [spool for spool in spools.values() if spool is not train]
        cleaning.clean(train, others, options, self.max_length_ratio)
        for split, spool in spools.items():
            _check_some_left(split, spool, bool(spool.kept.any()))
        self.judged = train.spread(JUDGED)  # what is wrong with all of it is refused, not dropped
        if is_translation and options.filter and not sources.starter:
            noise.drop_noise(train, self._edition)
        self._chosen = {split: (spool, spool.kept) for split, spool in spools.items()}
        if "valid" not in spools:
            seed = options.seed if earlier and earlier.held_out_by == "seed" else None
            keys = train.untagged if self._edition > 1 else train.hashes[:, 0]
            self._chosen["valid"] = train, cleaning.hold_out(train, keys, seed)
        if options.both_directions and not options.keep_overlap:
            held = (s.hashes[rows] for name, (s, rows) in self._chosen.items() if name != "train")
            cleaning.keep_apart(train, np.concatenate(list(held)))
            _check_some_left("train", train, bool(train.kept.any()))
        self.count, self.size = int(train.kept.sum()), int(train.sizes[train.kept].sum())
        stride = -(-self.count // masking.SAMPLE)
        few = list(itertools.islice(self.pairs("train"), 0, None, stride))
        self.protect = bool(options.protect)
        if options.protect is None:
            self.protect = is_translation and masking.keeps_codes(few)
        self._practice = masking.Practice(few, options.seed) if self.protect else None

    @functools.cached_property
    def kinds(self) -> Sides[TextKind]:
        """What each side holds. A translator's short strings are single words on both sides."""
        sides = list(zip(*self.judged, strict=True))
        if self.task == "text":
            return Sides(*map(kind_of, sides))
        are_words = all(sum(count_words(t) < 2 for t in side) > 0.9 * len(side) for side in sides)
        return Sides("words", "words") if are_words else Sides("sentences", "sentences")

    @functools.cached_property
    def characters(self) -> Sides[Counter[str]]:
        """How often each character occurs on each side, in all splits. `INDENT` counts as one."""
        counts = Sides(Counter[str](), Counter[str]())
        masks = [(MASK_LETTERS, MASK_LETTERS)] if self.protect else []
        for pair in itertools.chain(self.pairs(), masks):
            for own, text in zip(counts.both(), pair, strict=True):
                own.update([*text, INDENT] if INDENT in text else text)
        return counts

    def languages(self, say: Say) -> Languages:
        """Return the languages as they are named or else, for translation, as they look."""
        named = self._sources.languages
        if self.task != "translation" or any(named) or split_tag(self.judged[0][0])[0]:
            return named
        source, target = (identify(side).language for side in zip(*self.judged, strict=True))
        if not (source and target) or source == target:
            return named
        say(f"This looks like {source} to {target}. If not, give --source-lang and --target-lang.")
        return source, target

    def check(self, languages: Languages) -> None:
        """Refuse translations that are in other languages than those, or out of step."""
        for split, spool in self._spools.items():
            name = SPLIT_NAMES[split]
            identical = np.mean(spool.hashes[spool.kept, 0] == spool.hashes[spool.kept, 1])
            if identical > (0.5 if self.task == "translation" else 0.99):
                warn(
                    f"The two sides of the {name} are identical in {identical:.0%} of the pairs. "
                    "Check that they are not the same file or column."
                )
            if self.task != "translation" or self._sources.starter:
                continue
            sample = self.judged if split == "train" else spool.spread(JUDGED)
            alignment.check_languages(sample, languages, name)
            if fault := alignment.find_misalignment(spool.sizes):
                message = f"In the {name}: {fault.description}"
                if fault.is_large and not self._options.keep_misaligned:
                    raise InputError(f"{message} To train anyway, give --keep-misaligned.")
                warn(message)

    def leave_out_of_validation(self, trained_on: np.ndarray) -> None:
        """Leave out the sources that a starting model knows, unless that would leave none."""
        spool, rows = self._chosen["valid"]
        seen = rows & np.isin(spool.hashes[:, 0], trained_on)
        if self._edition > 1 and not self._options.keep_overlap and seen.sum() < rows.sum():
            spool.note(cleaning.SEEN, np.flatnonzero(seen))
            self._chosen["valid"] = spool, rows & ~seen

    def pairs(self, *splits: str) -> Iterator[Pair]:
        """Yield the kept pairs of those splits, or of all splits."""
        for spool, rows in map(self._chosen.__getitem__, splits or self._chosen):
            yield from spool.pairs(rows)

    @functools.cached_property
    def sample(self) -> list[Pair]:
        """A sample of the masked training pairs, which the seed determines."""
        train = self._spools["train"]
        lots = np.random.RandomState(self._options.seed).random_sample(len(train.kept))
        rows = train.kept & (lots * self.size < SAMPLE_BYTES)
        return list(self._masked(train.pairs(rows), "train"))

    def monolingual(self, say: Say) -> list[str]:
        """Return the lines of the monolingual text that may be used, masked as targets are."""
        held_out = [
            s.hashes[rows, 1] for split, (s, rows) in self._chosen.items() if split != "train"
        ]
        targets = [target for _, target in self._spools["train"].spread(noise.SAMPLE)]
        lines = read_monolingual(self._options, targets, np.concatenate(held_out), self.count, say)
        return [masking.masked((line, line))[1] for line in lines] if self.protect else lines

    def source_hashes(self) -> dict[str, np.ndarray]:
        found = {split: spool.hashes[rows, 0] for split, (spool, rows) in self._chosen.items()}
        if self._options.both_directions:  # then its targets are learnt as sources too
            train, rows = self._chosen["train"]
            found["train"] = train.hashes[rows].ravel()
        return found

    def tokenized(self, tokenizers: Sides[Tokenizer], say: Say) -> Corpus:
        """Tokenize every split, and report what was read and dropped."""
        splits: dict[str, Split] = {}
        options, cut, unfit = self._options, 0, []
        for split, (spool, rows) in self._chosen.items():
            is_sampled = split == "train" and self.size <= SAMPLE_BYTES  # whole, and so masked
            pairs = iter(self.sample) if is_sampled else self._masked(spool.pairs(rows), split)
            splits[split], sizes = tokenized(pairs, tokenizers, self.max_length, options.truncate)
            is_long = sizes > self.max_length
            is_dropped = is_long[1] if options.truncate else is_long.any(0)
            spool.note(cleaning.TOO_LONG, np.flatnonzero(rows)[is_dropped])
            cut += int((is_long[0] & ~is_dropped).sum())
        if test := self._spools.get("test"):
            unfit = [target for _, target in test.pairs(test.reasons > 0) if target]
        if self._rejected:
            self._rejected.write(self._spools)
        self._sources.report(say)
        if self.verbatim and self._is_new:
            self._check_nothing_is_lost(tokenizers)
        for split, spool in self._spools.items():
            _check_some_left(split, spool, len(splits[split][0]) > 0)
            dropped = f" Dropped {_reasons(spool)}." if spool.dropped else ""
            lost = sum(n for why, n in spool.dropped.items() if why != cleaning.DUPLICATE)
            tell = warn if lost > LARGE_LOSS * len(spool.kept) else say
            tell(f"Read {count(len(spool.kept), 'pair')} of {SPLIT_NAMES[split]}.{dropped}")
        if cut:
            say(f"Cut {count(cut, 'source')} to {self.max_length:,} tokens (--truncate).")
        if unfit:
            warn(f"The model cannot take {count(len(unfit), 'test pair')}: each counts as wrong.")
        is_noisy = any(reason in noise.REASONS for reason in self._spools["train"].dropped)
        if is_noisy and not self._rejected:
            say("To see what was dropped, give --rejected with a file's name.")
        if not len(splits["valid"][0]):
            warn("There are too few pairs to hold any out, so validation uses the training pairs.")
            return Corpus(tokenizers, {**splits, "valid": splits["train"]}, [], unfit)
        if "valid" not in self._spools:
            say(f"Held out {count(len(splits['valid'][0]), 'pair')} for validation.")
        return Corpus(tokenizers, splits, list(self.pairs("valid")), unfit)

    def _check_nothing_is_lost(self, tokenizers: Sides[Tokenizer]) -> None:
        """Refuse to drop many long pairs, and tell of characters that no id stands for."""
        train = self._spools["train"]
        if (long := train.dropped.get(cleaning.TOO_LONG, 0)) > MOST_TOO_LONG * len(train.kept):
            cutting = "" if self._options.truncate else "Give --truncate to cut long sources. "
            raise InputError(
                f"{long:,} of {count(len(train.kept), 'training pair')} have more than "
                f"{self.max_length:,} tokens. {cutting}Raise --max-length to keep longer pairs."
            )
        for tokenizer, own in zip(tokenizers.both(), self.characters.both(), strict=True):
            texts = [f"{character}{character}" for character in sorted(own)]
            back = map(tokenizer.decode, tokenizer.encode(texts))
            if lost := [text[0] for text, again in zip(texts, back, strict=True) if text != again]:
                warn(f"The tokenizer cannot keep these characters: {' '.join(map(repr, lost))}.")

    def _masked(self, pairs: Iterator[Pair], split: str) -> Iterator[Pair]:
        if self._practice is None:
            return pairs
        pairs = map(masking.masked, pairs)
        return self._practice.added(pairs) if split == "train" else pairs


def _task_of(sources: Sources, options: TrainOptions) -> tuple[Task, str]:
    """Return the task and, if the data chose "text", why."""
    if options.task != "auto":
        return cast(Task, options.task), ""
    first = sources.first_pairs(FIRST_PAIRS)
    if sources.reader and sources.reader.is_joined:
        return "text", "a source has several fields"
    return choose_task(first[:: len(first) // JUDGED + 1], sources.languages)


def tokenized(
    pairs: Iterator[Pair], tokenizers: Sides[Tokenizer], max_length: int, truncate: bool = False
) -> tuple[Split, np.ndarray]:
    """Return the ids of the pairs that are short enough, and all pairs' lengths, `[2, pairs]`.

    The ids go to nameless files, which are then mapped into memory.
    """
    all_sizes = [np.zeros((2, 0), np.int32)]
    dtype = np.uint16 if max(map(len, tokenizers.both())) <= 2**16 else np.int32
    lengths = [np.zeros((2, 0), np.uint16)]
    with tempfile.TemporaryFile() as source_file, tempfile.TemporaryFile() as target_file:
        outputs = source_file, target_file
        while chunk := list(itertools.islice(pairs, CHUNK)):
            sides = list(map(Tokenizer.encode, tokenizers.both(), zip(*chunk, strict=True)))
            sizes = np.array([list(map(len, side)) for side in sides], np.int32)
            all_sizes.append(sizes.copy())
            if truncate:
                sides[0] = [ids[:max_length] for ids in sides[0]]
                sizes[0] = sizes[0].clip(max=max_length)
            fits = sizes.max(0) <= max_length
            lengths.append(sizes[:, fits].astype(np.uint16))
            for file, side in zip(outputs, sides, strict=True):
                ids = itertools.chain.from_iterable(itertools.compress(side, fits))
                file.write(np.fromiter(ids, dtype).tobytes())
        for file in outputs:
            file.write(bytes(4))  # an empty file cannot be mapped
            file.flush()
        source, target = (np.memmap(file, dtype, "r") for file in outputs)
    source_lengths, target_lengths = np.concatenate(lengths, 1)
    split = Sentences(source, source_lengths), Sentences(target, target_lengths)
    return split, np.concatenate(all_sizes, 1)


def _check_some_left(split: str, spool: Spool, some: bool) -> None:
    if not some:
        why = f"all were dropped: {_reasons(spool)}" if spool.dropped else "it is empty"
        raise InputError(f"No pair of the {SPLIT_NAMES[split]} is left, for {why}.")


def _reasons(spool: Spool) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in spool.dropped.items())
