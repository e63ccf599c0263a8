"""Loading TensorFlow: quietly, and with what it must know beforehand."""

import contextlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from transformer import console


def import_tensorflow() -> Any:
    """Import it without the lines that it writes to standard error as it loads."""
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        with _without_native_stderr():
            import tensorflow

            tensorflow.config.list_physical_devices()
    return sys.modules["tensorflow"]


def prepare_tpu() -> None:
    """On a TPU machine, set what TensorFlow reads, as it is imported, to find the TPU."""
    if has_tpu() and "tensorflow" not in sys.modules:
        import libtpu

        os.environ.setdefault("PJRT_DEVICE", "TPU")
        os.environ.setdefault("NEXT_PLUGGABLE_DEVICE_USE_C_API", "true")
        os.environ.setdefault("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", libtpu.get_library_path())


def has_tpu() -> bool:
    return importlib.util.find_spec("libtpu") is not None


@contextlib.contextmanager
def _without_native_stderr() -> Iterator[None]:
    """Some of TensorFlow's lines are written by C++ before it reads its own log level."""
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
