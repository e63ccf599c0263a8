"""The plan of a new run: its data, its tokenizers, and every setting that the user left open."""

import contextlib
import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer import devices, machine
from transformer.config.architecture import check_heads
from transformer.config.options import SIZES, TrainOptions
from transformer.console import Say, count, warn
from transformer.data import monolingual, overlap
from transformer.data.corpus import Corpus, Text
from transformer.data.prepared import TextSetup
from transformer.data.sources import SPLIT_NAMES, Sources
from transformer.engines.custom import Builder, builders
from transformer.errors import InputError
from transformer.pipeline import directions, recipes, remembering, speed, stages, start, tokenizers
from transformer.pipeline.recipes import Hardware, Settings, Workload
from transformer.pipeline.stages import BackTranslation
from transformer.storage.record import Data, Record, Run, Sides, Tags
from transformer.storage.run_folder import describe, digest
from transformer.storage.stored_model import StoredModel
from transformer.translation.opening import is_auto

STARTER_NOTICE = (
    "Training on the starter corpus, a small model-written English-German demonstration. "
    "For real data, use --data FILE."
)
MASK_LETTERS = "X0123456789"
NEW_SCRIPT = 0.02  # a model that lacks more of the text's characters must learn its embeddings


@dataclass(frozen=True)
class Plan:
    options: TrainOptions  # with nothing left open
    setup: TextSetup
    run: Run
    weights: Mapping[str, np.ndarray] | None = None  # to start from
    is_resumed: bool = False
    back_translation: BackTranslation | None = None  # what is to be done before training

    @property
    def settings(self) -> Settings:
        return Settings.of(self.options)

    @property
    def corpus(self) -> Corpus:
        return self.setup.corpus

    @property
    def record(self) -> Record:
        return self.setup.record


@dataclass(frozen=True)
class _Beginning:
    """What differs between a run from nothing and one from a model."""

    choice: "_Choice"
    corpus: Corpus
    record: Record
    trained_on: np.ndarray
    weights: Mapping[str, np.ndarray] | None = None


@dataclass(frozen=True)
class _Choice:
    options: TrainOptions
    tokens_per_second: float | None
    back_translation: BackTranslation | None


@dataclass(frozen=True)
class _Chooser:
    """Fills in the settings that are still open, once the corpus is known."""

    lines: list[str]  # of monolingual text
    may_measure: bool
    known_speed: float | None  # from a start on the same run that never saved
    builder: Builder | None

    def __call__(
        self, options: TrainOptions, corpus: Corpus, is_pretrained: bool = False
    ) -> _Choice:
        work, vocab_size = workload(corpus, options), len(corpus.tokenizers.target)
        if options.max_minutes and self.may_measure and not devices.in_cluster():
            shape = recipes.choose_shape(options, work, vocab_size)
            measured = self.known_speed or speed.measure(shape, options, corpus, self.builder)
            work = dataclasses.replace(work, speed=measured)
        if not self.lines:
            return _Choice(
                recipes.choose(options, work, vocab_size, is_pretrained), work.speed, None
            )
        options, back = stages.choose(options, work, vocab_size, is_pretrained, self.lines)
        return _Choice(options, work.speed, back)


def plan_new_run(
    given: dict[str, Any], found: Record | None, say: Say, may_measure: bool = True
) -> Plan:
    presets = recipes.PAPER if given.get("recipe") == "paper" else {}
    options = TrainOptions.of({**presets, **given})
    sources, model = _checked_before_reading(options, given, say)
    with contextlib.ExitStack() as stack:
        text = Text(sources, options, stack)
        if options.init_from and not model:  # "auto" waited for the data's languages
            model = start.open_start(options.init_from, sources.languages, say)
        lines = text.monolingual(say) if options.monolingual else []
        known_speed = None
        if lines and found and found.run and not options.overwrite:
            known_speed = found.run.tokens_per_second
        builder = next(iter(builders(options.architecture)), None)
        choose = _Chooser(lines, may_measure, known_speed, builder)
        if model:
            beginning = _from_model(model, given, sources, text, choose, say)
        else:
            beginning = _from_nothing(options, sources, text, choose, say)
    if text.task == "text":
        reason = f", because {text.task_reason}" if text.task_reason else ""
        say(f"Task: text{reason}. The model gets each input whole and unchanged (--task).")
    else:
        say("Task: translation (--task).")

    corpus, record = beginning.corpus, beginning.record
    options = dataclasses.replace(
        beginning.choice.options,
        task=text.task,
        protect=text.protect,
        max_length_ratio=text.max_length_ratio,
    )
    _check_memory(record, options)
    content = dict(sources.fingerprints)
    if model:
        content["weights"] = start.fingerprint(model)
    if own_tokenizer := tokenizers.fingerprint(options.tokenizer):
        content["tokenizer"] = own_tokenizer
    if options.monolingual:
        content["monolingual"] = monolingual.fingerprint(options)
    stored = remembering.storable(options)
    run = Run(
        stored,
        given=tuple(sorted(given.keys() & stored.keys())),
        cache=digest(json.dumps([content, dataclasses.asdict(record.tokenizers)]).encode())[:16],
        sampled_softmax=not model,  # a trained model finds likely what the new targets lack
        tokens_per_second=beginning.choice.tokens_per_second,
    )
    longest = max(record.longest.both())
    record = dataclasses.replace(
        record,
        task=text.task,
        protect=text.protect,
        split=text.task == "translation",
        longest=Sides(longest, longest) if options.both_directions else record.longest,
        data=Data(sources.starter, len(corpus.splits["train"][1]), content),
        run=run,
    )
    setup = TextSetup(record, corpus, beginning.trained_on, found)
    return Plan(options, setup, run, beginning.weights, False, beginning.choice.back_translation)


def workload(corpus: Corpus, options: TrainOptions) -> Workload:
    pairs = len(corpus.splits["train"][1])
    return Workload(pairs, corpus.epoch_tokens(options), Hardware.of(options.device))


def _checked_before_reading(
    options: TrainOptions, given: Mapping[str, Any], say: Say
) -> tuple[Sources, StoredModel | None]:
    """Check the options and open the starting model, so that a mistake waits for no long read."""
    _, d_model, heads, _ = SIZES.get(options.size or "", (None,) * 4)
    width, heads = options.d_model or d_model, options.num_heads or heads
    if width and heads and not options.init_from:
        check_heads(width, heads)
    if options.prefix is not None and not options.init_from:
        raise InputError("--prefix tells a pretrained model its task, so it needs --init-from.")
    if options.recipe == "paper" and options.init_from:
        raise InputError("--recipe paper trains from nothing. Leave it or --init-from out.")
    if options.tokenizer and options.init_from:
        raise InputError(
            "--init-from keeps the model's shape and tokenizer: leave --tokenizer out."
        )
    if options.monolingual and (options.both_directions or devices.in_cluster()):
        raise InputError("--monolingual trains one direction, on one machine. Leave it out.")
    if options.tokenizer:
        tokenizers.check(options.tokenizer, options)
    sources, model = Sources(options), None
    if sources.starter:
        say(STARTER_NOTICE)
    if options.device not in ("auto", "cpu"):
        Hardware.of(options.device)
    if options.init_from and not is_auto(options.init_from):
        model = start.open_start(options.init_from, sources.languages, say)
        start.check_shape(model, given)
    return sources, model


def _from_nothing(
    options: TrainOptions, sources: Sources, text: Text, choose: _Chooser, say: Say
) -> _Beginning:
    text.check(sources.languages)
    hardware, both = Hardware.of(options.device), options.both_directions
    wanted = options.vocab_size or recipes.choose_vocab_size(text.count, text.size, hardware)
    sample = text.sample()
    tags = directions.tag_pieces(sources.languages) if both else []
    kind = options.tokenizer or tokenizers.choose(sample, both or bool(choose.lines))
    if choose.lines:  # two lines for each pair at most, so that the source keeps its pieces
        tags = list(stages.TAGS)
        sample = [*sample, *(("", line) for line in choose.lines[: 2 * len(sample)])]
    corpus = text.tokenized(tokenizers.make(kind, sample, wanted, tags), say)
    source, target = corpus.tokenizers.both()

    choice = choose(dataclasses.replace(options, tokenizer=kind), corpus)
    vocab_sizes = len(source), None if source is target else len(target)
    record = Record(
        source_lang=sources.languages[0],
        target_lang=sources.languages[1],
        architecture=Settings.of(choice.options).architecture(*vocab_sizes),
        tokenizers=describe(corpus.tokenizers),
        longest=_longest(corpus, Sides(0, 0)),
        protect=text.protect,
    )
    record = directions.with_both(record, source) if both else record
    return _Beginning(choice, corpus, record, text.source_hashes()["train"])


def _from_model(
    model: StoredModel,
    given: dict[str, Any],
    sources: Sources,
    text: Text,
    choose: _Chooser,
    say: Say,
) -> _Beginning:
    from transformer.pretrained.growing import grow

    start.check_shape(model, given)
    prefix = given.get("prefix")
    record = start.directed(model, sources.languages, prefix is not None, say)
    text.check((record.source_lang, record.target_lang))
    text.leave_out_of_validation(overlap.trained_on(model))
    if given.get("both_directions"):
        directions.check_way_back(record)
    if record.origin:
        say(f"Starting from {record.origin}.")

    letters = Sides(Counter[str](prefix or ""), Counter[str]())
    masks = [(MASK_LETTERS, MASK_LETTERS)] if text.protect else []
    for source, target in itertools.chain(
        text.pairs(), masks, (("", line) for line in choose.lines)
    ):
        letters.source.update(source)
        letters.target.update(target)
    grown = grow(model, Sides(set(letters.source), set(letters.target)))
    corpus = text.tokenized(grown.tokenizers, say)
    if grown.added:
        shown = " ".join(filter(str.isprintable, grown.added[:30]))
        more = " ..." if len(grown.added) > 30 else ""
        say(
            f"Added {count(len(grown.added), 'piece')} for characters that it lacked: {shown}{more}"
        )

    presets, work = start.inherited(model, given), workload(corpus, TrainOptions.of(given))
    if record.origin:
        is_new_script = any(
            sum(side[letter] for letter in grown.added) > NEW_SCRIPT * side.total()
            for side in letters.both()
        )
        presets = recipes.pretrained(given, work, is_new_script) | presets
    choice = choose(TrainOptions.of({**presets, **given}), corpus, bool(record.origin))

    hashes = text.source_hashes()
    for split in hashes.keys() - {"train"}:
        if warning := overlap.warning(model, hashes[split], f"of {SPLIT_NAMES[split]}"):
            warn(warning)
    if prefix:
        (ids,) = grown.tokenizers.source.encode([prefix.strip()])
        record = dataclasses.replace(record, tags=Tags(tuple(ids)))
    record = dataclasses.replace(
        record,
        architecture=grown.architecture,
        tokenizers=describe(grown.tokenizers),
        longest=_longest(corpus, record.longest),
    )
    trained_on = np.concatenate([hashes["train"], overlap.trained_on(model)])
    return _Beginning(choice, corpus, record, trained_on, grown.weights)


def _check_memory(record: Record, options: TrainOptions) -> None:
    """Refuse a model that cannot be trained in this machine's memory."""
    if not (shape := record.architecture):
        return
    frozen = shape.embedding_count if "embeddings" in options.freeze else 0
    copies = machine.training_copies(shape.weight_count, frozen, options.average)
    advice = "Lower --d-model, --d-ff or --num-layers."
    advice = "Choose a smaller model." if options.init_from else advice
    on_host = 2 if Hardware.of(options.device).accelerators else copies
    machine.check_memory(shape.weight_count, on_host, "Training", advice)


def _longest(corpus: Corpus, before: Sides[int]) -> Sides[int]:
    source, target = (int(side.lengths.max()) for side in corpus.splits["train"])
    return Sides(max(source, before.source), max(target, before.target))
