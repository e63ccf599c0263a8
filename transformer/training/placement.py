"""Where and how graphs run: the strategy, XLA and its fixed shapes."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

from transformer import console, devices, machine
from transformer.config.options import TrainerOptions
from transformer.data.shapes import Shapes
from transformer.engines.adapter import ModelAdapter
from transformer.errors import InputError

Result = TypeVar("Result")
_GRAPPLER_SWITCH = threading.RLock()  # the process has just one


class Placement:
    def __init__(self, adapter: ModelAdapter, options: TrainerOptions) -> None:
        self.strategy = adapter.model.distribute_strategy
        self.kind = devices.kind(self.strategy)
        self.replicas = self.strategy.num_replicas_in_sync
        self.chief = devices.is_chief(self.strategy)
        self.agree = devices.agreement(self.strategy)
        # Only our own model is known to take XLA: cuDNN's LSTM and py_function, for two, do not.
        self._plain_model = adapter.is_stock
        asked = options.jit_compile if self._plain_model else bool(options.jit_compile)
        self.fixed = devices.fixed_shapes(self.strategy, asked)
        self.compiled: set[Hashable] = set()
        self.compiling_seconds = 0.0
        self._say = console.silent if options.quiet or not self.chief else console.say
        self.jit = self.fixed and self.kind != "TPU"  # a TPU's strategy compiles by itself
        self.plain_cpu = self.kind == "CPU" and not self.fixed
        self.streams = machine.streams() if self.plain_cpu else 1
        _set_precision(adapter, options.precision, self.strategy)

    def scope(self) -> contextlib.AbstractContextManager:
        return self.strategy.scope()

    def shapes(self, multiple: int = 1) -> Shapes:
        return Shapes(self.fixed, multiple, unbounded=self._plain_model)

    @contextlib.contextmanager
    def compiling(self, what: Hashable, source: Any, target: Any) -> Iterator[None]:
        """Around a call of a graph. XLA compiles each new shape, which no budget should pay for."""
        key = what, source.shape[-2:], target.shape[-2:]
        if not self.fixed or key in self.compiled:
            yield
            return
        self.compiled.add(key)
        rows, length = source.shape[-2:]
        self._say(f"Compiling shape {len(self.compiled)} ({rows} x {length}); the clock waits.")
        began = time.monotonic()
        yield
        self.compiling_seconds += time.monotonic() - began

    def compile(self, function: Callable) -> Callable:
        return tf.function(function, jit_compile=True, autograph=False) if self.jit else function

    def graph(self, function: Callable, signature: Sequence[tf.TensorSpec]) -> Any:
        """One trace for all shapes; or, where they are fixed, one for each."""
        return tf.function(function, None if self.fixed else signature, autograph=False)

    def inference(self, function: Callable, signature: Sequence[tf.TensorSpec]) -> Any:
        """A graph that gives every replica the same input, and returns the first one's output."""
        compiled = self.compile(function)

        def everywhere(*inputs: tf.Tensor) -> Any:
            # Given a tf.function itself, MirroredStrategy may compile all the replicas as one.
            return self.first(self.strategy.run(lambda *own: compiled(*own), inputs))

        return self.graph(everywhere, signature)

    def first(self, per_replica: Any) -> Any:
        return self.strategy.experimental_local_results(per_replica)[0]

    def map(self, function: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        """`function` of each item, in order, and on a CPU side by side."""
        if self.streams == 1 or self.strategy is not _default_strategy():
            return [function(item) for item in items]
        with ThreadPoolExecutor(self.streams) as pool:
            return list(pool.map(function, items))


def outside_any_scope(make: Callable[[], Result]) -> Result:
    """Call `make` so that its variables are plain ones. A strategy's scope ends at its thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(make).result()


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
def as_written() -> Iterator[None]:
    """Run graphs without Grappler, which spends seconds on one that is already tuned by hand."""
    optimizer = tf.config.optimizer
    with _GRAPPLER_SWITCH:
        before = optimizer.get_experimental_options().get("disable_meta_optimizer", False)
        optimizer.set_experimental_options({"disable_meta_optimizer": True})
        try:
            yield
        finally:
            optimizer.set_experimental_options({"disable_meta_optimizer": before})


def _default_strategy() -> tf.distribute.Strategy:
    return outside_any_scope(tf.distribute.get_strategy)


def _set_precision(adapter: ModelAdapter, precision: str | None, strategy: Any) -> None:
    """Choose for our model, unless its builder did. Another model changes only on request."""
    # Imported models with RMS norms were trained in bfloat16, and nothing kept their states small.
    overflows = adapter.architecture and adapter.architecture.style.norm_kind == "rms"
    if precision is None and adapter.has_fast_paths and adapter.model.compute_dtype == "float32":
        precision = devices.default_precision(strategy)
        precision = "float32" if precision == "float16" and overflows else precision
    if precision == "float16" and overflows:
        raise InputError(
            "T5's states are too large for float16. Use --precision bfloat16 or float32."
        )
    if precision is not None:
        adapter.set_precision(precision if precision == "float32" else f"mixed_{precision}")
