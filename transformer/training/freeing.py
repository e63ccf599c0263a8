"""Letting a trained model's memory go, once nothing uses the model."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

from transformer.errors import require_private


@contextlib.contextmanager
def freeing_graphs() -> Iterator[None]:
    """Enclose the whole life of a model, so that its weights and graphs can be freed afterwards.

    Each time that a `tf.custom_gradient` is traced, TensorFlow registers it for good. The entry
    holds the graph, and the graph holds every weight and the optimizer's state. So the entries that
    our own layers made meanwhile are removed.
    """
    earlier = set(_registry())
    try:
        yield
    finally:
        registry = _registry()
        for name in registry.keys() - earlier:
            if name.startswith("CustomGradient") and _is_ours(registry[name]["type"]):
                del registry[name]


def _registry() -> dict[str, Any]:
    """Return TensorFlow's gradient functions by name, without importing it."""
    ops = sys.modules.get("tensorflow.python.framework.ops")
    if ops is None:
        return {}
    return require_private(require_private(ops, "_gradient_registry"), "_registry")


def _is_ours(registered: Callable) -> bool:
    """Return whether the gradient, which TensorFlow has wrapped twice, is from this package."""
    wrapper = inspect.getclosurevars(registered).nonlocals.get("tape_grad_fn")
    gradient = wrapper and inspect.getclosurevars(wrapper).nonlocals.get("grad_fn")
    return getattr(gradient, "__module__", "").startswith("transformer.")
