import gc
import os
import shutil
import signal

import pytest

from transformer import devices, train
from transformer.cli import run as run_command

# A shell starts background jobs with Ctrl-C ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As the commands do: tracing makes many objects that last, and looking through them takes time.
gc.set_threshold(200_000, 100, 100)

# Toy models are slower with oneDNN, which compiles each operation for every new shape, and with
# more threads than cores. The README's examples and .ci/colab's commands run with the defaults.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
tf = devices.import_tensorflow()
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
# Two devices, so that strategies run for real. This must come before TensorFlow's first operation.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Imported and converted models go to a cache of the tests' own, in child processes too."""
    path = str(tmp_path_factory.mktemp("assets"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ASSETS_CACHE", path)
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", path)
        yield


@pytest.fixture(scope="session", autouse=True)
def blank_curves():
    """Each run's curves are plotted, but only child processes spend the time to render them."""
    from matplotlib.figure import Figure

    from transformer.training.reports import plots

    draw = plots.draw_curves

    def draw_and_discard(*arguments):
        draw(*arguments)
        return Figure(figsize=(0.1, 0.1))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plots, "draw_curves", draw_and_discard)
        yield


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run that has learnt `toys.pairs`. Tests must not change it."""
    from tests import toys

    home = tmp_path_factory.mktemp("trained")
    train(
        data=toys.write_pairs(home / "pairs.tsv", toys.pairs(1500)),
        test_data=toys.pairs(20, seed=1),
        checkpoint_folder=home / "run",
        source_lang="en",
        target_lang="de",
        epochs=12,
        batch_tokens=256,
        dropout=0.0,
        learning_rate=0.01,
        quiet=True,
        **{**toys.SMALL, "d_model": 32},
    )
    return home / "run"


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Returns its status, standard output and standard error."""

    def call(*arguments):
        capsys.readouterr()
        return run_command([str(argument) for argument in arguments]), *capsys.readouterr()

    return call


@pytest.fixture
def write(tmp_path):
    """Write text, as UTF-8 with its line ends untouched, or bytes; return the path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
