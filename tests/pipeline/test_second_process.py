"""A command reads its corpus in a second process, while the first imports TensorFlow."""

import subprocess
import sys

import pytest

from tests import toys

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
# These need a process that has no TensorFlow yet. In it, finding the hardware takes a while.
START = """
import os, sys, time
from transformer import InputError, console
from transformer.config.options import TrainOptions
from transformer.pipeline import second_process
from transformer.pipeline.recipes import Hardware

def find(device):
    print("found", flush=True)
    time.sleep(0.3)
    return Hardware(7, 1)

def refuse(hardware):
    raise InputError("line 3 is wrong")

Hardware.of, first, second_process.HEAD_START = find, os.getpid(), {head_start}
console.is_command.set(True)
try:
    print(second_process.while_tensorflow_loads({read}, TrainOptions.of({options})))
except (InputError, OSError) as error:
    print(error)
"""
IS_SECOND = "lambda hardware: os.getpid() != first"


def printed(read, head_start=0, **options):
    code = START.format(read=read, head_start=head_start, options=options)
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=toys.ROOT, capture_output=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode().splitlines()


@pytest.mark.parametrize(
    ("read", "head_start", "expected"),
    [
        ("lambda hardware: hardware().accelerators", 0, ["found", "7"]),
        (f"lambda hardware: time.sleep(0.5) or ({IS_SECOND})(None)", 0, ["found", "True"]),
        ("refuse", 50, ["line 3 is wrong"]),
        ("lambda hardware: os._exit(9)", 50, ["Reading the data ended without a result"]),
    ],
)
def test_the_reader_gets_the_hardware_and_a_mistake_waits_for_none(read, head_start, expected):
    assert printed(read, head_start) == expected


def test_a_large_corpus_is_read_in_the_first_process(tmp_path):
    for size, expected in (20_000_000, "True"), (20_000_001, "False"):
        with (path := tmp_path / "pairs.tsv").open("wb") as file:
            file.truncate(size)
        assert printed(IS_SECOND, 50, data=[str(path)]) == [expected]
