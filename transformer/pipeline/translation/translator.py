"""`Translator`: text in, text out."""

import copy
import dataclasses
import functools
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from transformer import console
from transformer.config.declaring import takes
from transformer.config.options import DEFAULT_FOLDER
from transformer.config.translation_options import (
    LOAD_KEYWORDS,
    DecodingOptions,
    FileOptions,
    LoadOptions,
    TranslatorOptions,
)
from transformer.errors import InputError
from transformer.pipeline.engines.custom import with_code
from transformer.pipeline.engines.protocol import in_batches
from transformer.pipeline.engines.selection import open_engine
from transformer.pipeline.engines.tensorflow_engine import TensorFlowEngine
from transformer.pipeline.translation import health, plain
from transformer.pipeline.translation.opening import open_model
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Languages
from transformer.text.normalizing import normalize
from transformer.text.results import (
    Candidate,
    Hypothesis,
    Origin,
    Result,
    refuse_too_long,
    result_of,
)
from transformer.text.segments import Segment
from transformer.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from transformer.config.keywords import FileKeywords, LoadKeywords, SearchKeywords
    from transformer.localisation.files import Summary, Translate
    from transformer.localisation.jobs import Job
    from transformer.localisation.translating.rules import Rules


class Translator:
    """Translates with a trained model. Get one from `load`; threads and forks may share it."""

    def __init__(
        self, stored: StoredModel, options: TranslatorOptions, hint: Languages = (None, None)
    ) -> None:
        """`hint` names the languages of the input, which choose a direction if no option does."""
        self._options, self._undirected = options, with_code(stored, options.architecture)
        source, target = options.source_lang, options.target_lang
        if stored.record.has_choice_of_direction and not target:
            source, target = source or hint[0], hint[1]
        self._stored = stored = self._undirected.toward(source, target)
        self._protect = stored.record.protect if options.protect is None else options.protect
        self._has_lookups = options.memory is not None or options.glossary is not None
        self._engine = open_engine(stored, options.engine, options.device, options.precision)
        if self._has_lookups:
            _ = self._rules  # now, so that a bad file is found at once
        health.warn_of_faults(stored, self._engine)
        if stored.record.run and not stored.record.run.is_finished:
            console.warn(
                f"Training in {stored.folder} is unfinished: it was interrupted, or is still "
                "running. These are its best weights so far. Run the same training again to "
                "finish it."
            )

    @classmethod
    @takes(LoadOptions, LOAD_KEYWORDS)
    def load(
        cls,
        checkpoint_folder: str | os.PathLike[str] = DEFAULT_FOLDER,
        **options: "Unpack[LoadKeywords]",
    ) -> "Translator":
        """Open a run or an exported folder. It never downloads.

        In Python, `memory` and `glossary` may also be lists of pairs, and `architecture` is the
        function itself.
        """
        settings = LoadOptions.of(options)
        return cls(
            StoredModel.read(RunFolder(checkpoint_folder)).with_prefix(settings.prefix), settings
        )

    @classmethod
    @takes(LoadOptions, LOAD_KEYWORDS)
    def from_pretrained(
        cls, name: str | os.PathLike[str], **options: "Unpack[LoadKeywords]"
    ) -> "Translator":
        """Load a model by its name on the hub, from a folder in the hub's layout, or by "auto"."""
        settings = LoadOptions.of(options)
        stored = open_model(name, (settings.source_lang, settings.target_lang))
        return cls(stored.with_prefix(settings.prefix), settings)

    @property
    def engine(self) -> str:
        """The engine that serves: "tensorflow" or "ctranslate2"."""
        return self._engine.name

    @property
    def task(self) -> str:
        """What the model was trained for: "translation" or "text"."""
        return self._stored.record.task

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The columns of the table that it was trained on, as --columns names them."""
        return self._stored.record.columns

    def with_protection(self, protect: bool) -> "Translator":
        """Return a translator that shares this one's model, with protection on or off."""
        other = copy.copy(self)
        other._protect, other._rules = protect, dataclasses.replace(self._rules, protect=protect)
        return other

    @overload
    def translate(self, text: str, **options: "Unpack[SearchKeywords]") -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, text: Iterable[str], **options: "Unpack[SearchKeywords]") -> list[str]: ...

    @takes(DecodingOptions)
    def translate(
        self, text: str | Iterable[str], **options: "Unpack[SearchKeywords]"
    ) -> str | list[str]:
        """Translate a text, or each of a list.

        A translator goes by lines and sentences. A model of the task "text" gets each text whole.
        """
        results = self.results(text, **options)
        refuse_too_long(results)
        for number, result in enumerate(results, 1):
            _warn(number, result.warnings)
        outputs = [result.translation for result in results]
        return outputs[0] if isinstance(text, str) else outputs

    @takes(DecodingOptions)
    def results(
        self,
        texts: str | Iterable[str | Segment],
        *,
        n_best: int = 1,
        **options: "Unpack[SearchKeywords]",
    ) -> list[Result]:
        """Translate, and return each text's scores and warnings. No warning is issued.

        With `n_best` above 1, each result also has that many `hypotheses`.
        """
        given = _texts(texts, (str, Segment))  # a file's texts come as segments
        segments = [text if isinstance(text, Segment) else Segment(text) for text in given]
        decoding = _decoding(options, n_best)
        found = self._candidates(segments, decoding, n_best)
        ranking = decoding.length_penalty, self._options.min_score, n_best > 1
        return [result_of(s.text, own, *ranking) for s, own in zip(segments, found, strict=True)]

    def _candidates(
        self, segments: Sequence[Segment], options: DecodingOptions, n_best: int
    ) -> list[list[Candidate]]:
        """Translate with the plain translator, which only a text task's bare text gets directly."""
        stored, engine = self._stored, self._engine
        split = stored.record.split if options.split is None else options.split
        is_wrapped = self.task == "translation" or split or self._protect or self._has_lookups
        if is_wrapped or any(segment.codes or segment.max_length for segment in segments):
            from transformer.localisation.translating.stages import Stages
            from transformer.pipeline.translation.wrapping import as_model

            model = as_model(stored, engine, options, n_best)
            return Stages(self._rules, model, split).candidates(segments)
        texts = [
            self._as_read(segment.text) if segment.text.strip() else "" for segment in segments
        ]
        found = iter(plain.translate(stored, engine, list(filter(None, texts)), options, n_best))
        return [next(found) if text else [Candidate("", origin=Origin.COPY)] for text in texts]

    def paragraphs(self, segment: Segment) -> list[Segment]:
        """Return the lines of a text that can be translated apart with the same outcome."""
        from transformer.localisation.translating import layout

        if self._rules.memory.find(segment, self._rules.protect).translation is not None:
            return [segment]
        groups = layout.line_groups(segment.text, self._rules, split=False)
        return [dataclasses.replace(segment, text="\n".join(group)) for group in groups]

    @takes(FileOptions)
    def translate_file(
        self,
        input: str | os.PathLike[str],
        output: str | os.PathLike[str] | None = None,
        **options: "Unpack[FileKeywords]",
    ) -> "Summary":
        """Translate a file, or those of a folder, into the same format. Returns a summary.

        The keywords are flags of `translate.py`, such as `in_place` and `overwrite`. With neither
        `output` nor `in_place`, it writes to standard output. A bad file in a folder raises an
        `InputError` once the others are done.
        """
        summary = self.translate_files({**options, "input": input, "output": output})
        for note in summary.notes:
            console.warn(note)
        for finding in [] if options.get("check") else summary.findings:
            console.warn(f"{finding}.")
        for place, result in summary.untranslated:
            console.warn(f"{place} is left untranslated: {'; '.join(result.warnings)}.")
        return summary

    def translate_files(self, given: Mapping[str, Any], to_screen: bool = True) -> "Summary":
        """Do the work of `translate_file`, and leave it to the caller to tell of the outcome."""
        from transformer.localisation.files import translate_files
        from transformer.localisation.jobs import LANGUAGE, check_plan, plan_jobs
        from transformer.localisation.translating.memory import Memory
        from transformer.pipeline.translation.wrapping import check_language

        options = FileOptions.of(given)
        if options.output and (language := self._stored.record.target_lang):
            options = dataclasses.replace(
                options, output=options.output.replace(LANGUAGE, language)
            )
        if options.paragraphs is None and self.task == "text":
            options = dataclasses.replace(options, paragraphs=False)
        decoding = {k: v for k, v in given.items() if k in DecodingOptions.declared()}
        plan = plan_jobs(options, self._rules.languages[0], to_screen)
        check_plan(plan, options, self._options.lookups)
        is_open = self._undirected.record.has_choice_of_direction and not self._options.target_lang

        @functools.cache
        def direction(declared: Languages) -> "tuple[Languages, Translate]":
            translator = copy.copy(self)
            if declared[1]:
                translator = Translator(self._undirected, self._options, declared)
            rules = translator._rules
            jobs = [job for job in plan.all if job.existing and declared_by(job) == declared]
            existing = (entry for job in jobs for entry in job.existing_entries(rules.languages[1]))
            translator._rules = dataclasses.replace(rules, memory=Memory(existing, rules.memory))
            translator._has_lookups = bool(translator._has_lookups or jobs)
            return rules.languages, functools.partial(translator.results, **decoding)

        @functools.cache
        def declared_by(job: "Job") -> Languages:
            return job.languages() if is_open else (None, None)

        def direction_for(job: "Job") -> "tuple[Languages, Translate]":
            if self.task == "translation" and not self._undirected.record.target_lang:
                wanted = self._options.target_lang or job.languages()[1]
                known = [entry.target for entry in job.existing_entries(None)]
                check_language(job.output or job.file, wanted, known, self._written_language)
            return direction(declared_by(job))

        return translate_files(plan, options, direction_for)

    @takes(DecodingOptions)
    def hypotheses(
        self, sentence: str, *, n_best: int = 1, **options: "Unpack[SearchKeywords]"
    ) -> list[Hypothesis]:
        """Return the best translations of one sentence, best first; none for a blank one."""
        decoding = _decoding({"split": False, **options}, n_best)
        (text,) = _texts([sentence])
        segment = Segment(text if self._stored.record.verbatim else text.replace("\n", " "))
        (found,) = self._candidates([segment], decoding, n_best)
        penalty = decoding.length_penalty
        _warn(1, result_of(sentence, found, penalty, self._options.min_score, False).warnings)
        return [c.as_hypothesis(penalty) for c in found if c.text or c.origin is Origin.MODEL]

    @overload
    def score(self, sources: str, targets: str) -> float: ...  # type: ignore[overload-overlap]

    @overload
    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]: ...

    def score(
        self, sources: str | Iterable[str], targets: str | Iterable[str]
    ) -> float | list[float]:
        """Return the natural-log probability of each target and its end token, given its source."""
        left, right = self._whole(sources, "source"), self._whole(targets, "target")
        if len(left) != len(right):
            raise InputError(f"There are {len(left)} sources but {len(right)} targets.")
        pairs = list(zip(left, right, strict=True))
        sizes = [2 * max(map(len, pair)) + 2 for pair in pairs]
        scores = in_batches(
            lambda batch: self._engine.score(*zip(*batch, strict=True)), pairs, sizes
        )
        return scores[0] if isinstance(sources, str) else scores

    def attention(
        self, source: str, target: str | None = None, *, each_head: bool = False
    ) -> np.ndarray:
        """Return the cross-attention, averaged over heads and layers.

        `target` defaults to the translation. The array has a row for each of
        `tokens(target, side="target")` and a column for each of `tokens(source)`.
        With `each_head`, two axes come before those: layers and heads. Only
        TensorFlow gives it, so the first call may take seconds.
        """
        if target is None:
            target = self.results(source, split=False)[0].translation
        weights = self._tensorflow.attention(
            *self._whole([source], "source"), *self._whole([target], "target")
        )
        return weights if each_head else weights.mean((0, 1))

    def tokens(self, text: str, *, side: str = "source") -> list[str]:
        """Return the pieces of `text`, with a source's tags in front and the end token behind."""
        (ids,), tokenizer = self._whole([text], side), self._tokenizer(side)
        tags = self._stored.tags.source if side == "source" else ()
        return tokenizer.pieces([*tags, *ids, tokenizer.special.end])

    @functools.cached_property
    def _tensorflow(self) -> TensorFlowEngine:
        if isinstance(self._engine, TensorFlowEngine):
            return self._engine
        return TensorFlowEngine(self._stored, "cpu")

    @functools.cached_property
    def _rules(self) -> "Rules":
        from transformer.pipeline.translation.wrapping import rules_for

        return rules_for(self._stored, self._options, self._protect, self._written_language)

    def _written_language(self) -> str | None:
        """Return the language that a model seems to write, which it may not have stored."""
        from transformer.pipeline.translation.wrapping import written_language

        return written_language(self._stored, self._engine)

    def _as_read(self, text: str) -> str:
        return normalize(text, self._stored.record.verbatim)

    def _tokenizer(self, side: str) -> Tokenizer:
        if side not in ("source", "target"):
            raise InputError(f"side must be 'source' or 'target', not {side!r}.")
        return getattr(self._stored.tokenizers, side)

    def _whole(self, texts: str | Iterable[str], side: str) -> list[list[int]]:
        """Return the ids of texts that cannot be taken in pieces."""
        sentences = self._tokenizer(side).encode(map(self._as_read, _texts(texts)))
        if side == "source":
            sentences = [ids[: self._stored.record.truncate_at] for ids in sentences]
        longest, limit = max(map(len, sentences), default=0), self._stored.position_limit
        if longest > limit:
            raise InputError(
                f"A text has {longest:,} tokens, and the limit is {limit:,}. Split it."
            )
        return sentences


def _decoding(given: Mapping[str, Any], n_best: int) -> DecodingOptions:
    """Return one call's options. A beam that is not given grows to hold `n_best`."""
    options = DecodingOptions.of(given)
    if options.is_sampling and given.get("beam") not in (None, 1):
        raise InputError("Sampling takes the place of beam search, so leave --beam out.")
    beam = max(options.beam, n_best) if given.get("beam") is None else options.beam
    if n_best < 1 or (n_best > beam and not options.is_sampling):
        raise InputError(f"n_best (--n-best) must be from 1 to the beam of {beam}, not {n_best}.")
    return dataclasses.replace(options, beam=beam)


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
