"""The plan of a new run: its data, and every setting that the user left open."""

import dataclasses
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer import devices, machine
from transformer.config.architecture import check_heads
from transformer.config.options import SIZES, TrainOptions
from transformer.console import Say, silent
from transformer.console import say as say_aloud
from transformer.errors import InputError
from transformer.pipeline import recipes, remembering, speed, stages, start, tokenizers
from transformer.pipeline.corpora.sources import Sources
from transformer.pipeline.data.corpus import Corpus, Split
from transformer.pipeline.data.prepared import TextSetup
from transformer.pipeline.engines.custom import Builder, builder_for, can_rotate, needs_code
from transformer.pipeline.new_data import NewData, read_new_data
from transformer.pipeline.recipes import Hardware, Workload
from transformer.pipeline.second_process import while_tensorflow_loads
from transformer.pipeline.stages import BackTranslation
from transformer.pipeline.translation.opening import is_auto
from transformer.storage.record import CustomModel, Record, Run
from transformer.storage.run_folder import RunFolder, digest
from transformer.storage.stored_model import StoredModel

STARTER_NOTICE = (
    "Training on the starter corpus, a small model-written English-German demonstration. "
    "For real data, use --data FILE."
)


@dataclass(frozen=True)
class Plan:
    options: TrainOptions  # with nothing left open
    setup: TextSetup
    run: Run
    builder: Builder | None = None  # of the user's own model
    weights: Mapping[str, np.ndarray] | None = None  # to start from
    is_resumed: bool = False
    back_translation: BackTranslation | None = None  # what is to be done before training
    with_synthetic: Split | None = None  # the pairs to train on, once that is done

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.options.checkpoint_folder)

    @property
    def say(self) -> Say:
        return silent if self.options.quiet else say_aloud

    @property
    def corpus(self) -> Corpus:
        return self.setup.corpus

    @property
    def record(self) -> Record:
        return self.setup.record


def plan_new_run(
    given: dict[str, Any], found: Record | None, say: Say, may_measure: bool = True
) -> Plan:
    presets = recipes.PAPER if given.get("recipe") == "paper" else {}
    options, builder = TrainOptions.of({**presets, **given}), builder_for(given)
    sources, model = _checked_before_reading(options, given, say)
    read = functools.partial(read_new_data, options, given, sources, model, say)
    data = while_tensorflow_loads(read, options)
    options, corpus, record, lines = data.options, data.corpus, data.record, data.monolingual

    work, vocab_size = Workload.of(corpus, options, record), len(corpus.tokenizers.target)
    if builder and not options.positions:
        options = _with_positions_for(builder, options, work, data, say)
    if options.max_minutes and may_measure and not devices.in_cluster():
        # Back-translation's later stages must be planned as its first was.
        earlier = found.run if lines and found and not options.overwrite else None
        measured = earlier.tokens_per_second if earlier else None
        shaped = recipes.with_shape(options, work, vocab_size)
        work = dataclasses.replace(work, speed=measured or speed.measure(shaped, corpus, builder))
    back_translation = None
    if lines:
        is_pretrained = bool(record.origin)
        options, back_translation = stages.choose(options, work, vocab_size, is_pretrained, lines)
    else:
        options = recipes.choose(options, work, vocab_size, bool(record.origin))
    record = _with_model(record, options, corpus, builder)
    _check_memory(record, options)

    stored = remembering.storable(options)
    cached = [record.data.content, dataclasses.asdict(record.tokenizers)]
    run = Run(
        stored,
        given=tuple(sorted(given.keys() & stored.keys())),
        cache=digest(json.dumps(cached).encode())[:16],
        sampled_softmax=not options.init_from,  # a trained model finds likely what targets lack
        tokens_per_second=work.speed,
    )
    setup = TextSetup(dataclasses.replace(record, run=run), corpus, data.trained_on, found)
    return Plan(options, setup, run, builder, data.weights, back_translation=back_translation)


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
        start.inherited(model, given)
        shape = model.record.architecture
        if options.dataset and shape:  # reading a dataset starts TensorFlow
            devices.strategy_for(options.device, shape.weight_count)
    return sources, model


def _with_positions_for(
    builder: Builder, options: TrainOptions, work: Workload, data: NewData, say: Say
) -> TrainOptions:
    """Choose sinusoids for a user's model in which the recipe's rotary positions would be lost."""
    source, target = map(len, data.corpus.tokenizers.both())
    record = _with_model(data.record, recipes.choose(options, work, target), data.corpus, builder)
    shape = record.architecture
    if not (shape and record.custom and shape.style.positions == "rotary"):
        return options
    if builder.takes_settings:
        with devices.strategy_for(options.device, shape.weight_count).scope():
            model = builder((source, target), record.custom.settings, options.seed)
        if can_rotate(model):
            return options
        say(
            "Rotary positions need our own attention and positions, so this model gets sinusoids. "
            "To compare it fairly, give its baseline --positions interleaved."
        )
    return dataclasses.replace(options, positions="interleaved")


def _with_model(
    record: Record, options: TrainOptions, corpus: Corpus, builder: Builder | None
) -> Record:
    """Note the model in the record: a new one's shape, and the user's function if there is one."""
    if not options.init_from:
        source, target = corpus.tokenizers.both()
        sizes = len(source), None if source is target else len(target)
        record = dataclasses.replace(record, architecture=recipes.architecture_of(options, *sizes))
    if record.custom and not builder:
        raise needs_code(options.init_from, record.custom.name)
    if not builder:
        return record
    settings = record.custom.settings if record.custom else {}
    if builder.takes_settings:
        settings = settings | model_keywords(record, options)
    return dataclasses.replace(record, custom=CustomModel(builder.name, settings))


def model_keywords(record: Record, options: TrainOptions) -> dict[str, Any]:
    """Return the keywords that make a `Transformer` the one that a run describes."""
    if record.architecture is None:
        return {}
    rates = {"dropout": options.dropout, "word_dropout": options.word_dropout}
    return {**record.architecture.keywords(), **rates, "exact_dropout": options.recipe == "paper"}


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
