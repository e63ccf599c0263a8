"""`prepare`: from text to the tokenizers and the batches that `train` uses."""

import dataclasses
from typing import TYPE_CHECKING, Any

from transformer import console
from transformer.config.declaring import takes
from transformer.config.options import PREPARE_KEYWORDS, TrainOptions
from transformer.data.batching import Frame, both_ways
from transformer.data.prepared import PreparedData, TextBatches, TextSetup
from transformer.data.shapes import MOST_SHAPES
from transformer.errors import InputError
from transformer.pipeline import directions
from transformer.pipeline.new_run import Plan, plan_new_run
from transformer.pipeline.plan import checked_options

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from transformer.config.keywords import PrepareKeywords

HELD_OUT_SHAPES = 2  # with XLA


@takes(TrainOptions, PREPARE_KEYWORDS)
def prepare(data: Any = None, **options: "Unpack[PrepareKeywords]") -> PreparedData:
    """Read, clean, split, tokenise and batch pairs of text, as `train` does. Nothing is written.

    A `Trainer` that is fitted on the result's `train` and `valid` leaves a folder that
    `Translator.load` opens. The same data and options always give the same batches.
    """
    given = checked_options({**options, "data": data})
    for name in options.keys() - set(PREPARE_KEYWORDS):
        raise InputError(f"{name} does not concern the data. Give it to the model or the Trainer.")
    plan = plan_new_run(given, None, console.silent if given.get("quiet") else console.say)
    record = dataclasses.replace(plan.record, run=None)  # only `train` can resume by its settings
    return batched(plan, dataclasses.replace(plan.setup, record=record))


def batched(plan: Plan, setup: TextSetup) -> PreparedData:
    record, options = setup.record, plan.options
    source, target = (side.special for side in setup.corpus.tokenizers.both())
    tags = record.chosen_tags
    tags_back = directions.tags_back(record) if options.both_directions else None

    def batches(split: str) -> TextBatches:
        sides, before_source = setup.corpus.splits[split], tags.source
        if tags_back and split != "test":
            sides, before_source = both_ways(*sides, tags.source, tags_back.source), ()
        most_shapes = MOST_SHAPES if split == "train" else HELD_OUT_SHAPES
        return TextBatches(
            *sides,
            batch_tokens=plan.settings.batch_tokens,
            seed=options.seed,
            frame=Frame((before_source, (target.start, *tags.target)), (source.end, target.end)),
            skips_unused_ids=plan.run.sampled_softmax,
            most_shapes=most_shapes if plan.run.fitted_shapes else None,
            setup=setup,
        )

    test = batches("test") if "test" in setup.corpus.splits else None
    return PreparedData(batches("train"), batches("valid"), test)
