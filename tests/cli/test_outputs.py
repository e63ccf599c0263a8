"""No file is replaced without --overwrite, and no input is replaced at all."""

import os
import threading

import pytest

from tests import toys
from transformer import Translator


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.en").write_text("red dog.\n")
    (tmp_path / "pairs.tsv").write_text("red red dog.\trot rot Hund.\n")
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text("big cat.\n")
    (tmp_path / "texts/b.txt").write_text("red dog.\n")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("translate --input book.en --output book.de", "book.de"),
        ("translate --input book.en --output memory.tmx", "memory.tmx"),
        ("translate --input book.en --json --output out.json", "out.json"),
        ("translate --input texts --output done", "done/b.txt"),
        ("translate dog --attention picture.png", "picture.png"),
        ("evaluate pairs.tsv --output scored.txt", "scored.txt"),
    ],
)
def test_an_existing_file_needs_overwrite(cli, trained, home, command, output):
    (home / output).parent.mkdir(exist_ok=True)
    (home / output).write_text("a person's work")
    before = toys.contents(home)
    status, _, error = cli(*command.split(), "--model", trained)
    assert (status, "--overwrite" in error, toys.contents(home)) == (2, True, before)
    assert cli(*command.split(), "--model", trained, "--overwrite")[0] == 0
    assert (home / output).read_bytes() != b"a person's work"


@pytest.mark.parametrize(
    "command",
    [
        "--input tx/en --output tx",
        "--input book.en --output pairs.tsv --memory pairs.tsv",
        "--input new.tsv --output pairs.tsv --glossary pairs.tsv",
        "dog --output same.png --attention same.png",
        "--input book.en --output book.en/inside.txt",
    ],
)
def test_not_even_overwrite_writes_onto_an_input(cli, trained, home, command):
    (home / "tx/en/en").mkdir(parents=True)
    (home / "tx/en/a.txt").write_text("red dog.")
    (home / "tx/en/en/a.txt").write_text("big cat.")
    (home / "new.tsv").write_text("en\tde\nbig cat.\t\n")
    before = toys.contents(home)
    status, out, _ = cli("translate", *command.split(), "--model", trained, "--overwrite")
    assert (status, out, toys.contents(home)) == (2, "", before)


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result(
    cli, trained, home, monkeypatch
):
    results = Translator.results

    def while_someone_saves(*arguments, **keywords):
        (home / "book.de").write_text("a person's work")
        return results(*arguments, **keywords)

    monkeypatch.setattr(Translator, "results", while_someone_saves)
    status, _, error = cli("translate", "--input=book.en", "--output=book.de", "--model", trained)
    assert (status, "book.new-1.de" in error) == (2, True)
    assert (home / "book.de").read_text() == "a person's work"
    assert (home / "book.new-1.de").read_text() == "rot Hund.\n"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no named pipes among its files")
def test_pipes_and_devices_need_no_overwrite(cli, trained, home):
    os.mkfifo(pipe := home / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    for output in pipe, os.devnull:
        assert cli("translate", "red dog.", "--output", output, "--model", trained)[0] == 0
    reader.join(10)
    assert received == ["rot Hund.\n"]


def test_quiet_hides_the_summary_and_never_a_warning(cli, trained, home):
    command = "translate", "--input=strings.json", "--quiet", "--model", trained
    (home / "strings.json").write_text('{"a": "red dog."}')
    assert cli(*command)[2] == ""
    (home / "strings.json").write_text('{"a": "dog 42."}')
    assert "the number 42 is missing" in cli(*command, "--no-protect")[2]


def test_a_memory_with_an_extra_tab_is_refused(cli, trained, home):
    rows = [*toys.pairs(20), ("big\tcat.", "Tiger.")]
    memory = toys.write_pairs(home / "memory.tsv", rows)
    status, _, error = cli("translate", "dog", "--memory", memory, "--model", trained)
    assert (status, "line 21 has 3 cells" in error) == (2, True)


def test_output_that_does_not_end_fails_in_a_pipe_as_in_a_file(cli, trained, home, monkeypatch):
    monkeypatch.setattr("transformer.storage.stored_model.StoredModel.target_limit", 1)
    command = "translate", "red dog runs.", "--model", trained
    assert cli(*command)[:2] == (2, "\n")
    assert cli(*command, "--output=new.txt")[0] == 2
