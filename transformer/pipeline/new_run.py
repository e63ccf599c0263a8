"""The plan of a new run: its data, its tokenizers, and every setting that the user left open."""

import contextlib
import dataclasses
import itertools
import json
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer import machine
from transformer.config.architecture import check_heads
from transformer.config.options import SIZES, TrainOptions
from transformer.console import Say, count
from transformer.data import overlap
from transformer.data.corpus import Corpus, Text
from transformer.data.sources import SPLIT_NAMES, Sources
from transformer.errors import InputError
from transformer.pipeline import defaults, directions, settings, start, tokenizers
from transformer.storage.record import Data, Record, Run, Sides, Tags
from transformer.storage.run_folder import describe, digest
from transformer.storage.stored_model import StoredModel

STARTER_NOTICE = (
    "Training on the starter corpus, a small model-written English-German demonstration. "
    "For real data, use --data FILE."
)
MASK_LETTERS = "X0123456789"
NEW_SCRIPT = 0.02  # a model that lacks more of the text's characters must learn its embeddings


@dataclass(frozen=True)
class Plan:
    options: TrainOptions
    corpus: Corpus
    record: Record
    found: Record | None  # the folder's, as it was
    trained_on: np.ndarray | None  # hashes of sources, unless the folder has them
    weights: Mapping[str, np.ndarray] | None = None  # to start from
    resumed: bool = False
    cached: bool = False


def plan_new_run(given: dict[str, Any], found: Record | None, say: Say) -> Plan:
    options = TrainOptions.of(given)
    sources, model = _checked_before_reading(options, say)
    inherited = start.inherited(model, given) if model else {}
    with contextlib.ExitStack() as stack:
        text = Text(sources, options, stack)
        if options.init_from and not model:  # it waited for the data's languages
            model = start.open_start(options.init_from, sources.languages, say)
            inherited = start.inherited(model, given)
        if model:
            plan = _from_model(model, given, inherited, sources, text, say)
        else:
            plan = _from_nothing(options, sources, text, say)

    if text.task == "text":
        reason = f", because {text.task_reason}" if text.task_reason else ""
        say(f"Task: text{reason}. The model gets each input whole and unchanged (--task).")
    else:
        say("Task: translation (--task).")
    options = dataclasses.replace(
        plan.options, task=text.task, protect=text.protect, max_length_ratio=text.max_length_ratio
    )
    record = dataclasses.replace(
        plan.record, task=text.task, protect=text.protect, split=text.task == "translation"
    )
    if options.both_directions:
        longest = max(record.longest.both())
        record = dataclasses.replace(record, longest=Sides(longest, longest))
    copies = 2 if defaults.hardware(options).accelerators else 5 + machine.streams()
    advice = "Choose a smaller model." if model else "Lower --d-model, --d-ff or --num-layers."
    machine.check_memory(record.architecture.weight_count, copies, "Training", advice)
    content = {**sources.fingerprints, **({"weights": start.fingerprint(model)} if model else {})}
    if own := tokenizers.fingerprint(options.tokenizer):
        content["tokenizer"] = own
    stored = settings.storable(options)
    run = Run(
        stored,
        given=tuple(sorted(given.keys() & stored.keys())),
        cache=digest(json.dumps([content, dataclasses.asdict(record.tokenizers)]).encode())[:16],
        sampled_softmax=not model,  # a trained model finds likely what the new targets lack
    )
    data = Data(sources.starter, len(plan.corpus.splits["train"][1]), content)
    record = dataclasses.replace(record, data=data, run=run)
    return dataclasses.replace(plan, options=options, record=record, found=found)


def _checked_before_reading(options: TrainOptions, say: Say) -> tuple[Sources, StoredModel | None]:
    """A mistake should not wait for a long read."""
    _, d_model, heads, _ = SIZES.get(options.size or "", (None,) * 4)
    width, heads = options.d_model or d_model, options.num_heads or heads
    if width and heads and not options.init_from:
        check_heads(width, heads)
    if options.prefix is not None and not options.init_from:
        raise InputError("--prefix tells a pretrained model its task, so it needs --init-from.")
    if options.tokenizer and options.init_from:
        raise InputError(
            "--init-from keeps the model's shape and tokenizer: leave --tokenizer out."
        )
    if options.tokenizer:
        tokenizers.check(options)
    sources, model = Sources(options), None
    if sources.starter:
        say(STARTER_NOTICE)
    if options.device not in ("auto", "cpu"):
        defaults.hardware(options)
    if options.init_from and not settings.is_auto(options.init_from):
        model = start.open_start(options.init_from, sources.languages, say)
    return sources, model


def _from_nothing(options: TrainOptions, sources: Sources, text: Text, say: Say) -> Plan:
    text.check(sources.languages)
    hardware = defaults.hardware(options)
    wanted = options.vocab_size or defaults.choose_vocab_size(text.count, text.size, hardware)
    sample, both = text.sample(), options.both_directions
    tags = directions.tag_pieces(sources.languages) if both else []
    kind = options.tokenizer or tokenizers.choose(sample, both)
    corpus = text.tokenized(tokenizers.make(kind, sample, wanted, tags), say)
    options = _completed(dataclasses.replace(options, tokenizer=kind), corpus)
    record = Record(
        source_lang=sources.languages[0],
        target_lang=sources.languages[1],
        architecture=defaults.architecture(options, corpus.tokenizers),
        tokenizers=describe(corpus.tokenizers),
        longest=_longest(corpus, Sides(0, 0)),
        protect=text.protect,
    )
    record = directions.with_both(record, corpus.tokenizers.source) if both else record
    return Plan(options, corpus, record, None, text.source_hashes()["train"])


def _from_model(
    model: StoredModel,
    given: dict[str, Any],
    inherited: dict[str, Any],
    sources: Sources,
    text: Text,
    say: Say,
) -> Plan:
    from transformer.pretrained.growing import grow

    prefix = given.get("prefix")
    record = start.directed(model, sources.languages, prefix is not None, say)
    text.check((record.source_lang, record.target_lang))
    if given.get("both_directions"):
        directions.check_way_back(record)
    if record.origin:
        say(f"Starting from {record.origin}.")
    letters = Sides(Counter[str](prefix or ""), Counter[str]())
    for source, target in itertools.chain(text.pairs(), [(MASK_LETTERS,) * 2] * text.protect):
        letters.source.update(source)
        letters.target.update(target)
    grown = grow(model, Sides(set(letters.source), set(letters.target)))
    corpus = text.tokenized(grown.tokenizers, say)
    if grown.added:
        shown = " ".join(filter(str.isprintable, grown.added[:30])) + " ..." * (
            len(grown.added) > 30
        )
        say(f"Added {count(len(grown.added), 'piece')} for characters that it lacked: {shown}")

    options = TrainOptions.of({**inherited, **given})
    tokens, hardware = corpus.epoch_tokens(options), defaults.hardware(options)
    if record.origin:
        new = any(sum(n[c] for c in grown.added) > NEW_SCRIPT * n.total() for n in letters.both())
        chosen = defaults.for_pretrained(given, tokens, hardware, new)
        options = TrainOptions.of({**chosen, **inherited, **given})
    hashes = text.source_hashes()
    for split in hashes.keys() - {"train"}:
        if warning := overlap.warning(model, hashes[split], f"of {SPLIT_NAMES[split]}"):
            warnings.warn(warning, stacklevel=1)
    record = dataclasses.replace(
        record,
        tags=Tags(tuple(*grown.tokenizers.source.encode([prefix.strip()])))
        if prefix
        else record.tags,
        architecture=grown.architecture,
        tokenizers=describe(grown.tokenizers),
        longest=_longest(corpus, record.longest),
    )
    trained_on = np.concatenate([hashes["train"], overlap.trained_on(model)])
    options = _completed(options, corpus)
    if record.origin and "learning_rate" not in given:
        options = defaults.gentler(options, tokens, hardware)
    return Plan(options, corpus, record, None, trained_on, grown.weights)


def _completed(options: TrainOptions, corpus: Corpus) -> TrainOptions:
    size, pairs = len(corpus.tokenizers.target), len(corpus.splits["train"][1])
    options = dataclasses.replace(options, vocab_size=options.vocab_size or size)
    return defaults.choose(options, pairs, corpus.epoch_tokens(options), defaults.hardware(options))


def _longest(corpus: Corpus, before: Sides[int]) -> Sides[int]:
    source, target = (int(side.lengths.max()) for side in corpus.splits["train"])
    return Sides(max(source, before.source), max(target, before.target))
