"""`Translator`: text in, text out."""

import copy
import dataclasses
import functools
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from transformer import console, pretrained
from transformer.config.declaring import takes
from transformer.config.options import (
    DEFAULT_BEAM,
    DEFAULT_FOLDER,
    DEFAULT_LENGTH_PENALTY,
    LOAD_KEYWORDS,
    FileOptions,
    SearchOptions,
    TranslatorOptions,
)
from transformer.engines.custom import with_code
from transformer.engines.selection import open_engine
from transformer.engines.tensorflow_engine import TensorFlowEngine
from transformer.errors import InputError
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize
from transformer.text.scripts import Alphabet
from transformer.text.segments import Segment
from transformer.text.tokenizer import Tokenizer
from transformer.translation import searching
from transformer.translation.glossary import Glossary
from transformer.translation.layout import Layout
from transformer.translation.memory import Memory, read_entries
from transformer.translation.results import Draft, Hypothesis, Result
from transformer.translation.texts import Job

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from transformer.config.keywords import FileKeywords, LoadKeywords
    from transformer.translation.files import Account

WIDE_BEAM = 8  # for a sentence whose best translation does not hold


class Translator:
    """Translates with a trained model. Get one from `load`; threads and forks may share it."""

    def __init__(self, stored: StoredModel, options: TranslatorOptions) -> None:
        stored = with_code(stored, options.architecture)
        self._stored = stored = stored.toward(options.source_lang, options.target_lang)
        self._languages = languages = stored.record.source_lang, stored.record.target_lang
        self._memory = Memory(read_entries(options.memory, "memory", *languages))
        self._lookups = options.lookups
        self._layout = Layout(
            stored.record.task,
            stored.record.protect if options.protect is None else options.protect,
            stored.record.source_lang,
            Alphabet(stored.tokenizers.source),
            Glossary(read_entries(options.glossary, "glossary", *languages)),
        )
        self._min_score = options.min_score
        self._engine = open_engine(stored, options.engine, options.device)

    @classmethod
    @takes(TranslatorOptions, LOAD_KEYWORDS)
    def load(
        cls,
        checkpoint_folder: str | os.PathLike[str] = DEFAULT_FOLDER,
        **options: "Unpack[LoadKeywords]",
    ) -> "Translator":
        """Open a run or an exported folder. It never downloads.

        In Python, `memory` and `glossary` may also be lists of pairs, and `architecture` is the
        function itself.
        """
        settings = TranslatorOptions.of(options)
        return cls(StoredModel.read(RunFolder(checkpoint_folder)), settings)

    @classmethod
    @takes(TranslatorOptions, LOAD_KEYWORDS)
    def from_pretrained(
        cls, name: str | os.PathLike[str], **options: "Unpack[LoadKeywords]"
    ) -> "Translator":
        """Like `load`, for a hub's name or a folder in the hub's layout."""
        settings = TranslatorOptions.of(options)
        return cls(pretrained.open_model(name), settings)

    @property
    def engine(self) -> str:
        """The engine that serves: "tensorflow" or "ctranslate2"."""
        return self._engine.name

    @property
    def task(self) -> str:
        """What the model was trained for: "translation" or "text"."""
        return self._stored.record.task

    def with_protection(self, protect: bool) -> "Translator":
        """Return a translator that shares this one's model, with protection on or off."""
        other = copy.copy(self)
        other._layout = dataclasses.replace(self._layout, protect=protect)
        return other

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, *, beam: int = ..., length_penalty: float = ..., split: bool | None = ...
    ) -> str: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        *,
        beam: int = ...,
        length_penalty: float = ...,
        split: bool | None = ...,
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        beam: int = DEFAULT_BEAM,
        length_penalty: float = DEFAULT_LENGTH_PENALTY,
        split: bool | None = None,
    ) -> str | list[str]:
        """Translate a text, or each of a list: by lines and, if `split`, by sentences.

        By default a translator splits, and a model of the task "text" gets each text whole.
        """
        results = self.results(text, beam=beam, length_penalty=length_penalty, split=split)
        for number, result in enumerate(results, 1):
            _warn(number, result.warnings)
        outputs = [result.translation for result in results]
        return outputs[0] if isinstance(text, str) else outputs

    def results(
        self,
        texts: str | Iterable[str | Segment],
        *,
        beam: int | None = None,
        length_penalty: float = DEFAULT_LENGTH_PENALTY,
        split: bool | None = None,
        n_best: int = 1,
    ) -> list[Result]:
        """Like `translate`, with each text's scores and warnings, which are not issued.

        With `n_best` above 1, each result also has that many `hypotheses`.
        """
        given = _texts(texts, (str, Segment))  # a file's texts come as segments
        segments = [text if isinstance(text, Segment) else Segment(text) for text in given]
        return self._job(beam, length_penalty, split, n_best).results(segments)

    @takes(FileOptions)
    def translate_file(
        self,
        input: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        **options: "Unpack[FileKeywords]",
    ) -> "Account":
        """Translate a file, or those of a folder, into the same format; returns an account of it.

        The keywords are flags of `translate.py`, such as `in_place` and `overwrite`. With neither
        `output` nor `in_place`, it writes to standard output. A bad file in a folder raises an
        `InputError` once the others are done.
        """
        from transformer.translation.files import translate_files

        settings = FileOptions.of({**options, "input": input, "output": output})
        job = self._job(settings.beam, settings.length_penalty, settings.split, 1)
        results = job.results if settings.quiet else functools.partial(_with_progress, job)
        return translate_files(settings, self._languages, results, self._lookups)

    def hypotheses(
        self,
        sentence: str,
        *,
        n_best: int = 1,
        beam: int | None = None,
        length_penalty: float = DEFAULT_LENGTH_PENALTY,
    ) -> list[Hypothesis]:
        """The best translations of one sentence, best first; none for a blank one."""
        job = self._job(beam, length_penalty, False, n_best)
        (segment,) = (Segment(text.replace("\n", " ")) for text in _texts([sentence]))
        (drafts,) = job.drafts([segment])
        _warn(1, job.result(segment, drafts).warnings)
        return [draft.hypothesis(length_penalty) for draft in drafts if draft.text or draft.length]

    @overload
    def score(self, sources: str, targets: str) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]: ...

    def score(
        self, sources: str | Iterable[str], targets: str | Iterable[str]
    ) -> float | list[float]:
        """The natural-log probability of each target given its source, end token included."""
        left, right = self._whole(sources, "source"), self._whole(targets, "target")
        if len(left) != len(right):
            raise InputError(f"There are {len(left)} sources but {len(right)} targets.")
        pairs = list(zip(left, right, strict=True))
        sizes = [2 * max(map(len, pair)) + 2 for pair in pairs]
        scores = searching.in_batches(
            lambda batch: self._engine.score(*zip(*batch, strict=True)), pairs, sizes
        )
        return scores[0] if isinstance(sources, str) else scores

    def attention(self, source: str, target: str | None = None) -> np.ndarray:
        """Cross-attention, averaged over heads and layers; `target` defaults to the translation.

        It has a row for each of `tokens(target, side="target")` and a column for each of
        `tokens(source)`. Only TensorFlow gives it, so the first call may take seconds.
        """
        if target is None:
            target = self.results(source, split=False)[0].translation
        weights = self._tensorflow.attention(
            *self._whole([source], "source"), *self._whole([target], "target")
        )
        return weights.mean((0, 1))

    def tokens(self, text: str, *, side: str = "source") -> list[str]:
        """The pieces that the model sees `text` as: a source's tags, its own, and the end token."""
        (ids,), tokenizer = self._whole([text], side), self._tokenizer(side)
        tags = self._stored.tags.source if side == "source" else ()
        return tokenizer.pieces([*tags, *ids, tokenizer.special.end])

    @functools.cached_property
    def _tensorflow(self) -> TensorFlowEngine:
        if isinstance(self._engine, TensorFlowEngine):
            return self._engine
        return TensorFlowEngine(self._stored, "cpu")

    def _job(self, beam: int | None, length_penalty: float, split: bool | None, n_best: int) -> Job:
        split = self._stored.record.split if split is None else split
        beam = max(DEFAULT_BEAM, n_best) if beam is None else beam
        usual = SearchOptions(beam=beam, length_penalty=length_penalty)
        wider = SearchOptions(beam=max(usual.beam, WIDE_BEAM), length_penalty=length_penalty)
        if not 1 <= n_best <= usual.beam:
            raise InputError(
                f"n_best (--n-best) must be from 1 to the beam of {usual.beam}, not {n_best}."
            )

        def search(texts: list[str], wide: bool) -> list[list[Draft]]:
            options, count = (wider, wider.beam) if wide else (usual, n_best)
            return searching.search(self._stored, self._engine, texts, options, count)

        penalty = usual.length_penalty
        return Job(self._layout, self._memory, search, split, n_best, penalty, self._min_score)

    def _tokenizer(self, side: str) -> Tokenizer:
        if side not in ("source", "target"):
            raise InputError(f"side must be 'source' or 'target', not {side!r}.")
        return getattr(self._stored.tokenizers, side)

    def _whole(self, texts: str | Iterable[str], side: str) -> list[list[int]]:
        """Ids of texts that cannot be taken in pieces."""
        sentences = self._tokenizer(side).encode(map(normalize, _texts(texts)))
        longest, limit = max(map(len, sentences), default=0), self._stored.position_limit
        if longest > limit:
            raise InputError(
                f"A text has {longest:,} tokens, and the limit is {limit:,}. Split it."
            )
        return sentences


def _with_progress(job: Job, segments: Sequence[Segment]) -> list[Result]:
    groups = [segments[i : i + 500] for i in range(0, len(segments), 500)]
    return [
        r for group in console.with_bar(groups, len(segments), "texts") for r in job.results(group)
    ]


def _warn(number: int, notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(f"Line {number}: {note}.", stacklevel=3)


def _texts(given: Any, kinds: tuple[type, ...] = (str,)) -> list[Any]:
    one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    texts: list[Any] = [given] if one else list(given)
    for text in texts:
        if not isinstance(text, kinds):
            raise InputError(f"Give a string or a list of strings, not {text!r:.80}.")
    return texts
