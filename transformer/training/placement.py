"""Where and how graphs run: the strategy, XLA and its fixed shapes."""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

from transformer import console, devices, machine
from transformer.config.options import TrainerOptions
from transformer.errors import InputError
from transformer.training.adapter import ModelAdapter
from transformer.training.shapes import Shapes

Result = TypeVar("Result")
_THREADED = tf.distribute.MirroredStrategy, tf.distribute.MultiWorkerMirroredStrategy
_GRAPPLER_SWITCH = threading.RLock()  # the process has just one
# Each run traces its own graphs once. TensorFlow counts over all runs, and warns of retracing.
_OUR_RETRACING = re.compile(r"calls to <(function Placement\.|bound method .* of <transformer\.)")
tf.get_logger().addFilter(lambda record: not _OUR_RETRACING.search(record.getMessage()))


class Placement:
    """Decides once how the step runs: plainly on a CPU, plainly on a GPU, with XLA, or on a TPU."""

    def __init__(self, adapter: ModelAdapter, options: TrainerOptions) -> None:
        self.strategy = strategy = adapter.model.distribute_strategy
        self.replicas = strategy.num_replicas_in_sync
        self.chief = devices.is_chief(strategy)
        self.agree = devices.agreement(strategy)

        kind, use_xla = devices.kind(strategy), options.jit_compile
        if use_xla is None:
            use_xla = adapter.suits_xla and kind == "GPU" and devices.gpu_suits_xla()
        self.fixed_shapes = use_xla or kind == "TPU"
        self.jit_compile = use_xla and kind != "TPU"  # a TPU's strategy compiles by itself
        self.is_plain_cpu = kind == "CPU" and not use_xla
        self.is_one_plain_device = devices.is_default(strategy) and not use_xla
        # Replicas cannot meet inside XLA, so with several only the gradients are compiled.
        has_replica_threads = self.replicas > 1 or isinstance(strategy, _THREADED)
        self.compiles_the_update = self.jit_compile and not has_replica_threads
        self.streams = machine.training_streams(adapter.weight_count) if self.is_plain_cpu else 1

        self.compiled: set[Hashable] = set()
        self.compiling_seconds = 0.0
        self._takes_any_length = adapter.takes_any_length
        self._is_tuned_by_hand = adapter.is_tuned_by_hand and self.is_plain_cpu
        self._say = console.silent if options.quiet or not self.chief else console.say
        adapter.choose_precision(options.precision, devices.default_precision(strategy))

    def scope(self) -> contextlib.AbstractContextManager:
        return self.strategy.scope()

    def shapes(self, multiple: int = 1) -> Shapes:
        return Shapes(self.fixed_shapes, multiple, unbounded=self._takes_any_length)

    @contextlib.contextmanager
    def compiling(self, what: Hashable, source: Any, target: Any) -> Iterator[None]:
        """Enclose a call of a graph, and keep the time that XLA compiles out of the budget."""
        key = what, source.shape[-2:], target.shape[-2:]
        if not self.fixed_shapes or key in self.compiled:
            yield
            return
        self.compiled.add(key)
        rows, length = source.shape[-2:]
        self._say(f"Compiling shape {len(self.compiled)} ({rows} x {length}); the clock waits.")
        began = time.monotonic()
        yield
        self.compiling_seconds += time.monotonic() - began

    def compile(self, function: Callable) -> Callable:
        return (
            tf.function(function, jit_compile=True, autograph=False)
            if self.jit_compile
            else function
        )

    def graph(self, function: Callable, signature: Sequence[tf.TensorSpec]) -> Any:
        """Return a graph with one trace for all shapes or, where they are fixed, one for each."""
        return tf.function(function, None if self.fixed_shapes else signature, autograph=False)

    def inference(self, function: Callable, signature: Sequence[tf.TensorSpec]) -> Any:
        """Return a graph that gives all replicas one input, and returns the first's output."""
        compiled = self.compile(function)

        def everywhere(*inputs: tf.Tensor) -> Any:
            # Given a tf.function itself, MirroredStrategy may compile all the replicas as one.
            return self.first(self.strategy.run(lambda *own: compiled(*own), inputs))

        return self.graph(everywhere, signature)

    def first(self, per_replica: Any) -> Any:
        return self.strategy.experimental_local_results(per_replica)[0]

    def map(self, function: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        """Return `function` of each item, in order. On a CPU they are computed side by side."""
        with without_grappler() if self._is_tuned_by_hand else contextlib.nullcontext():
            if self.streams == 1 or not devices.is_default(self.strategy):
                return [function(item) for item in items]
            with ThreadPoolExecutor(self.streams) as pool:
                return list(pool.map(function, items))


@contextlib.contextmanager
def explained_errors() -> Iterator[None]:
    """Turn the failures that a user's data or settings cause into advice."""
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise InputError(
            "The device ran out of memory. Lower --batch-tokens (in Python, the size of your "
            "batches), or keep the batch and accumulate its gradient with --micro-batches 4."
        ) from error
    except tf.errors.InvalidArgumentError as error:
        if "is not in [0," not in error.message:
            raise
        detail = next(line for line in error.message.splitlines() if "is not in [0," in line)
        raise InputError(f"An id is outside the model's vocabulary: {detail.strip()}") from error


@contextlib.contextmanager
def without_grappler() -> Iterator[None]:
    """Run graphs without Grappler, which spends seconds on one that is already tuned by hand."""
    optimizer = tf.config.optimizer
    with _GRAPPLER_SWITCH:
        before = optimizer.get_experimental_options().get("disable_meta_optimizer", False)
        optimizer.set_experimental_options({"disable_meta_optimizer": True})
        try:
            yield
        finally:
            optimizer.set_experimental_options({"disable_meta_optimizer": before})
