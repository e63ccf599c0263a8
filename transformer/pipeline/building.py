"""The model of a run, which is our Transformer or what the user builds, and its Trainer."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from transformer import devices
from transformer.config.declaring import flag
from transformer.config.options import TrainerOptions
from transformer.engines.custom import Builder, builders, needs_code
from transformer.errors import InputError
from transformer.pipeline.new_run import Plan
from transformer.pipeline.recipes import SHAPE, STYLE
from transformer.storage.record import CustomModel
from transformer.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from transformer.training.trainer import Trainer

_OF_OUR_MODEL = {"size", "dropout", "word_dropout", *SHAPE, *STYLE}


def builder_for(given: Mapping[str, Any]) -> Builder | None:
    """Return the user's function, if they named one. A flag that it would ignore is refused."""
    named = builders(given.get("architecture"))
    builder = named[0] if named else None
    if len(named) > 1:
        raise InputError("--architecture takes one value in training. Give it once.")
    if builder and (ignored := given.keys() & _OF_OUR_MODEL) and not builder.takes_settings:
        raise InputError(
            f"{flag(min(ignored))} would have no effect, because {builder.name} builds the model. "
            "Leave it out, or let the function take **settings and hand them to Transformer."
        )
    return builder


def with_builder(plan: Plan, builder: Builder | None, folder: object) -> Plan:
    """Note in the plan's record that the user's function builds the model, and with what."""
    custom = plan.record.custom
    if custom and not builder:
        raise needs_code(folder if plan.is_resumed else plan.options.init_from, custom.name)
    if builder and plan.is_resumed and not custom:
        raise InputError(
            f"{folder} holds a run of the stock model. For --architecture, choose another "
            "--checkpoint-folder, or replace that run with --overwrite."
        )
    if not builder or plan.is_resumed:
        return plan
    settings = custom.settings if custom else {}
    if builder.takes_settings:
        settings = settings | _model_settings(plan)
    record = dataclasses.replace(plan.record, custom=CustomModel(builder.name, settings))
    return dataclasses.replace(plan, setup=dataclasses.replace(plan.setup, record=record))


def build_model(plan: Plan, builder: Builder | None) -> Any:
    """Return the model, made on the run's device."""
    shape = plan.record.architecture
    strategy = devices.strategy_for(plan.options.device, shape.weight_count if shape else 0)
    # Only now, because TensorFlow takes seconds to load, and a mistake should be answered at once.
    from transformer.model import Transformer

    sizes, seed, custom = plan.setup.vocab_sizes, plan.options.seed, plan.record.custom
    with strategy.scope():
        if builder and custom:
            return builder(sizes, custom.settings, seed)
        return Transformer(*sizes, **_model_settings(plan), seed=seed)


def build_trainer(model: Any, plan: Plan, folder: RunFolder, **extras: Any) -> "Trainer":
    """Return a Trainer with the plan's options. `extras` are its other keywords."""
    from transformer.training.trainer import Trainer

    options = {name: getattr(plan.options, name) for name in TrainerOptions.declared()}
    optimizer = plan.settings.optimizer
    return Trainer(
        model, optimizer, checkpoint_folder=folder, init_from=plan.weights, **extras, **options
    )


def _model_settings(plan: Plan) -> dict[str, Any]:
    """Return the keywords that make a `Transformer` the one that the run's settings describe."""
    architecture = plan.record.architecture
    if architecture is None:
        return {}
    return {
        **{name: getattr(architecture, name) for name in SHAPE},
        "style": dataclasses.asdict(architecture.style),
        "shared_embeddings": architecture.target_vocab_size is None,
        "dropout": plan.settings.dropout,
        "word_dropout": plan.settings.word_dropout,
        "exact_dropout": plan.options.recipe == "paper",
    }
