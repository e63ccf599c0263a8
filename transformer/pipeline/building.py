"""The model of a run, which is our Transformer or what the user builds, and its Trainer."""

from typing import TYPE_CHECKING, Any

from transformer import devices, machine
from transformer.config.options import TrainerOptions
from transformer.pipeline.new_run import Plan, model_keywords

if TYPE_CHECKING:
    from transformer.training.trainer import Trainer


def build_trainer(plan: Plan, **extras: Any) -> "Trainer":
    """Build the model on the run's device, and return its Trainer. `extras` are more keywords."""
    options, record = plan.options, plan.record
    weight_count = record.architecture.weight_count if record.architecture else 0
    machine.make_room_for(weight_count)
    strategy = devices.strategy_for(options.device, weight_count)
    # Only now, because TensorFlow takes seconds to load, and a mistake should be answered at once.
    from transformer.model import Transformer
    from transformer.training.trainer import Trainer

    sizes = plan.setup.vocab_sizes
    with strategy.scope():
        if plan.builder and record.custom:
            model = plan.builder(sizes, record.custom.settings, options.seed)
        else:
            model = Transformer(*sizes, **model_keywords(record, options), seed=options.seed)
    plan.say(f"The model has {model.count_params():,} weights.")
    return Trainer(
        model,
        options.optimizer,
        checkpoint_folder=plan.folder,
        init_from=plan.weights,
        save_frozen_once=record.run is not None,  # whose --freeze can never change
        **extras,
        **{name: getattr(options, name) for name in TrainerOptions.declared()},
    )
