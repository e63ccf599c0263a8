"""`train`: plan, prepare, build, fit."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from transformer import devices, installing
from transformer.config.declaring import takes
from transformer.config.options import TrainOptions
from transformer.pipeline import back_translation, briefing
from transformer.pipeline.building import build_trainer
from transformer.pipeline.finishing import finish
from transformer.pipeline.plan import make_plan
from transformer.pipeline.preparing import prepare_batches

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
    installing.require("tensorflow", "Training")
    plan = make_plan({**options, "data": data})  # reads the data, and chooses the settings
    briefing.introduce(plan)
    if plan.options.monolingual and not plan.options.dry_run:
        plan = back_translation.with_synthetic_pairs(plan)
    batches = prepare_batches(plan)
    trainer = build_trainer(
        plan, losses=losses, loss_weights=loss_weights, metrics=metrics, callbacks=callbacks
    )
    if plan.options.dry_run:
        trainer.check(batches.train, batches.valid, test_data=batches.test)
        briefing.describe_in_full(plan)
        return []
    plan = dataclasses.replace(plan, weights=None)  # so that they are freed once they are loaded
    history = trainer.fit(batches.train, batches.valid, test_data=batches.test)

    if devices.is_chief(trainer.model.distribute_strategy):
        del trainer  # converting a large model needs its memory
        finish(plan)
    return history
