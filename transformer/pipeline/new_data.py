"""The data of a new run: read, cleaned, tokenized, and described in a record."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from transformer.config.options import TrainOptions
from transformer.console import Say, count, warn
from transformer.pipeline import directions, recipes, stages, start, tokenizers
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources
from transformer.pipeline.data import monolingual, overlap
from transformer.pipeline.data.corpus import Corpus, Text
from transformer.pipeline.recipes import Hardware, Workload
from transformer.storage.record import Data, Record, Sides, Tags
from transformer.storage.run_folder import describe
from transformer.storage.stored_model import StoredModel

NEW_SCRIPT = 0.02  # a model that lacks more of the text's characters must learn its embeddings


@dataclass(frozen=True)
class NewData:
    options: TrainOptions  # with all that the text and a starting model settle
    corpus: Corpus
    record: Record  # as yet without a run, or a new model's shape
    trained_on: np.ndarray  # the hashes of the sources
    monolingual: list[str]
    weights: Mapping[str, np.ndarray] | None  # to start from


def read_new_data(
    options: TrainOptions,
    given: dict[str, Any],
    sources: Sources,
    model: StoredModel | None,
    say: Say,
    hardware: Callable[[], Hardware],
) -> NewData:
    """Tokenize the sources, for a starting `model` or for a new one."""
    weights = None
    with contextlib.ExitStack() as stack:
        text = Text(sources, options, stack)
        if options.init_from and not model:  # "auto" waited for the data's languages
            model = start.open_start(options.init_from, sources.languages, say)
        lines = text.monolingual(say) if options.monolingual else []
        if model:
            options, corpus, record, weights = _from_model(model, given, sources, text, lines, say)
        else:
            options, corpus, record = _from_nothing(options, sources, text, lines, say, hardware)
        trained_on = text.source_hashes()["train"]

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

    content = dict(sources.fingerprints)
    if model:
        content["weights"] = start.fingerprint(model)
        trained_on = np.concatenate([trained_on, overlap.trained_on(model)])
    if own_tokenizer := tokenizers.fingerprint(options.tokenizer):
        content["tokenizer"] = own_tokenizer
    if options.monolingual:
        content["monolingual"] = monolingual.fingerprint(options)
    longest = max(record.longest.both())
    # A translator finds its columns in another file by their languages.
    has_columns = sources.reader and (text.task == "text" or options.columns)
    record = dataclasses.replace(
        record,
        task=text.task,
        targets=text.kinds.target,
        protect=text.protect,
        split=text.task == "translation",
        verbatim=text.verbatim,
        columns=sources.reader.columns if sources.reader and has_columns else None,
        truncate_at=text.max_length if options.truncate else None,
        longest=Sides(longest, longest) if options.both_directions else record.longest,
        data=Data(sources.starter, len(corpus.splits["train"][1]), content),
    )
    return NewData(options, corpus, record, trained_on, lines, weights)


def _from_nothing(
    options: TrainOptions,
    sources: Sources,
    text: Text,
    lines: list[str],
    say: Say,
    hardware: Callable[[], Hardware],
) -> tuple[TrainOptions, Corpus, Record]:
    """Learn the tokenizers, from the pairs and any monolingual `lines`, and tokenize the corpus."""
    text.check(sources.languages)
    both = options.both_directions
    wanted = options.vocab_size or recipes.choose_vocab_size(text.count, text.size, hardware)
    sample = text.sample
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
        work = Workload.of(corpus, TrainOptions.of(given), record)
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


def _longest(corpus: Corpus, before: Sides[int]) -> Sides[int]:
    source, target = (int(side.lengths.max()) for side in corpus.splits["train"])
    return Sides(max(source, before.source), max(target, before.target))
