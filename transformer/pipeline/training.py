"""`train`: prepare the data, build the model, and fit a Trainer."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from transformer import console, devices, machine
from transformer.config.declaring import takes
from transformer.config.options import DEFAULT_FOLDER, TrainOptions
from transformer.console import Say
from transformer.engines.copies import leave_copy
from transformer.engines.custom import with_code
from transformer.errors import InputError
from transformer.pipeline import back_translation, briefing, final_check
from transformer.pipeline.building import build_model, build_trainer, builder_for, with_builder
from transformer.pipeline.new_run import Plan
from transformer.pipeline.plan import checked_options, make_plan
from transformer.pipeline.preparing import batched
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.training.freeing import freeing_graphs

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from transformer.config.keywords import TrainKeywords


@takes(TrainOptions)
def train(
    data: Any = None,
    *,
    losses: Mapping[str, Callable] | None = None,
    loss_weights: Mapping[str, float] | None = None,
    metrics: Mapping[str, Callable] | Sequence[Any] | None = None,
    callbacks: Sequence[Any] = (),
    **options: "Unpack[TrainKeywords]",
) -> list[dict[str, Any]]:
    """Train a translator, or go on with the one in `checkpoint_folder`. Returns the history.

    `data` is a file of pairs, a list of such files, or a list of (source, target) strings.
    `losses`, `loss_weights`, `metrics` and `callbacks` are those of `Trainer`. The options are
    `train.py`'s flags, with underscores; `architecture` may be the function itself.
    """
    given = checked_options({**options, "data": data})
    folder = RunFolder(given.get("checkpoint_folder", DEFAULT_FOLDER))
    say = console.silent if given.get("quiet") else console.say
    builder = builder_for(given)

    # 1. Prepare the data, and choose the settings that suit it.
    plan = with_builder(make_plan(given, folder, say), builder, folder)
    briefing.introduce(plan, say)
    if plan.options.monolingual and not plan.options.dry_run:
        plan, batches = back_translation.with_synthetic_pairs(plan, folder, builder, say)
    else:
        batches = batched(plan, plan.setup)

    with freeing_graphs():
        # 2. Build the model.
        _make_room(plan)
        model = build_model(plan, builder)
        say(f"The model has {model.count_params():,} weights.")

        # 3. Fit it.
        extras = {"losses": losses, "loss_weights": loss_weights, "metrics": metrics}
        trainer = build_trainer(model, plan, folder, callbacks=callbacks, **extras)
        if plan.options.dry_run:
            trainer.check(batches.train, batches.valid, test_data=batches.test)
            briefing.describe_in_full(plan, say)
            return []
        plan = dataclasses.replace(
            plan, weights=None
        )  # the trainer drops them once they are loaded
        history = trainer.fit(batches.train, batches.valid, test_data=batches.test)
        is_chief = devices.is_chief(model.distribute_strategy)
        del trainer, model

    # 4. Make it ready to translate.
    if is_chief:
        _make_room(plan)
        with folder.training():
            _finish(plan, folder, say)
    return history


def _make_room(plan: Plan) -> None:
    """Before a step that needs a large model's size again, free what the earlier ones took."""
    shape = plan.record.architecture
    if shape and machine.is_large(shape.weight_count):
        machine.release_memory()


def _finish(plan: Plan, folder: RunFolder, say: Say) -> None:
    """Convert the model for a quick start, check its defaults, and show what it can do."""
    stored = with_code(StoredModel.read(folder), plan.options.architecture)
    if (run := stored.record.run) and not run.is_finished:
        record = dataclasses.replace(stored.record, run=dataclasses.replace(run, is_finished=True))
        folder.write_record(record)
        stored = dataclasses.replace(stored, record=record)
    if plan.options.monolingual:
        back_translation.tell_whether_it_helped(folder, say)
    try:
        if stored.record.architecture:
            leave_copy(stored)
    except InputError as error:
        console.warn(f"{error} Translating works, but starts slowly.")
    most = final_check.PAIRS_FOR_PRETRAINED if plan.record.origin else final_check.PAIRS
    pairs = plan.corpus.pairs("valid", 20 * most)
    pairs = pairs[:: math.ceil(len(pairs) / most)]
    translations = final_check.check_defaults(stored, pairs, plan.options)
    briefing.conclude(plan, folder, pairs, translations, say)
