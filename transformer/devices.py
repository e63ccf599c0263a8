"""Finding the device, and starting TensorFlow on it, which happens only when it is needed."""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from transformer import console, installing, machine
from transformer.errors import InputError, require_private

if TYPE_CHECKING:
    import tensorflow as tf

Result = TypeVar("Result")
NVIDIA_DEVICES = Path("/dev")
WSL_NVIDIA_SMI = Path("/usr/lib/wsl/lib/nvidia-smi")
_forked_with_tensorflow = False  # and so without the threads that it waits for
_strategies: dict[str, "tf.distribute.Strategy"] = {}


def get_strategy(device: str = "auto", *, quiet: bool = False) -> "tf.distribute.Strategy":
    """Return the strategy for "auto", "cpu", "gpu", "gpu:N" or "tpu", and say what it found.

    Build the model and the optimizer inside its `scope()`. Call this before other TensorFlow
    work: threads, TPUs and clusters can be set up only until TensorFlow starts.
    """
    device = check_device(device)
    if device not in _strategies:  # a cluster or a TPU may be set up only once
        _strategies[device] = _make_strategy(device)
    if not quiet:
        console.say(f"Device: {describe(_strategies[device])}.")
    return _strategies[device]


def strategy_for(device: str, weights: int) -> "tf.distribute.Strategy":
    """Return the device's strategy, and prepare a CPU for a model with that many weights."""
    strategy = get_strategy(device, quiet=True)
    if kind(strategy) == "CPU":
        prepare_cpu(weights)
    return strategy


def import_tensorflow() -> Any:
    """Import it without the lines that it writes to standard error as it loads."""
    installing.require("tensorflow", "This")
    prepare_keras()
    # Or TensorFlow takes all of a GPU's memory, and leaves none for a Translator after training.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        with _without_native_stderr():
            import tensorflow

            # We say this ourselves, and only to those who have a GPU.
            tensorflow.get_logger().addFilter(lambda note: "native Windows" not in str(note.msg))
            tensorflow.config.list_physical_devices()
    return sys.modules["tensorflow"]


def prepare_cpu(weights: int = 0) -> None:
    """Choose the threads and the allocator for training a model of that size on the CPU.

    This has an effect only before TensorFlow's first operation. Later, training is slower or takes
    more memory, and is no less right.
    """
    threading, streams = import_tensorflow().config.threading, machine.training_streams(weights)
    with contextlib.suppress(RuntimeError):  # TensorFlow has started
        threading.set_intra_op_parallelism_threads(machine.cores() // streams)
        threading.set_inter_op_parallelism_threads(machine.streams())
    # A pool keeps the buffers that malloc would hand back and fault in again at every step. That is
    # a little faster, but a large model cannot spare the memory.
    if machine.is_large(weights):
        os.environ.update(TF_CPU_ALLOCATOR_USE_BFC="false", TF_ONEDNN_USE_SYSTEM_ALLOCATOR="1")
    else:
        os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")


def prepare_keras() -> None:
    """Make Keras use TensorFlow, which it settles once, as it is imported."""
    keras = sys.modules.get("keras")
    if keras is None:
        os.environ["KERAS_BACKEND"] = "tensorflow"
    elif (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"Keras was imported with the {backend} backend, and this package needs TensorFlow's. "
            "Restart Python, and set KERAS_BACKEND=tensorflow before you import Keras."
        )


def device_scope(device: str) -> Callable[[], contextlib.AbstractContextManager]:
    """Return a function that opens a `tf.device` scope for "cpu", "gpu", "gpu:N" or "auto"."""
    tf = import_tensorflow()
    gpus = tf.config.get_visible_devices("GPU")
    if device == "cpu" or (device == "auto" and not gpus):
        return lambda: tf.device("/CPU:0")
    number = int(device.partition(":")[2] or 0)
    _require_gpu(device, number, len(gpus))
    return lambda: tf.device(f"/GPU:{number}")


def check_not_forked() -> None:
    if _forked_with_tensorflow:
        raise InputError(
            "TensorFlow was started before this process was forked, and would hang here. Use the "
            "ctranslate2 engine, load it after the fork, or start processes with 'spawn'."
        )


def _note_fork() -> None:
    global _forked_with_tensorflow
    if "tensorflow" in sys.modules:  # no public function tells whether it has started
        context = sys.modules["tensorflow.python.eager.context"].context_safe()
        _forked_with_tensorflow = bool(context and require_private(context, "_initialized"))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def prepare_tpu() -> None:
    """Set the variables by which TensorFlow finds a TPU. This must come before its import."""
    if has_tpu() and "tensorflow" not in sys.modules and not _libtpu_fault():
        import libtpu

        os.environ.setdefault("PJRT_DEVICE", "TPU")
        os.environ.setdefault("NEXT_PLUGGABLE_DEVICE_USE_C_API", "true")
        os.environ.setdefault("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", libtpu.get_library_path())


def has_tpu() -> bool:
    """Return whether TensorFlow's TPU build is installed. libtpu alone may be there for JAX."""
    import importlib.metadata

    has_libtpu = importlib.util.find_spec("libtpu") is not None
    return has_libtpu and any(importlib.metadata.distributions(name="tensorflow-tpu"))


@functools.cache
def _libtpu_fault() -> str | None:
    """Load libtpu in another process, because TensorFlow cannot be imported if that fails here."""
    import libtpu

    load = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    command = [sys.executable, "-c", load, str(libtpu.get_library_path())]
    trial = subprocess.run(command, capture_output=True, text=True, check=False)
    return (trial.stderr.strip().splitlines() or ["it crashed"])[-1] if trial.returncode else None


def check_device(device: str, tpu: bool = True) -> str:
    is_tpu = tpu and device.lower() == "tpu"
    if not (is_tpu or re.fullmatch(r"auto|cpu|gpu|gpu:\d{1,3}", device.lower())):
        choices = "auto, cpu, gpu, gpu:N, tpu" if tpu else "auto, cpu, gpu, gpu:N"
        raise InputError(f"device (--device) must be one of {choices}, not {device!r}.")
    return device.lower()


def kind(strategy: "tf.distribute.Strategy") -> str:
    """Return where `strategy` computes: "CPU", "GPU" or "TPU"."""
    tf = import_tensorflow()
    if isinstance(strategy, tf.distribute.TPUStrategy):
        return "TPU"
    if is_default(strategy):
        return "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    return tf.DeviceSpec.from_string(strategy.extended.worker_devices[0]).device_type


def is_default(strategy: "tf.distribute.Strategy") -> bool:
    return strategy is outside_any_scope(import_tensorflow().distribute.get_strategy)


def outside_any_scope(make: Callable[[], Result]) -> Result:
    """Call `make` so that its variables are plain ones. A strategy's scope ends at its thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(make).result()


def describe(strategy: "tf.distribute.Strategy") -> str:
    name, replicas = kind(strategy), strategy.num_replicas_in_sync
    if name == "CPU":
        detail = console.count(machine.cores(), "core")
    else:
        detail = _gpu_details().get("device_name", "an accelerator")
    workers = f", on {workers_of(strategy)} machines" if workers_of(strategy) > 1 else ""
    return f"{f'{replicas} x ' if replicas > 1 else ''}{name} ({detail}){workers}"


def unused_accelerators(strategy: "tf.distribute.Strategy") -> str | None:
    """Return advice if the machine has more accelerators than `strategy` uses."""
    gpus = len(import_tensorflow().config.get_visible_devices("GPU"))
    if kind(strategy) == "CPU" and has_tpu():
        idle = "a TPU"
    elif gpus > (strategy.num_replicas_in_sync if kind(strategy) != "CPU" else 0):
        idle = "a GPU"
    else:
        return None
    return (
        f"This machine has {idle} that training does not use. To use it, build the model and the "
        "optimizer inside `with transformer.get_strategy().scope():`."
    )


def default_precision(strategy: "tf.distribute.Strategy") -> str:
    if kind(strategy) != "GPU":
        return "bfloat16" if kind(strategy) == "TPU" else "float32"
    # NVIDIA's tensor cores came with compute capability 7, and took up bfloat16 with 8.
    major = (_gpu_details().get("compute_capability") or (0,))[0]
    return "bfloat16" if major >= 8 else "float16" if major == 7 else "float32"


def gpu_suits_xla() -> bool:
    """Return whether XLA should be used on this GPU.

    As in Keras: Apple's GPUs have no XLA, and not all of XLA is deterministic.
    """
    from tensorflow.python.framework.config import is_op_determinism_enabled  # it is not public

    return sys.platform != "darwin" and not is_op_determinism_enabled()


def workers_of(strategy: "tf.distribute.Strategy") -> int:
    return strategy.num_replicas_in_sync // len(_local_devices(strategy))


def is_chief(strategy: "tf.distribute.Strategy") -> bool:
    return workers_of(strategy) == 1 or strategy.extended.should_checkpoint


def agreement(strategy: "tf.distribute.Strategy") -> Callable[..., list[float]]:
    """Return a function that waits for all machines, and sums their numbers.

    Machines must take the same steps, though their clocks and signals differ.
    """
    if workers_of(strategy) == 1:
        return lambda *numbers: [float(number) for number in numbers]
    tf = import_tensorflow()

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float64)], autograph=False)
    def total(numbers: Any) -> Any:
        return strategy.reduce("SUM", strategy.run(tf.identity, (numbers,)), axis=None)

    local = len(_local_devices(strategy))
    return lambda *numbers: (total([float(n) for n in numbers]).numpy() / local).tolist()


def _make_strategy(device: str) -> "tf.distribute.Strategy":
    if device == "tpu" or (device == "auto" and has_tpu()):
        try:
            return _tpu_strategy()
        except InputError as error:
            if device == "tpu":
                raise
            warnings.warn(f"{error} Going on without the TPU.", stacklevel=3)
    tf = import_tensorflow()
    gpus = tf.config.get_visible_devices("GPU")
    number = int(device[4:]) if ":" in device else None
    if device == "auto" and not gpus and _has_unseen_gpu():
        warnings.warn(
            f"This machine has an NVIDIA GPU that TensorFlow cannot use. {_way_to_a_gpu()} "
            "Going on with the CPU.",
            stacklevel=3,
        )
    if number is not None and number < len(every := tf.config.list_physical_devices("GPU")):
        with contextlib.suppress(RuntimeError):  # TensorFlow has started, and has taken them all
            tf.config.set_visible_devices(every[number], "GPU")  # or it takes memory on each
        gpus = tf.config.get_visible_devices("GPU")
        number = gpus.index(every[number]) if every[number] in gpus else len(gpus)
    if device.startswith("gpu"):
        _require_gpu(device, number or 0, len(gpus))
    if device == "cpu" or not gpus:
        with contextlib.suppress(RuntimeError):  # TensorFlow has started
            tf.config.set_visible_devices([], "GPU")
        prepare_cpu()
    if in_cluster():
        return _cluster_strategy()
    if not gpus:
        return tf.distribute.get_strategy()
    if device == "cpu" or number is not None or len(gpus) == 1:
        return tf.distribute.OneDeviceStrategy(
            "/cpu:0" if device == "cpu" else f"/gpu:{number or 0}"
        )
    return tf.distribute.MirroredStrategy()


def _cluster_strategy() -> "tf.distribute.Strategy":
    tf = import_tensorflow()
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot join the cluster in TF_CONFIG: {error} Check TF_CONFIG, and call "
            "get_strategy before any other TensorFlow work."
        ) from error


def _tpu_strategy() -> "tf.distribute.Strategy":
    if not has_tpu():
        raise InputError(
            "--device tpu is not there: it needs libtpu and tensorflow-tpu. In Colab, change the "
            "runtime type to TPU, install transformer-nmt and then tensorflow-tpu. Or train with "
            "--device cpu."
        )
    if fault := _libtpu_fault():
        raise InputError(f"libtpu does not load: {fault}. Reinstall it, or use --device cpu.")
    if "tensorflow" in sys.modules and "TF_PLUGGABLE_DEVICE_LIBRARY_PATH" not in os.environ:
        raise InputError(
            "TensorFlow was imported before the TPU was set up. Restart the runtime, and call "
            "transformer.get_strategy('tpu') before you import tensorflow or keras."
        )
    prepare_tpu()
    try:
        tf = import_tensorflow()
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu="local")
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except Exception as error:  # a libtpu that does not match can fail in any way
        raise InputError(
            f"The TPU did not start: {error}\nThis is {versions('tensorflow-tpu', 'libtpu')}. "
            "Install tensorflow-tpu after transformer-nmt, with the libtpu that it was built for "
            "(0.0.14 for 2.20), and restart the runtime. Or train with --device cpu."
        ) from error


def versions(*packages: str) -> str:
    import importlib.metadata

    found = (
        (name, next(iter(importlib.metadata.distributions(name=name)), None)) for name in packages
    )
    return ", ".join(f"{name} {one.version}" if one else f"no {name}" for name, one in found)


def _has_unseen_gpu() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    physical = import_tensorflow().config.list_physical_devices("GPU")
    # WSL2 shows any maker's GPU as dxg, and Windows shows none. NVIDIA's driver brings its program.
    has_driver = sys.platform == "win32" or (NVIDIA_DEVICES / "dxg").exists()
    has_driver &= bool(shutil.which("nvidia-smi") or WSL_NVIDIA_SMI.exists())
    return not (hidden or physical) and (has_driver or any(NVIDIA_DEVICES.glob("nvidia[0-9]*")))


def _way_to_a_gpu() -> str:
    if sys.platform == "win32":
        return "On Windows, TensorFlow uses a GPU only inside WSL2."
    if sys.platform == "darwin":
        return "On macOS, this package trains on the CPU."
    return f"Check `nvidia-smi`, and add CUDA's libraries with `{installing.pip_command('gpu')}`."


def _require_gpu(device: str, number: int, gpus: int) -> None:
    if number < gpus:
        return
    way = "Change the runtime type." if "google.colab" in sys.modules else _way_to_a_gpu()
    raise InputError(
        f"--device {device} is not there: TensorFlow sees {console.count(gpus, 'GPU')}. {way} "
        "Or use --device cpu."
    )


def in_cluster() -> bool:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
    except ValueError as error:
        raise InputError(f"TF_CONFIG is not valid JSON: {error}.") from None
    return len(cluster.get("chief", [])) + len(cluster.get("worker", [])) > 1


def _local_devices(strategy: "tf.distribute.Strategy") -> tuple[str, ...]:
    return strategy.extended.worker_devices if strategy.num_replicas_in_sync > 1 else ("",)


def _gpu_details() -> dict[str, Any]:
    config = import_tensorflow().config
    gpus = config.get_visible_devices("GPU")
    return config.experimental.get_device_details(gpus[0]) if gpus else {}


@contextlib.contextmanager
def _without_native_stderr() -> Iterator[None]:
    """Hide what native code writes to standard error.

    Some of TensorFlow's lines are written by C++ before it reads its own log level.
    """
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3" or console.in_notebook():
        yield
        return
    original = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
