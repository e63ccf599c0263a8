"""`--monolingual`: train the reverse direction, translate the text, and mix it with real pairs.

Each stage leaves its result in the run's folder, so a run that is killed goes on where it was.
"""

import dataclasses
import json
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from transformer import machine
from transformer.config.translation_options import DecodingOptions
from transformer.console import Say, count
from transformer.errors import InputError
from transformer.pipeline import stages, start
from transformer.pipeline.building import build_trainer
from transformer.pipeline.data.corpus import tokenized
from transformer.pipeline.data.prepared import TextSetup
from transformer.pipeline.engines.custom import with_code
from transformer.pipeline.engines.selection import open_engine
from transformer.pipeline.new_run import Plan
from transformer.pipeline.preparing import batches_of, prepare_batches
from transformer.pipeline.translation import opening, plain
from transformer.reading.request import Pair
from transformer.storage import files
from transformer.storage.record import Sides, Tags
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize
from transformer.text.results import Problem
from transformer.training.batching import both_ways, tagged, together


@dataclass
class _Done:
    """What the first two stages have done, and have spent of the budget."""

    is_trained: bool = False
    is_translated: bool = False
    epochs: int = 0
    steps: int = 0
    seconds: float = 0.0
    seconds_translating: float = 0.0
    start_chrf: float | None = None  # of the model in --init-from, in the forward direction
    is_start_better: bool = False  # than the first stage's model, in that direction

    @classmethod
    def read(cls, folder: RunFolder) -> "_Done | None":
        try:
            return msgspec.json.decode(folder.stages.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return None

    def write(self, folder: RunFolder) -> None:
        files.write_bytes(folder.stages, json.dumps(vars(self)).encode())


def with_synthetic_pairs(plan: Plan) -> Plan:
    """Do the first two stages, and return the plan of the last."""
    folder, say = plan.folder, plan.say
    with folder.training():
        if plan.back_translation:
            plan = _first_stages(plan, folder, say)
        done = _Done.read(folder)
    if not (done and done.is_translated and folder.synthetic.is_file()):
        raise InputError(
            f"{folder} has lost its synthetic pairs, so it cannot go on. Restore "
            f"{folder.synthetic.name} and {folder.stages.name}, or start anew with --overwrite."
        )
    options, corpus = plan.options, plan.corpus
    (sources, targets), _ = tokenized(
        _synthetic_pairs(folder), corpus.tokenizers, options.max_length or 1
    )
    real_sources, real_targets = corpus.splits["train"]
    repeats = stages.real_repeats(len(real_sources), len(sources))
    sources = tagged(sources, stages.tag_ids(corpus.tokenizers.source, stages.TAGS[1]))
    mixed = (
        together(*[real_sources] * repeats, sources),
        together(*[real_targets] * repeats, targets),
    )
    say(
        f"Stage 3 of 3: training on {count(len(sources), 'synthetic pair')}, and {repeats} times "
        f"on the {len(real_sources):,} real ones."
    )
    minutes = options.max_minutes
    left = dataclasses.replace(
        options,
        epochs=options.epochs and max(options.epochs - done.epochs, 1),
        max_steps=options.max_steps and max(options.max_steps - done.steps, 1),
        max_minutes=minutes and round(max(minutes - done.seconds / 60, minutes / 4), 3),
    )
    return dataclasses.replace(plan, options=left, with_synthetic=mixed)


def _first_stages(plan: Plan, folder: RunFolder, say: Say) -> Plan:
    done = _Done.read(folder)
    for path in () if done else (folder.synthetic, folder.stages):
        if path.exists():
            raise folder.foreign(path)
    plan.setup.write_record(plan.record, folder, plan.options.overwrite, say)
    if plan.options.overwrite or not done or not folder.has_stages():
        folder.clear_stages()
        done = _Done()
        done.write(folder)
    setup = dataclasses.replace(plan.setup, found=folder.read_record())  # type: ignore[arg-type]
    plan = dataclasses.replace(
        plan, setup=setup, options=dataclasses.replace(plan.options, overwrite=False)
    )

    reverse = None if done.is_trained else _pretrained_way_back(plan, say)
    if reverse is None:
        if not done.is_trained:
            _train_both_ways(plan, folder, done, say)
        reverse = with_code(StoredModel.read(folder.reverse), plan.options.architecture)
        if done.is_start_better:
            say(
                "Stage 1 did not improve the forward direction, so stage 3 starts from --init-from."
            )
        else:  # it has learnt the forward direction too
            plan = dataclasses.replace(plan, weights=reverse.weights)
    if not done.is_translated:
        _translate(plan, reverse, folder, done, say)
    return plan


def _pretrained_way_back(plan: Plan, say: Say) -> StoredModel | None:
    """Return the starting model, if it translates the other way too, or else OPUS-MT's for that."""
    source, target = plan.record.source_lang, plan.record.target_lang
    if not (plan.options.init_from and source and target):
        return None
    names = [plan.options.init_from, "auto"] if plan.record.origin else [plan.options.init_from]
    for name in names:
        try:
            languages = (target, source) if opening.is_auto(name) else (source, target)
            model = start.open_start(name, languages, say).toward(target, source)
        except InputError:
            continue
        say(f"Stage 1 of 3 is not needed: {model.folder} translates {target} to {source}.")
        return with_code(model, plan.options.architecture)
    return None


def _train_both_ways(plan: Plan, folder: RunFolder, done: _Done, say: Say) -> None:
    assert plan.back_translation
    record, corpus = plan.record, plan.corpus
    if record.tokenizers.source != record.tokenizers.target or record.chosen_tags.target:
        raise InputError(
            "--monolingual needs a model for the way back. The starting model cannot learn that, "
            "and no OPUS-MT model for it could be had. Leave --monolingual out."
        )
    options = dataclasses.replace(
        plan.back_translation.reverse,
        overwrite=False,
        stop_at=None,
        average=False,
        checkpoint_folder=folder.reverse.name,
    )
    if options.budgeted:  # only its end matters
        options = dataclasses.replace(options, valid_every_epochs=2**31, valid_every_steps=None)
    say(
        "Stage 1 of 3: training both directions on the real pairs, with "
        f"{stages.REVERSE_SHARE:.0%} of the budget. Translating the text back and the last stage "
        "share the rest."
    )
    back = tuple(stages.tag_ids(corpus.tokenizers.source, stages.TAGS[0]))
    longest = max(record.longest.both())
    reverse_record = dataclasses.replace(
        record,
        source_lang=record.target_lang,
        target_lang=record.source_lang,
        tags=Tags(back),
        directions=(),
        longest=Sides(longest, longest),
        run=None,
    )
    stage = dataclasses.replace(
        plan, options=options, setup=TextSetup(reverse_record, corpus, None)
    )
    repeats = stages.reverse_repeats(options)
    both = both_ways(*corpus.splits["train"], record.chosen_tags.source, back, repeats)
    valid_sources, valid_targets = corpus.splits["valid"]
    trainer = build_trainer(stage)

    # Fine-tuning must never end below its start, and this stage may harm the forward direction.
    forward = prepare_batches(plan).valid if plan.options.init_from else None
    if forward and done.start_chrf is None:
        done.start_chrf = trainer.evaluate(forward)["chrf"]
        done.write(folder)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is already finished")  # if it was killed just then
        history = trainer.fit(
            batches_of(both, (), stage, is_held_out=False),
            batches_of((valid_targets, valid_sources), back, stage, is_held_out=True),
            test_data=forward,
        )
    if done.start_chrf is not None:
        done.is_start_better = history[-1]["test_chrf"] < done.start_chrf
    done.is_trained = True
    done.epochs, done.steps, done.seconds = len(history), trainer.step, trainer.seconds
    done.write(folder)


def _translate(plan: Plan, reverse: StoredModel, folder: RunFolder, done: _Done, say: Say) -> None:
    """Append to the synthetic pairs a chunk at a time. A chunk that was cut short is done again."""
    assert plan.back_translation
    lines, minutes = plan.back_translation.lines, plan.options.max_minutes
    shape = reverse.record.architecture
    chunk = 200 if shape and machine.is_large(shape.weight_count) else 2000
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        engine = open_engine(reverse, "auto", "auto")
    say(
        f"Stage 2 of 3: translating up to {count(len(lines), 'line')} back, into "
        f"{folder.synthetic.name}."
    )
    with files.naming(folder.synthetic), folder.synthetic.open("a+b") as file:
        files.keep_private(folder.synthetic)
        file.seek(0)
        ends = [file.tell() for row in iter(file.readline, b"") if row.endswith(b"\n")]
        first = len(ends) // chunk * chunk
        file.truncate(ends[first - 1] if first else 0)
        for group in (lines[i : i + chunk] for i in range(first, len(lines), chunk)):
            if minutes and done.seconds_translating > stages.TRANSLATING_SHARE * minutes * 60:
                break
            began = time.monotonic()
            candidates = plain.translate(
                reverse, engine, group, DecodingOptions(beam=stages.BEAM), 1
            )
            for line, (best,) in zip(group, candidates, strict=True):
                source = "" if best.has(Problem.UNENDED) else normalize(best.text)
                file.write(f"{source}\t{line}\n".encode())
            file.flush()
            done.seconds_translating += time.monotonic() - began
            done.write(folder)
    done.is_translated, done.seconds = True, done.seconds + done.seconds_translating
    done.write(folder)


def _synthetic_pairs(folder: RunFolder) -> Iterator[Pair]:
    with folder.synthetic.open(encoding="utf-8", newline="\n") as file:
        for row in file:
            source, _, target = row.removesuffix("\n").partition("\t")
            if source:
                yield source, target
