"""`Translator`: text in, text out. Splitting, tokenising, batching and ordering happen here."""

import functools
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from transformer import devices
from transformer.config import (
    DEFAULT_BEAM,
    DEFAULT_FOLDER,
    DEFAULT_LENGTH_PENALTY,
    EngineOptions,
    SearchOptions,
)
from transformer.errors import InputError
from transformer.run_folder import RunFolder, StoredModel
from transformer.tokenizer import END, normalize
from transformer.translation import documents
from transformer.translation.engines import Candidate, TensorFlowEngine, open_engine

BATCH_TOKENS = 4096  # source tokens times hypotheses


@dataclass(frozen=True)
class Hypothesis:
    """`log_prob` includes the end token; `score` is what ranks. `tokens` are the text's pieces."""

    text: str
    score: float
    log_prob: float
    tokens: tuple[str, ...]


@dataclass(frozen=True)
class Line:
    """What became of a line. It has no hypotheses if it was blank or refused."""

    hypotheses: tuple[Hypothesis, ...] = ()
    warnings: tuple[str, ...] = ()
    refused: bool = False

    @property
    def text(self) -> str:
        return self.hypotheses[0].text if self.hypotheses else ""


class Translator:
    """Translates with a trained model. Get one from `load`; threads may share it."""

    def __init__(self, stored: StoredModel, engine: str) -> None:
        self._stored, self._tokenizer = stored, stored.tokenizer
        self._engine = open_engine(stored, engine)

    @classmethod
    def load(
        cls, checkpoint_folder: str | os.PathLike[str] = DEFAULT_FOLDER, *, engine: str = "auto"
    ) -> "Translator":
        """Open a run or an exported folder. `engine` is "auto", "tensorflow" or "ctranslate2"."""
        engine = EngineOptions(engine=engine).engine
        return cls(RunFolder(checkpoint_folder).read_model(), engine)

    @property
    def engine(self) -> str:
        """The engine that serves: "tensorflow" or "ctranslate2"."""
        return self._engine.name

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, *, beam: int = ..., length_penalty: float = ..., split: bool = ...
    ) -> str: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        *,
        beam: int = ...,
        length_penalty: float = ...,
        split: bool = ...,
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        beam: int = DEFAULT_BEAM,
        length_penalty: float = DEFAULT_LENGTH_PENALTY,
        split: bool = True,
    ) -> str | list[str]:
        """Translate a text, or each of a list: by lines and, if `split`, by sentences."""
        search = SearchOptions(beam=beam, length_penalty=length_penalty)
        texts = [item.split("\n") for item in _texts(text)]
        lines = iter(_warned(self._lines(list(itertools.chain(*texts)), search, split)))
        outputs = ["\n".join(next(lines).text for _ in item) for item in texts]
        return outputs[0] if isinstance(text, str) else outputs

    def hypotheses(
        self,
        sentence: str,
        *,
        n_best: int = 1,
        beam: int | None = None,
        length_penalty: float = DEFAULT_LENGTH_PENALTY,
    ) -> list[Hypothesis]:
        """The best translations of one sentence, best first; none for a blank one."""
        search = SearchOptions(
            beam=max(DEFAULT_BEAM, n_best) if beam is None else beam, length_penalty=length_penalty
        )
        return list(_warned(self._lines(_texts([sentence]), search, False, n_best))[0].hypotheses)

    @overload
    def score(self, sources: str, targets: str) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]: ...

    def score(
        self, sources: str | Iterable[str], targets: str | Iterable[str]
    ) -> float | list[float]:
        """The natural-log probability of each target given its source, end token included."""
        left, right = self._whole(sources), self._whole(targets)
        if len(left) != len(right):
            raise InputError(f"There are {len(left)} sources but {len(right)} targets.")
        pairs = list(zip(left, right, strict=True))
        sizes = [2 * max(map(len, pair)) + 2 for pair in pairs]
        scores = _in_batches(
            lambda batch: self._engine.score(*zip(*batch, strict=True)), pairs, sizes
        )
        return scores[0] if isinstance(sources, str) else scores

    def attention(self, source: str, target: str | None = None) -> np.ndarray:
        """Cross-attention, averaged over heads and layers; `target` defaults to the translation.

        It has a row for each of `tokens(target)` and a column for each of `tokens(source)`.
        Only TensorFlow gives it, so the first call may take seconds.
        """
        target = self.translate(source, split=False) if target is None else target
        return self._tensorflow.attention(*self._whole([source, target]))

    def tokens(self, text: str) -> list[str]:
        """The pieces that the model sees `text` as, and the end token."""
        return self._tokenizer.pieces([*self._whole([text])[0], END])

    @functools.cached_property
    def _tensorflow(self) -> TensorFlowEngine:
        ready = isinstance(self._engine, TensorFlowEngine)
        return self._engine if ready else TensorFlowEngine(self._stored)  # type: ignore[return-value]

    def _lines(
        self, lines: Sequence[str], search: SearchOptions, split: bool, n_best: int = 1
    ) -> list[Line]:
        if not 1 <= n_best <= search.beam:
            raise InputError(
                f"n_best (--n-best) must be from 1 to the beam of {search.beam}, not {n_best}."
            )
        cut = [self._segments(line, split) for line in lines]
        segments = [ids for parts, _ in cut for ids in parts]
        sizes = [(len(ids) + 1) * max(search.beam, 2) for ids in segments]
        found = iter(
            _in_batches(lambda batch: self._engine.search(batch, search, n_best), segments, sizes)
        )
        return [
            self._joined(line, [next(found) for _ in parts], notes, search)
            for line, (parts, notes) in zip(lines, cut, strict=True)
        ]

    def _segments(self, line: str, split: bool) -> tuple[list[list[int]], list[str]]:
        """The ids of each part of a line that is translated by itself, and any warnings."""
        if len(line) > documents.MAX_LINE:
            return [], [
                f"it is past the limit of {documents.MAX_LINE:,} characters and was left out"
            ]
        if not (text := normalize(line)):
            return [], []
        config, segments, notes = self._stored.config, [], []
        texts = documents.sentences(text, config["source_lang"]) if split else [text]
        for ids in self._tokenizer.encode(texts):
            if len(ids) <= self._stored.source_limit:
                segments.append(ids)
                continue
            cuts = documents.cut_points(
                self._tokenizer.pieces(ids), max(config["longest"]["source"], 4)
            )
            segments += [ids[first:last] for first, last in itertools.pairwise(cuts)]
            notes.append(
                f"a sentence of {len(ids):,} tokens is far longer than any in training and was "
                f"translated in {len(cuts) - 1} pieces"
            )
        return segments, notes

    def _joined(
        self, line: str, found: list[list[Candidate]], notes: list[str], search: SearchOptions
    ) -> Line:
        """A line's nth hypothesis is made of the nth candidate of each of its parts."""
        indentation, hypotheses = line[: len(line) - len(line.lstrip(" \t\u3000"))], []
        for parts in zip(*found, strict=False):
            text = documents.join([normalize(self._tokenizer.decode(part.ids)) for part in parts])
            tokens = tuple(piece for part in parts for piece in self._tokenizer.pieces(part.ids))
            log_prob = sum(part.log_prob for part in parts)
            length = len(tokens) + sum(part.ended for part in parts)
            hypotheses.append(
                Hypothesis(
                    indentation + text, log_prob / length**search.length_penalty, log_prob, tokens
                )
            )
        if not all(candidates[0].ended for candidates in found):
            notes = [*notes, f"the output did not end within {self._stored.target_limit} tokens"]
        return Line(tuple(hypotheses), tuple(notes), refused=len(line) > documents.MAX_LINE)

    def _whole(self, texts: str | Iterable[str]) -> list[list[int]]:
        """Ids of texts that cannot be taken in pieces."""
        sentences = self._tokenizer.encode(map(normalize, _texts(texts)))
        if (longest := max(map(len, sentences), default=0)) > (
            limit := self._stored.position_limit
        ):
            raise InputError(
                f"A text has {longest:,} tokens, and the limit is {limit:,}. Split it."
            )
        return sentences


def _in_batches(
    function: Callable[[list], list], items: Sequence[Any], sizes: Sequence[int]
) -> list:
    """Apply `function` to batches of like size, on all cores, and restore the order."""
    batches: list[list[int]] = []
    for i in sorted(range(len(items)), key=lambda i: -sizes[i]):
        if not batches or (len(batches[-1]) + 1) * sizes[batches[-1][0]] > BATCH_TOKENS:
            batches.append([])
        batches[-1].append(i)
    inputs = [[items[i] for i in batch] for batch in batches]
    with ThreadPoolExecutor(devices.streams()) as pool:
        outputs = list(pool.map(function, inputs) if len(inputs) > 1 else map(function, inputs))
    results = dict(zip(itertools.chain(*batches), itertools.chain(*outputs), strict=True))
    return [results[i] for i in range(len(items))]


def _texts(given: Any) -> list[str]:
    texts: list[Any] = (
        [given]
        if isinstance(given, str | bytes) or not isinstance(given, Iterable)
        else list(given)
    )
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Give a string or a list of strings, not {text!r:.80}.")
    return texts


def _warned(lines: list[Line]) -> list[Line]:
    for number, line in enumerate(lines, 1):
        for note in line.warnings:
            warnings.warn(f"Line {number}: {note}.", stacklevel=3)
    return lines
