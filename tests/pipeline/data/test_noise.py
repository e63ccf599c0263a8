"""Noise is dropped from translation data, where one can see what went and why."""

import csv
import itertools
import json
from pathlib import Path

import pytest

import transformer
from tests import toys
from transformer import InputError, prepare, read_pairs
from transformer.pipeline.data.noise import is_misencoded

STARTER = next((Path(transformer.__file__).parent / "data").glob("*.tsv"))
CLEAN = list(itertools.islice(read_pairs(STARTER), 400))
NOISE = {
    "with a side in another language": (
        "The old man is reading a newspaper in the garden.",
        "Le vieil homme lit un journal dans le jardin avec ses petits-enfants.",
    ),
    "with an untranslated copy as the target": ("Please close the door behind you.",) * 2,
    "with mis-encoded text": ("The door is green.", "Die TÃ¼r ist grÃ¼n."),
    "whose numbers, placeholders and lengths disagree": (
        "Page 3 of %d",
        "Wir haben 250 neue Nachrichten an alle Mitglieder des Vereins geschickt.",
    ),
}
LOOKS_LIKE_NOISE = [
    ("New York Times", "New York Times"),
    ("OK", "OK"),
    ("It starts at 3 pm.", "Es beginnt um 15 Uhr."),
    ("We have 2 dogs.", "Wir haben zwei Hunde."),
    (
        'The current version is called {{glossary("HTTP_2", "the second version")}}.',
        "Sie heißt HTTP.",
    ),
    ("=SUM(A1)", "=SUMME(A1)"),
]


def rejected(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_a_dry_run_lists_each_noisy_pair_with_its_place_and_reason(cli, tmp_path):
    data = toys.write_pairs(tmp_path / "pairs.tsv", [*CLEAN, *NOISE.values(), *LOOKS_LIKE_NOISE])
    table = tmp_path / "rejected.tsv"
    flags = "--dry-run", "--rejected", table, "--checkpoint-folder", tmp_path / "run"
    status, _, said = cli("train", data, *flags, *toys.SMALL_FLAGS)
    assert status == 0
    rows = rejected(table)
    assert {row["reason"]: (row["source"], row["target"]) for row in rows} == NOISE
    assert [row["place"] for row in rows] == [f"{data}, line {n}" for n in range(401, 405)]
    assert all(f"1 {reason}" in said for reason in NOISE)
    assert not (tmp_path / "run").exists()


def test_no_filter_keeps_them_and_a_text_task_is_not_filtered(tmp_path):
    for number, options in enumerate([{"filter": False}, {"task": "text"}]):
        table = tmp_path / f"{number}.tsv"
        prepare([*CLEAN, *NOISE.values()], rejected=table, **options)
        assert rejected(table) == []


def test_a_language_that_the_identifier_does_not_know_is_kept(tmp_path):
    invented = [(source, target[::-1].lower().strip(".?!")) for source, target in CLEAN]
    prepare(invented, task="translation", rejected=tmp_path / "rejected.tsv")
    assert rejected(tmp_path / "rejected.tsv") == []


def test_the_table_replaces_no_other_file_and_holds_no_formula(tmp_path):
    data = toys.write_pairs(tmp_path / "pairs.tsv", [*CLEAN, ("=1+1", "")])
    before = data.read_bytes()
    with pytest.raises(InputError, match="--rejected"):
        prepare(data, rejected=data)
    assert data.read_bytes() == before
    prepare(data, rejected=tmp_path / "rejected.tsv")
    assert [row["source"] for row in rejected(tmp_path / "rejected.tsv")] == ["'=1+1"]


@pytest.mark.slow
def test_a_run_that_began_without_the_filter_resumes_without_it(cli, tmp_path):
    data = toys.write_pairs(tmp_path / "pairs.tsv", [*CLEAN, *NOISE.values()])
    flags = "--checkpoint-folder", tmp_path / "run", "--quiet", *toys.SMALL_FLAGS
    assert cli("train", data, "--no-filter", "--max-steps=1", *flags)[0] == 0
    began = json.loads((tmp_path / "run/config.json").read_bytes())["data"]
    for cached in (tmp_path / "run/cache").rglob("*.*"):
        cached.unlink()
    assert cli("train", data, "--max-steps=2", *flags)[0] == 0
    assert json.loads((tmp_path / "run/config.json").read_bytes())["data"] == began


@pytest.mark.parametrize("text", ["Größe", "Привет", "it’s", "déjà vu", "Ελλάδα"])
def test_utf8_that_was_read_as_windows_1252_is_told_from_right_text(text):
    assert not is_misencoded(text, set(text))
    assert is_misencoded(text.encode().decode("cp1252", "replace"), set(text))


@pytest.mark.parametrize(
    "text",
    [
        *("SÃO PAULO", "Âge", "« déjà\xa0»", "See a.org/x?page=2", "Why?", "ATÉ AMANHÃ…"),
        *("Co to máš…", "„To je náš“, řekl.", "Dat lea dehálaš ášši.", "«PÅ»"),
    ],
)
def test_unusual_but_right_text_is_not_taken_for_mis_encoded(text):
    assert not is_misencoded(text, set(text))


def test_an_edited_table_is_kept_and_an_equal_one_is_not_written_twice(tmp_path):
    table = tmp_path / "rejected.tsv"
    for _ in range(2):
        prepare([*CLEAN, ("Hello", "")], rejected=table)
    assert (list(tmp_path.iterdir()), table.stat().st_mode & 0o077) == ([table], 0)
    edited = table.read_text().replace("Hello\t", "Hello\tHallo")
    table.write_text(edited)
    with pytest.warns(UserWarning, match=r"rejected\.new-1\.tsv"):
        prepare([*CLEAN, ("Hello", "")], rejected=table)
    assert table.read_text() == edited
    assert [row["target"] for row in rejected(tmp_path / "rejected.new-1.tsv")] == [""]


def test_rows_that_are_not_yet_translated_are_no_sign_of_a_slip():
    untranslated = [(source, "") for source, _ in CLEAN[360:]]
    data = prepare(CLEAN[:360] + untranslated, task="translation")
    assert len(data.train.targets) + len(data.valid.targets) == 360


@pytest.mark.parametrize("end", [5100, 6000])
def test_a_short_stretch_that_is_out_of_step_is_dropped(tmp_path, end):
    pairs, first = list(itertools.islice(read_pairs(STARTER), 6001)), end - 150
    pairs[first:end] = [(pairs[i][0], pairs[i + 1][1]) for i in range(first, end)]
    with pytest.warns(UserWarning, match="out of step from about pair"):
        prepare(pairs[:6000], task="translation", rejected=tmp_path / "rejected.tsv")
    dropped = {row["source"] for row in rejected(tmp_path / "rejected.tsv")}
    slipped = {source for source, _ in pairs[first:end]}
    assert len(slipped - dropped) <= 5 and len(dropped - slipped) <= 15
