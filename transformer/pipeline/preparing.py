"""`prepare`: from text to the tokenizers and the batches that `train` uses."""

import dataclasses
from typing import TYPE_CHECKING, Any

from transformer import console
from transformer.config.declaring import takes
from transformer.config.options import PREPARE_KEYWORDS, TrainOptions
from transformer.errors import InputError
from transformer.pipeline import directions
from transformer.pipeline.data.corpus import Split
from transformer.pipeline.data.prepared import PreparedData
from transformer.pipeline.new_run import Plan, plan_new_run
from transformer.pipeline.plan import checked_options
from transformer.training.batching import Batches, Frame, both_ways
from transformer.training.shapes import MOST_SHAPES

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
    say = console.silent if given.get("quiet") else console.say
    plan = plan_new_run(given, None, say, may_measure=False)
    record = dataclasses.replace(plan.record, run=None)  # only `train` can resume by its settings
    setup = dataclasses.replace(plan.setup, record=record)
    return prepare_batches(dataclasses.replace(plan, setup=setup))


def prepare_batches(plan: Plan) -> PreparedData:
    """Return each split of the plan's corpus as batches, with the tags of its direction."""
    tags = plan.record.chosen_tags
    tags_back = directions.tags_back(plan.record) if plan.options.both_directions else None

    def batches(split: str) -> Batches:
        sides, before_source = plan.corpus.splits[split], tags.source
        if split == "train" and plan.with_synthetic:
            sides = plan.with_synthetic
        if tags_back and split != "test":
            sides, before_source = both_ways(*sides, tags.source, tags_back.source), ()
        return batches_of(sides, before_source, plan, is_held_out=split != "train")

    test, unfit = None, tuple(plan.corpus.unfit_targets)
    if "test" in plan.corpus.splits:
        test = dataclasses.replace(batches("test"), unfit_targets=unfit)
    return PreparedData(batches("train"), batches("valid"), test, plan.setup)


def batches_of(
    sides: Split, before_source: tuple[int, ...], plan: Plan, is_held_out: bool
) -> Batches:
    source, target = (side.special for side in plan.corpus.tokenizers.both())
    before_target = target.start, *plan.record.chosen_tags.target
    most_shapes = HELD_OUT_SHAPES if is_held_out else MOST_SHAPES
    assert plan.options.batch_tokens
    return Batches(
        *sides,
        batch_tokens=plan.options.batch_tokens,
        seed=plan.options.seed,
        frame=Frame((before_source, before_target), (source.end, target.end)),
        skips_unused_ids=plan.run.sampled_softmax,
        most_shapes=most_shapes if plan.run.fitted_shapes else None,
        description=plan.setup,
    )
