"""Several references, and translations that were made elsewhere."""

import json
from pathlib import Path

import pytest
import sacrebleu

from tests import toys

SOURCES = ["red dog runs.", "big cat sleeps.", "small bird sings."]
THEIRS = ["der rote Hund rennt los", "die große Katze schläft jetzt", ""]
FIRST = ["ein roter Hund läuft los", "die große Katze schläft jetzt", "ein Vogel singt"]
SECOND = ["der rote Hund rennt los", "", "der Vogel singt"]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where there is no model

    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return name

    return write


def test_hypotheses_need_no_model_and_score_as_in_sacrebleu(cli, file):
    references = "--reference", file("a", FIRST), "--reference", file("b", [*SECOND, ""])
    command = "evaluate", "--hypotheses", file("theirs", THEIRS), *references
    report = json.loads(cli(*command, "--json")[1])
    streams = [FIRST, [text or None for text in SECOND]]
    assert report["bleu"] == pytest.approx(sacrebleu.corpus_bleu(THEIRS, streams).score)
    assert report["chrf"] == pytest.approx(sacrebleu.corpus_chrf(THEIRS, streams).score)
    assert (report["exact_match"], report["wer"]) == pytest.approx((2 / 3, 3 / 13))
    assert "Word error rate 23.1%" in cli(*command, "--metrics=wer")[1]


def test_repeated_sources_are_references_of_one_sentence(cli, file, trained):
    pairs = [
        "red dog.\tHund",
        "big cat.\tgroß Katze.",
        "red dog.\trot Hund.",
        "big cat.\tgroß Katze.",
    ]
    command = "evaluate", file("pairs.tsv", pairs), "--json", "--keep-overlap"
    report = json.loads(cli(*command, "--model", trained, "--output", "out")[1])
    assert (report["sentences"], report["exact_match"], report["cer"]) == (3, 1, 0)
    for theirs in "out", file("each", ["rot Hund.", "groß Katze.", "groß Katze."]):
        assert json.loads(cli(*command, "--hypotheses", theirs)[1])["exact_match"] == 1


def test_hypotheses_are_compared_with_a_model(cli, file, trained):
    right = ["rot Hund rennt.", "groß Katze schläft.", "klein Vogel singt."]
    data = "--source", file("s", SOURCES), "--reference", file("r", right), "--json"
    data += ("--keep-overlap",)
    assert json.loads(cli("evaluate", *data, "--model", trained)[1])["chrf"] == 100
    theirs = "--hypotheses", file("h", THEIRS)
    report = json.loads(cli("evaluate", *data, *theirs, "--against", trained)[1])
    assert report["chrf"] < 60 < report["against"]["chrf"]


def test_two_files_are_compared_without_a_model(cli, file):
    flags = "--hypotheses", file("h", THEIRS), "--reference", file("r", FIRST), "--json"
    report = json.loads(cli("evaluate", *flags, "--against", file("other", FIRST))[1])
    assert report["chrf"] == pytest.approx(sacrebleu.corpus_chrf(THEIRS, [FIRST]).score)
    assert report["against"]["chrf"] == 100


def test_saved_translations_stay_in_step_with_their_sources(cli, file, trained, tmp_path):
    data = "--source", file("s", ["", "red dog."]), "--reference", file("r", ["", "rot Hund."])
    cli("evaluate", *data, "--model", trained, "--output", "out", "--keep-overlap")
    assert (tmp_path / "out").read_text() == "\nrot Hund.\n"


def test_hypotheses_are_read_in_the_direction_of_the_model_that_is_named(cli, file, trained):
    data = (
        file("pairs.tsv", ["de\ten", "rot Hund.\tred dog."]),
        "--hypotheses",
        file("h", ["rot Hund."]),
        "--keep-overlap",
    )
    for flag in "--model", "--against":
        assert json.loads(cli("evaluate", *data, flag, trained, "--json")[1])["wer"] == 0


def test_files_that_do_not_match_are_refused(cli, file, trained):
    short, first = file("short", THEIRS[:1]), file("a", FIRST)
    for flags, message in [
        (["--hypotheses", short, "--reference", first], "--hypotheses has 1 line, but --ref"),
        (["--hypotheses", first, "--target", first, "--reference", short], "short has 1 line"),
        (["--hypotheses", first, "--reference", first, "--against", short], "--against has 1 line"),
        (["--hypotheses", first, "--hypotheses", first], "give the other as --against"),
        (["--hypotheses", first, "--reference", first, first], "needs its own --reference"),
        (["--hypotheses", first, "--source", first], "Name the right translations"),
        (["--reference", first, "--model", trained], "Give --source too"),
        (["--hypotheses", first, "--target", short, "--output", first], "--output"),
    ]:
        status, _, error = cli("evaluate", *flags)
        assert status == 2 and message in error


def test_pairs_that_were_trained_on_are_counted_and_refused_if_they_are_most(cli, file, trained):
    seen = ["\t".join(pair) for pair in toys.pairs(1500)[4:8]]
    unseen = [f"red red dog{' dog' * n}.\tetwas anderes" for n in range(4)]
    command = "evaluate", "--model", trained
    report = json.loads(cli(*command, file("half.tsv", seen + unseen), "--json")[1])
    assert (report["overlap"], report["exact_match"]) == (4, 0.5)
    assert (report["unseen"]["sentences"], report["unseen"]["exact_match"]) == (4, 0)
    assert "was trained on 4 of these sources" in cli(*command, "half.tsv")[1]
    assert json.loads(cli(*command, file("new.tsv", unseen), "--json")[1])["overlap"] == 0

    status, out, error = cli(*command, file("most.tsv", seen + unseen[:3]))
    assert (status, out, "4 of the 7 pairs" in error, "--keep-overlap" in error) == (2, "", 1, 1)


def test_it_splits_sentences_as_translate_does(cli, file, trained):
    pairs = file("two.tsv", ["red dog! big cat!\tx"])
    for flags in [], ["--no-split"]:
        cli("evaluate", pairs, "--model", trained, "--output", "out", "--overwrite", *flags)
        shipped = cli("translate", "red dog! big cat!", "--model", trained, *flags)[1]
        assert Path("out").read_text("utf-8") == shipped


@pytest.mark.parametrize("flag", ["--model", "--checkpoint-folder", "--dataset", "--output"])
def test_a_second_value_never_silently_replaces_the_first(cli, flag):
    status, _, error = cli("evaluate", flag, "a", f"{flag}=b")
    assert (status, f"{flag} takes one value" in error) == (2, True)
