"""What a Trainer learns of a model by calling it once, which also builds its lazy layers."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from transformer.engines.adapter import ModelAdapter
from transformer.training.feed import Limits
from transformer.training.placement import Placement, explained_errors


class ModelFacts(NamedTuple):
    limits: Limits
    probabilities: bool = False  # whether it ends in a softmax, and so gives no logits


def probe(
    adapter: ModelAdapter, placement: Placement, source: np.ndarray, target: np.ndarray
) -> ModelFacts:
    sizes = adapter.architecture.vocab_sizes if adapter.architecture else None
    if sizes and adapter.is_stock:
        return ModelFacts(sizes)
    if sizes:  # an id outside the vocabulary gets its message once the sizes are known
        source, target = (
            np.minimum(x, n - 1) for x, n in zip((source, target), sizes, strict=True)
        )
    with placement.scope(), explained_errors():
        outputs = adapter.logits(tf.constant(source[:1]), tf.constant(target[:1]))
    values = tf.cast(outputs, tf.float32).numpy()
    probabilities = values.min() >= 0 and np.allclose(values.sum(-1), 1, atol=0.02)
    return ModelFacts((sizes[0] if sizes else None, values.shape[-1]), bool(probabilities))
