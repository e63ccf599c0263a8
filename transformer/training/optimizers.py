"""Optimizers by name, and which weights they may change."""

import fnmatch
from collections import Counter
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from transformer.config.options import WEIGHT_DECAYS, TrainerOptions, default_rate
from transformer.console import flag
from transformer.errors import InputError, require_private
from transformer.storage.variables import named_weights
from transformer.training.adapter import ModelAdapter
from transformer.training.muon import Muon
from transformer.training.placement import Placement
from transformer.training.relative_adam import RelativeAdam

_ADAM = {"beta_2": 0.98, "epsilon": 1e-9}
_BY_NAME: dict[str, tuple[type, dict[str, Any]]] = {
    "muon": (Muon, {}),
    "adam": (keras.optimizers.Adam, _ADAM),
    "adamw": (keras.optimizers.AdamW, _ADAM),
    "relative_adam": (RelativeAdam, {}),
    "sgd": (keras.optimizers.SGD, {"momentum": 0.9}),
    "adadelta": (keras.optimizers.Adadelta, {}),
    "adagrad": (keras.optimizers.Adagrad, {}),
    "rmsprop": (keras.optimizers.RMSprop, {}),
}


def prepare(
    optimizer: Any,
    adapter: ModelAdapter,
    options: TrainerOptions,
    placement: Placement,
    is_fine_tuning: bool,
) -> Any:
    """Return the optimizer that makes the updates, from a name or from the caller's own."""
    if not isinstance(optimizer, str):
        return _adopted(optimizer, options, placement.strategy)
    with placement.scope():
        return _made(optimizer, options, adapter.d_model, is_fine_tuning)


def _made(name: str, options: TrainerOptions, d_model: int | None, is_fine_tuning: bool) -> Any:
    if (name := name.lower()) not in _BY_NAME:
        raise InputError(f"The optimizer must be one of {', '.join(_BY_NAME)}, not {name!r}.")
    for key in {"learning_rate", "weight_decay"} & (options.optimizer_settings or {}).keys():
        raise InputError(f"Give {key} as {flag(key)}, not in --optimizer-settings.")
    kind, settings = _BY_NAME[name]
    rate = options.learning_rate or default_rate(name, d_model, is_fine_tuning)
    settings = {**settings, "weight_decay": WEIGHT_DECAYS.get(name)}
    try:
        return kind(learning_rate=rate, **{**settings, **(options.optimizer_settings or {})})
    except (TypeError, ValueError) as error:
        raise InputError(f"--optimizer-settings do not suit {name}: {error}") from None


def _adopted(optimizer: Any, options: TrainerOptions, strategy: Any) -> Any:
    if not isinstance(optimizer, keras.optimizers.Optimizer):
        raise InputError(f"optimizer must be a Keras optimizer or a name, not {optimizer!r}.")
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        optimizer = optimizer.inner_optimizer  # the step scales the loss itself
    if optimizer.loss_scale_factor:
        raise InputError("Leave loss_scale_factor out: Trainer scales the loss itself for float16.")
    if options.learning_rate or options.optimizer_settings:
        raise InputError(
            "learning_rate and optimizer_settings are for an optimizer given by name. "
            "Set them on your own optimizer instead."
        )
    if require_private(optimizer, "_distribution_strategy") is not strategy:
        raise InputError("Create the optimizer inside the same strategy.scope() as the model.")
    return optimizer


def build(optimizer: Any, variables: Sequence[Any], options: TrainerOptions, by_name: bool) -> None:
    """Create the optimizer's state. A decay that we set spares biases and norms."""
    if options.weight_decay is not None:
        if optimizer.built:
            raise InputError("weight_decay needs an optimizer that has not been used yet.")
        optimizer.weight_decay = options.weight_decay or None
    if optimizer.built:
        return
    if by_name or options.weight_decay is not None:
        spared = [v for v in variables if len(v.shape) < 2 or v.name == "bias"]
        optimizer.exclude_from_weight_decay(var_list=spared)
    optimizer.build(variables)


def trained_variables(adapter: ModelAdapter, freeze: Sequence[str]) -> list[keras.Variable]:
    """Return the trainable weights whose names hold none of the `freeze` patterns."""
    weights, names = named_weights(adapter.model), adapter.readable_names()
    frozen: set[str] = set()
    for pattern in freeze:
        glob = "*embedding*" if pattern == "embeddings" else f"*{pattern}*"
        matched = {key for key, name in names.items() if fnmatch.fnmatchcase(name, glob)}
        if not matched or not pattern:
            some = ", ".join(list(names.values())[:: max(len(names) // 3, 1)])
            raise InputError(
                f"--freeze {pattern!r} matches no weight. They have names like {some}."
            )
        frozen |= matched
    trainable = {id(weight) for weight in adapter.model.trainable_weights}
    variables = [w for name, w in weights.items() if name not in frozen and id(w) in trainable]
    if not variables:
        raise InputError("Every weight is frozen, so there is nothing to train.")
    return variables


def named_state(optimizer: keras.optimizers.Optimizer) -> dict[str, tf.Variable]:
    """Return the optimizer's variables by names that do not depend on Keras's order.

    The names are `momentum.0`, `momentum.1` and so on.
    """
    seen: Counter[str] = Counter()
    named = {}
    for variable in optimizer.variables:
        kind = variable.name.rsplit("_", 1)[-1]
        named[f"{kind}.{seen[kind]}"] = variable.value
        seen[kind] += 1
    return named
