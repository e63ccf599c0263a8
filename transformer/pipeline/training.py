"""`train`: text in, run folder out."""

import contextlib
import dataclasses
import gc
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from transformer import console, devices
from transformer.config.options import DEFAULT_FOLDER, TrainerOptions
from transformer.console import Say
from transformer.data import overlap
from transformer.data.batching import Batches, Frame, both_ways
from transformer.data.shapes import MOST_SHAPES
from transformer.engines.ctranslate2_engine import leave_copy
from transformer.errors import InputError
from transformer.pipeline import briefing, directions, final_check
from transformer.pipeline.new_run import Plan
from transformer.pipeline.plan import make_plan
from transformer.storage import caches
from transformer.storage.probe import Probe
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.storage.variables import assign_weights

if TYPE_CHECKING:
    from transformer.training.trainer import Trainer

CPU_HELD_OUT_TOKENS = 512  # small batches have less padding, and share out evenly to the cores


def train(
    data: Any = None,
    *,
    losses: Mapping[str, Callable] | None = None,
    loss_weights: Mapping[str, float] | None = None,
    metrics: Mapping[str, Callable] | Sequence[Any] | None = None,
    callbacks: Sequence[Any] = (),
    **options: Any,
) -> list[dict[str, Any]]:
    """Train a translator, or go on with the one in `checkpoint_folder`. Returns the history.

    `data` is a file of pairs, a list of such files, or a list of (source, target) strings. The
    named keywords are those of `Trainer`; the others are `train.py`'s flags, with underscores.
    """
    folder = RunFolder(options.get("checkpoint_folder") or DEFAULT_FOLDER)
    say = console.silent if options.get("quiet") else console.say
    plan = make_plan({**options, "data": data}, folder, say)
    briefing.introduce(plan, say)
    strategy = devices.get_strategy(plan.options.device, quiet=True)
    # Only now, for TensorFlow takes seconds to load, and a mistake should be answered at once.
    from transformer.training.trainer import rehearse

    if plan.options.max_minutes and not (plan.resumed or plan.options.init_from):
        from transformer.pipeline.pace import PaceCheck

        callbacks = [*callbacks, PaceCheck(plan, say)]
    extras = {"losses": losses, "loss_weights": loss_weights, "metrics": metrics}
    trainer = _trainer(plan, folder, strategy, say, callbacks=callbacks, **extras)
    plan = dataclasses.replace(plan, weights=None)  # the model has them now
    batches = _batches(plan, strategy)
    rehearse(trainer, batches["train"], batches["valid"], batches.get("test"))
    if plan.options.dry_run:
        briefing.describe_in_full(plan, say)
        return []

    chief, meet = devices.is_chief(strategy), devices.agreement(strategy)
    meet(0)  # every machine has read the folder before the chief changes it
    with folder.training() if chief else contextlib.nullcontext():
        if chief:
            _write_plan(plan, folder, say)
        meet(0)
        history = trainer.fit(batches["train"], batches["valid"], test_data=batches.get("test"))
        del trainer
        gc.collect()  # its graphs make room for the conversion
        if chief:
            _finish(plan, folder, say)
    return history


def _trainer(plan: Plan, folder: RunFolder, strategy: Any, say: Say, **extras: Any) -> "Trainer":
    from transformer.model import Transformer
    from transformer.training.trainer import Trainer

    options, tokenizer = plan.options, plan.corpus.tokenizers.target
    with strategy.scope():
        model = Transformer(
            **vars(plan.record.architecture),
            dropout=options.dropout or 0.0,
            word_dropout=options.word_dropout or 0.0,
            seed=options.seed,
        )
    if plan.weights:
        assign_weights(model, plan.weights, options.init_from)
    say(f"The model has {model.count_params():,} weights.")
    return Trainer(
        model,
        options.optimizer or "muon",
        checkpoint_folder=folder,
        end_token=tokenizer.special.end,
        detokenize=tokenizer.decode,
        **extras,
        **{name: getattr(options, name) for name in TrainerOptions.declared()},
    )


def _batches(plan: Plan, strategy: Any) -> dict[str, Batches]:
    options, tokens = plan.options, plan.options.batch_tokens
    assert tokens
    fixed = devices.fixed_shapes(strategy, options.jit_compile)
    # Held-out batches are all computed on one device, and at once.
    held_out = max(tokens // (strategy.num_replicas_in_sync * options.micro_batches), 1)
    if devices.kind(strategy) == "CPU" and not fixed:
        held_out = min(held_out, CPU_HELD_OUT_TOKENS)
    source, target = (side.special for side in plan.corpus.tokenizers.both())
    tags, run = plan.record.tags, plan.record.run
    assert tags is not None and run
    frame = Frame((tags.source, (target.start, *tags.target)), (source.end, target.end))
    sizes = {"train": tokens, "valid": held_out, "test": held_out}
    shapes = {"train": MOST_SHAPES, "valid": 2, "test": 2} if run.fitted_shapes else {}
    seed, sampled = options.seed, run.sampled_softmax
    back = directions.tags_back(plan.record) if options.both_directions else None
    tokenizers = plan.corpus.tokenizers.both()
    probe = Probe.random(
        plan.record.architecture.vocab_sizes,
        plan.record.longest.both(),
        (source, target),
        [tokenizer.banned for tokenizer in tokenizers],
    )

    def batches(split: str) -> Batches:
        sides, around = plan.corpus.splits[split], frame
        if back and split != "test":
            sides = both_ways(*sides, tags.source, back.source)
            around = dataclasses.replace(frame, before=((), frame.before[1]))
        return Batches(*sides, sizes[split], seed, fixed, around, sampled, shapes.get(split), probe)

    return {split: batches(split) for split in plan.corpus.splits}


def _write_plan(plan: Plan, folder: RunFolder, say: Say) -> None:
    """Every check has passed, and the lock is held."""
    if folder.read_record() != plan.found:
        raise InputError(f"Another training changed {folder} while this one prepared. Run again.")
    if not plan.resumed:
        folder.check_room_for(plan.record)
        folder.clear(say if plan.options.overwrite else console.silent)
    folder.write_record(plan.record)  # first, for it marks the other files as ours
    if not plan.resumed:
        folder.write_tokenizers(plan.corpus.tokenizers)
    if plan.trained_on is not None:
        overlap.write(folder, plan.trained_on)
    if not plan.cached:
        assert plan.record.run
        with caches.filling(folder.data_cache(plan.record.run)) as draft:
            plan.corpus.save(draft)


def _finish(plan: Plan, folder: RunFolder, say: Say) -> None:
    stored = StoredModel.read(folder)
    try:
        leave_copy(stored)
    except InputError as error:
        warnings.warn(f"{error} Translating works, but starts slowly.", stacklevel=3)
    most = final_check.PAIRS_FOR_PRETRAINED if plan.record.origin else final_check.PAIRS
    pairs = plan.corpus.pairs("valid", 20 * most)
    pairs = pairs[:: -(-len(pairs) // most)]
    translations = final_check.check_defaults(stored, pairs, plan.options)
    briefing.conclude(plan, folder, pairs, translations, say)
