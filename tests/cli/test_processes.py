"""The scripts as real processes, with real pipes, terminals and signals."""

import csv
import json
import os
import pty
import shlex
import signal
import socket
import subprocess
from subprocess import PIPE

import numpy as np
import pytest
import safetensors.numpy

from tests import toys


@pytest.fixture(autouse=True)
def reap(monkeypatch):
    """No process outlives its test."""
    started, start = [], subprocess.Popen

    def recorded(*arguments, **settings):
        started.append(start(*arguments, **settings))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", recorded)
    yield
    for process in started:
        process.kill()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return toys.write_pairs(tmp_path_factory.mktemp("data") / "pairs.tsv", toys.pairs(600))


def training(data, folder, *flags, **settings):
    fixed = (
        "--epochs=6",
        "--batch-tokens=128",
        "--save-every-steps=7",
        "--log-every-steps=1",
        "--dropout=0.1",
    )
    arguments = toys.command(
        "train.py", data, "--checkpoint-folder", folder, *toys.SMALL_FLAGS, *fixed, *flags
    )
    return subprocess.Popen(arguments, stdout=PIPE, stderr=PIPE, text=True, **settings)


def translating(folder, **settings):
    arguments = toys.command("translate.py", "--checkpoint-folder", folder)
    return subprocess.Popen(
        arguments, **{"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, **settings}
    )


def wait_for(process, text):
    lines = []
    for line in process.stderr:
        lines.append(line)
        if text in line:
            return
    pytest.fail("".join(lines))


def outcome(folder):
    with (folder / "history.csv").open() as file:
        rows = [(row["epoch"], row["step"], row["train_loss"]) for row in csv.DictReader(file)]
    return rows, safetensors.numpy.load_file(folder / "model.safetensors")


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken") / "my run"
    process = training(data, folder)
    return folder, *process.communicate(), process.returncode


def test_training_ends_with_a_command_that_works_and_has_no_chatter(unbroken):
    _, out, report, status = unbroken
    assert (status, out) == (0, "")
    assert report.startswith("Read 600 pairs")
    assert not [word for word in ("absl", "WARNING", "cuda", "\r") if word in report]
    arguments = shlex.split(report.splitlines()[-1].removeprefix("Next: "))
    assert len(subprocess.check_output(toys.command(*arguments[1:])).splitlines()) == 1


@pytest.mark.slow
def test_a_run_that_is_stopped_in_every_way_ends_as_an_unbroken_one(data, unbroken, tmp_path):
    process = training(data, tmp_path)
    wait_for(process, "Read 600")  # it has a tokenizer, and has stored nothing
    process.kill()
    for step, number in (
        (5, signal.SIGKILL),
        (20, signal.SIGINT),
        (50, signal.SIGTERM),
        (90, signal.SIGKILL),
    ):
        process.wait()
        process = training(data, tmp_path)
        wait_for(process, f"step {step}: loss")
        process.send_signal(number)
        report = process.communicate()[1]
        assert process.returncode == (130 if number == signal.SIGINT else -number)
        assert ("again to resume" in report) == (number != signal.SIGKILL)
        assert "Traceback" not in report and "WARNING" not in report
    toys.output(training(data, tmp_path))
    np.testing.assert_equal(outcome(tmp_path), outcome(unbroken[0]))
    again = training(data, tmp_path)
    assert "To train longer" in again.communicate()[1]
    assert again.returncode == 0


@pytest.mark.slow
def test_two_machines_equal_one_and_survive_a_killed_worker(data, tmp_path):
    flags = "--dropout=0", "--optimizer=sgd", "--epochs=3", "--batch-tokens=256"

    def cluster():
        with socket.socket() as one, socket.socket() as other:
            for free in (one, other):
                free.bind(("127.0.0.1", 0))
            workers = [f"127.0.0.1:{free.getsockname()[1]}" for free in (one, other)]
        configs = [
            {"cluster": {"worker": workers}, "task": {"type": "worker", "index": i}} for i in (0, 1)
        ]
        return [
            training(data, tmp_path / "two", *flags, env={**os.environ, "TF_CONFIG": json.dumps(c)})
            for c in configs
        ]

    chief, worker = cluster()
    wait_for(chief, "step 16: loss")
    for process in (worker, chief):
        process.kill()
        process.wait()
    reports = [process.communicate(timeout=300)[1] for process in cluster()]
    assert all("Restored" in report for report in reports), reports
    assert ["on 2 machines" in report for report in reports] == [True, False], reports
    toys.output(training(data, tmp_path / "one", *flags))
    (rows, weights), (expected_rows, expected) = (
        outcome(tmp_path / "two"),
        outcome(tmp_path / "one"),
    )
    np.testing.assert_allclose(np.float64(rows), np.float64(expected_rows), atol=1e-3)
    for name, array in expected.items():
        np.testing.assert_allclose(weights[name], array, atol=1e-3)
    assert len(list((tmp_path / "two" / "tensorboard").iterdir())) == 2  # the chief's two starts


def test_help_mistakes_reading_and_translating_need_no_tensorflow(trained):
    code = """if True:
        import contextlib, os, sys
        before = dict(os.environ)
        import transformer
        from transformer.cli import run
        with contextlib.suppress(SystemExit):
            run(["train", "--helpfull"])
        assert [run(["train", word]) for word in ("--epoch=3", "absent.tsv")] == [2, 2]
        assert run(["translate", "--checkpoint-folder", sys.argv[1], "red dog."]) == 0
        assert next(transformer.read_pairs(sys.argv[1] + "/../pairs.tsv"))
        assert not {"tensorflow", "keras", "torch"} & set(sys.modules)
        assert before == dict(os.environ)
    """
    out = toys.output(toys.python(code, trained))
    assert out.index("common:") < out.index("--epochs N") < out.index("learning:")
    assert out.endswith("rot Hund.\n")


def test_a_program_that_writes_a_line_and_waits_gets_its_answer(trained):
    process = translating(trained, env={**os.environ, "PYTHONUNBUFFERED": ""})
    for line, answer in (b"red dog.\n", "rot Hund.\n"), (b"big cat.\n", "groß Katze.\n"):
        process.stdin.write(line)
        process.stdin.flush()
        assert process.stdout.readline().decode() == answer
    process.stdout.close()
    process.stdin.write(b"red cat.\n")
    process.stdin.close()
    assert (process.wait(), process.stderr.read()) == (0, b"")


def test_a_terminal_gets_a_prompt(trained):
    keyboard, terminal = pty.openpty()
    process = translating(trained, stdin=terminal)
    os.write(keyboard, b"red dog.\n\x04")
    out, error = process.communicate(timeout=60)
    assert (out, b"> " in error) == (b"rot Hund.\n", True)


@pytest.mark.parametrize(
    ("redirection", "message"),
    [
        ("--input - --output in.txt < in.txt", "is the input"),
        ("< in.txt >> in.txt", "is the input"),
        ("<&-", "Standard input is closed"),
        ("x >&-", "Standard output is closed"),
    ],
)
def test_odd_standard_streams_get_a_message(trained, tmp_path, redirection, message):
    (tmp_path / "in.txt").write_text("red dog.\n")
    command = shlex.join(toys.command("translate.py", "--checkpoint-folder", trained))
    done = subprocess.run(
        f"{command} {redirection}", shell=True, cwd=tmp_path, stderr=PIPE, text=True
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert toys.contents(tmp_path) == {"in.txt": b"red dog.\n"}


@pytest.mark.parametrize(
    "number", [signal.SIGINT, pytest.param(signal.SIGHUP, marks=pytest.mark.slow)]
)
def test_a_signal_that_also_ends_the_reader_of_the_log_still_saves(data, tmp_path, number):
    process = training(data, tmp_path, "--save-every-steps=9999", "--epochs=999")
    wait_for(process, "step 3: loss")
    process.stderr.close()
    process.send_signal(number)
    assert process.wait(60) == (130 if number == signal.SIGINT else -number)
    assert int(outcome(tmp_path)[0][-1][1]) >= 3
