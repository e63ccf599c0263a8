"""The plan of a new run: its data, its tokenizers, and every setting that the user left open."""

import contextlib
import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer import devices, machine
from transformer.config.architecture import check_heads
from transformer.config.options import SIZES, TrainOptions
from transformer.console import Say, count, silent, warn
from transformer.console import say as say_aloud
from transformer.errors import InputError
from transformer.pipeline import directions, recipes, remembering, speed, stages, start, tokenizers
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources
from transformer.pipeline.data import monolingual, overlap
from transformer.pipeline.data.corpus import Corpus, Split, Text
from transformer.pipeline.data.prepared import TextSetup
from transformer.pipeline.engines.custom import Builder, builder_for, needs_code
from transformer.pipeline.recipes import Hardware, Workload
from transformer.pipeline.stages import BackTranslation
from transformer.pipeline.translation.opening import is_auto
from transformer.storage.record import CustomModel, Data, Record, Run, Sides, Tags
from transformer.storage.run_folder import RunFolder, describe, digest
from transformer.storage.stored_model import StoredModel

STARTER_NOTICE = (
    "Training on the starter corpus, a small model-written English-German demonstration. "
    "For real data, use --data FILE."
)
NEW_SCRIPT = 0.02  # a model that lacks more of the text's characters must learn its embeddings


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
    weights = back_translation = None
    with contextlib.ExitStack() as stack:
        text = Text(sources, options, stack)
        if options.init_from and not model:  # "auto" waited for the data's languages
            model = start.open_start(options.init_from, sources.languages, say)
        lines = text.monolingual(say) if options.monolingual else []
        if model:
            options, corpus, record, weights = _from_model(model, given, sources, text, lines, say)
        else:
            options, corpus, record = _from_nothing(options, sources, text, lines, say)
        trained_on = text.source_hashes()["train"]

    record = dataclasses.replace(record, task=text.task, targets=text.kinds.target)
    work, vocab_size = workload(corpus, options, record), len(corpus.tokenizers.target)
    if options.max_minutes and may_measure and not devices.in_cluster():
        # Back-translation's later stages must be planned as its first was.
        earlier = found.run if lines and found and not options.overwrite else None
        measured = earlier.tokens_per_second if earlier else None
        shaped = recipes.with_shape(options, work, vocab_size)
        work = dataclasses.replace(work, speed=measured or speed.measure(shaped, corpus, builder))
    if lines:
        is_pretrained = bool(record.origin)
        options, back_translation = stages.choose(options, work, vocab_size, is_pretrained, lines)
    else:
        options = recipes.choose(options, work, vocab_size, bool(record.origin))
    record = _with_model(record, options, corpus, builder)

    if text.task == "text":
        reason = f", because {text.task_reason}" if text.task_reason else ""
        say(f"Task: text{reason}. The model gets each input whole and unchanged (--task).")
    else:
        say("Task: translation (--task).")

    options = dataclasses.replace(
        options,
        task=text.task,
        protect=text.protect,
        max_length=text.max_length,
        max_length_ratio=text.max_length_ratio,
    )
    _check_memory(record, options)
    content = dict(sources.fingerprints)
    if model:
        content["weights"] = start.fingerprint(model)
        trained_on = np.concatenate([trained_on, overlap.trained_on(model)])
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
        tokens_per_second=work.speed,
    )
    longest = max(record.longest.both())
    # A translator finds its columns in another file by their languages.
    has_columns = sources.reader and (text.task == "text" or options.columns)
    record = dataclasses.replace(
        record,
        protect=text.protect,
        split=text.task == "translation",
        verbatim=text.verbatim,
        columns=sources.reader.columns if sources.reader and has_columns else None,
        truncate_at=text.max_length if options.truncate else None,
        longest=Sides(longest, longest) if options.both_directions else record.longest,
        data=Data(sources.starter, len(corpus.splits["train"][1]), content),
        run=run,
    )
    setup = TextSetup(record, corpus, trained_on, found)
    return Plan(options, setup, run, builder, weights, back_translation=back_translation)


def workload(corpus: Corpus, options: TrainOptions, record: Record) -> Workload:
    pairs, tokens = len(corpus.splits["train"][1]), corpus.epoch_tokens(options)
    are_short = options.tokenizer == "char" and record.targets in ("words", "symbols")
    is_spelling = are_short and options.recipe == "auto" and not options.init_from
    return Workload(pairs, tokens, Hardware.of(options.device), record.targets, is_spelling)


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


def _from_nothing(
    options: TrainOptions, sources: Sources, text: Text, lines: list[str], say: Say
) -> tuple[TrainOptions, Corpus, Record]:
    """Learn the tokenizers, from the pairs and any monolingual `lines`, and tokenize the corpus."""
    text.check(sources.languages)
    hardware, both = Hardware.of(options.device), options.both_directions
    wanted = options.vocab_size or recipes.choose_vocab_size(text.count, text.size, hardware)
    sample = text.sample()
    tags = directions.tag_pieces(sources.languages) if both else []
    kind = options.tokenizer or tokenizers.choose(text, both or bool(lines))
    if lines:  # two lines for each pair at most, so that the source keeps its pieces
        tags = list(stages.TAGS)
        sample = [*sample, *(("", line) for line in lines[: 2 * len(sample)])]
    corpus = text.tokenized(tokenizers.make(kind, text, sample, wanted, tags), say)
    source_lang, target_lang = text.languages(say)
    record = Record(
        source_lang=source_lang,
        target_lang=target_lang,
        architecture=None,  # until its shape is chosen
        tokenizers=describe(corpus.tokenizers),
        longest=_longest(corpus, Sides(0, 0)),
        protect=text.protect,
    )
    record = directions.with_both(record, corpus.tokenizers.source) if both else record
    return dataclasses.replace(options, tokenizer=kind), corpus, record


def _from_model(
    model: StoredModel,
    given: dict[str, Any],
    sources: Sources,
    text: Text,
    lines: list[str],
    say: Say,
) -> tuple[TrainOptions, Corpus, Record, Mapping[str, np.ndarray]]:
    """Add the pieces that the model lacks, tokenize the corpus, and return the first weights."""
    from transformer.pretrained.growing import grow

    presets = start.inherited(model, given)
    prefix = given.get("prefix")
    # T5 needs none of its own prefixes for a task that is not translation.
    is_other_task = text.task == "text" and len(set(sources.languages)) == 1
    is_undirected = bool(model.record.directions) and not model.record.target_lang
    is_t5 = model.record.origin is not None and model.record.origin.family == "T5"
    own_task = prefix is not None or (is_other_task and is_undirected and is_t5)
    record = start.directed(model, sources.languages, own_task, say)
    text.check((record.source_lang, record.target_lang))
    text.leave_out_of_validation(overlap.trained_on(model))
    if given.get("both_directions"):
        directions.check_way_back(record)
    if record.origin:
        say(f"Starting from {record.origin}.")

    letters = text.characters
    characters = Sides({*letters.source, *(prefix or "")}, {*letters.target, *"".join(lines)})
    grown = grow(model, characters, text.verbatim)
    corpus = text.tokenized(grown.tokenizers, say)
    if grown.added:
        added = [piece.replace("▁", " ") for piece in grown.added[:30]]
        shown = " ".join(p if p.isprintable() and p.strip() else repr(p) for p in added)
        more = " ..." if len(grown.added) > 30 else ""
        say(
            f"Added {count(len(grown.added), 'piece')} for characters that it lacked: {shown}{more}"
        )

    if record.origin:
        work = workload(corpus, TrainOptions.of(given), record)
        is_new_script = any(
            sum(side[letter] for letter in grown.added) > NEW_SCRIPT * side.total()
            for side in letters.both()
        )
        presets = recipes.pretrained(given, work, is_new_script) | presets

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
    return TrainOptions.of({**presets, **given}), corpus, record, grown.weights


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


def _longest(corpus: Corpus, before: Sides[int]) -> Sides[int]:
    source, target = (int(side.lengths.max()) for side in corpus.splits["train"])
    return Sides(max(source, before.source), max(target, before.target))
