"""XLA for the update of several GPUs.

A Keras optimizer has the replicas meet to change a mirrored variable, which they cannot do inside
XLA. After the gradients are summed they need not: each changes its own copies in the same way.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from transformer.devices import outside_any_scope
from transformer.errors import require_private


def compiled_apart(
    function: Callable,
    strategy: tf.distribute.Strategy,
    optimizer: keras.optimizers.Optimizer,
    variables: Sequence[keras.Variable],
) -> Callable:
    """Return `function`, compiled for each replica as if that were the only one."""
    devices, traces = strategy.extended.worker_devices, {}

    def trace(number: int, inputs: Any) -> Any:
        with _only_copy(number, strategy, optimizer, variables), tf.device(devices[number]):
            compiled = tf.function(lambda *own: function(*own), jit_compile=True, autograph=False)
            return compiled.get_concrete_function(*inputs)

    def on_replica(*inputs: Any) -> Any:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        if (number := int(tf.get_static_value(replica)) % len(devices)) not in traces:
            kinds = tf.nest.map_structure(tf.TensorSpec.from_tensor, inputs)
            traces[number] = outside_any_scope(lambda: trace(number, kinds))
        return traces[number](*inputs)

    return on_replica


@contextlib.contextmanager
def _only_copy(
    number: int, strategy: tf.distribute.Strategy, optimizer: Any, variables: Sequence[Any]
) -> Iterator[None]:
    require_private(optimizer, "_distribution_strategy")
    mirrored = [(v, require_private(v, "_value")) for v in (*variables, *optimizer.variables)]
    try:
        optimizer._distribution_strategy = tf.distribute.get_strategy()
        for variable, value in mirrored:
            variable._value = strategy.experimental_local_results(value)[number]
        yield
    finally:
        optimizer._distribution_strategy = strategy
        for variable, value in mirrored:
            variable._value = value
