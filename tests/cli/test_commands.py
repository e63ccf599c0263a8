import json

import pytest
import sacrebleu
import safetensors.numpy

from tests import toys
from transformer.cli.flags import parse
from transformer.config.options import TrainOptions


@pytest.fixture
def translate(cli, trained):
    return lambda *arguments: cli("translate", "--checkpoint-folder", trained, *arguments)


def test_flags_take_both_spellings_and_a_flag_file(tmp_path):
    (tmp_path / "flags").write_text(
        "# mine\n--max_steps=3\n--top-k 1,2\n--data 'a b.tsv'\n--average=false\n"
    )
    arguments = [
        "--flagfile",
        str(tmp_path / "flags"),
        "--max-minutes",
        "2",
        "--size=Tiny",
        "--dry_run",
    ]
    given, words = parse(TrainOptions, arguments, "", "")
    expected = {
        "max_steps": 3,
        "top_k": (1, 2),
        "max_minutes": 2.0,
        "size": "tiny",
        "dry_run": True,
    }
    assert (TrainOptions.of(given), words) == (
        TrainOptions(data=["a b.tsv"], average=False, **expected),
        [],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --epoch 3", "no flag --epoch. Did you mean --epochs?"),
        ("train --lr 3", "Did you mean --learning-rate?"),
        ("translate --input a.en --input a.de", "takes one value"),
        ("train --freeze encoder --freeze embeddings", "--freeze takes one list, not 2"),
        ("train --optimizer-settings a=1 --optimizer_settings=b=2", "items with commas"),
        ("translate x --output a.gz", "writes plain text"),
        ("train --epochs many", "--epochs) must be a whole number, not 'many'"),
        ("train --epochs 0", "must be at least 1"),
        ("train --dropout nan", "must be a number"),
        ("train --size huge", "one of tiny, small, base, big"),
        ("train --epochs 3 20", "'20' is stray"),
        ("train absent.tsv", "absent.tsv does not exist"),
        ("train empty.tsv", "empty.tsv is empty"),
        ("train --source a.en", "--source and --target go together"),
        ("train --source a.en --target a.de", "has 2 lines"),
        ("train --d-model 100 --num-heads 3", "3 heads do not divide"),
        ("train --device gpu:9", "is not there"),
        ("train --flagfile absent", "--flagfile cannot be read"),
        ("translate Hello", "no trained model in checkpoints"),
        ("translate --input a.toml", "is not translated"),
        ("translate --input a.en --output a.en", "is the input"),
        ("export --quantize int8", "needs --format ctranslate2"),
        ("frobnicate", "no command"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(
    cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    for name, text in {"empty.tsv": "", "a.en": "a\nb\n", "a.de": "a\n"}.items():
        (tmp_path / name).write_text(text)
    status, out, error = cli(*arguments.split())
    assert (status, out, message in error) == (2, "", True), error
    assert len(list(tmp_path.iterdir())) == 3


def test_a_dry_run_reports_and_writes_nothing(cli, tmp_path):
    data = toys.write_pairs(
        tmp_path / "pairs.tsv", [("English", "German"), *toys.pairs(99), ("x", "")]
    )
    status, _, report = cli("train", data, "--dry-run", "--checkpoint-folder", tmp_path / "run")
    for expected in ("header", "Dropped 1 with an empty side", "en to de", "median", "size=tiny"):
        assert expected in report
    assert (status, (tmp_path / "run").exists()) == (0, False)


def test_translate_prints_only_translations_and_hints_on_standard_error(translate, trained):
    assert translate("red dog.", "big cat.") == (0, "rot Hund.\ngroß Katze.\n", "")
    assert "in quotes" in translate("red", "dog.")[2]
    assert "Did you mean --input" in translate(trained / "history.csv")[2]


def test_a_file_gives_a_line_for_each_line_and_status_2_for_one_past_the_limit(translate, tmp_path):
    (tmp_path / "in.txt").write_bytes(
        b"\xef\xbb\xbfred dog.\r\n\r\n" + b"x " * 900_000 + b"\n  big\x0ccat."
    )
    status, _, error = translate("--input", tmp_path / "in.txt", "--output", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text(encoding="utf-8") == "rot Hund.\n\n\n  groß\fKatze.\n"
    assert (status, "Line 3: it is past the limit" in error) == (2, True)


def test_a_failure_leaves_the_old_output_whole(translate, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"\n" * 70_000 + b"\xff")
    (tmp_path / "out.txt").write_text("old")
    files = "--input", tmp_path / "in.txt", "--output", tmp_path / "out.txt"
    status, _, error = translate(*files, "--overwrite")
    assert (status, "--encoding" in error) == (2, True)
    assert toys.contents(tmp_path).keys() == {"in.txt", "out.txt"}
    assert (tmp_path / "out.txt").read_text() == "old"


def test_json_has_scores_alternatives_and_warnings(translate):
    _, out, error = translate("--json", "--n-best=2", "--no-protect", "red dog.", "dog 42.", "")
    good, lossy, blank = map(json.loads, out.splitlines())
    assert (good["translation"], good["warnings"], len(good["n_best"])) == ("rot Hund.", [], 2)
    assert good["score"] == pytest.approx(good["log_prob"] / 4)
    assert "the number 42 is missing" in lossy["warnings"]
    assert "Line 2: the number 42 is missing" in error
    assert blank["translation"] == ""


def test_attention_is_drawn(translate, tmp_path):
    assert translate("red dog.", "--attention", tmp_path / "a.png")[:2] == (0, "rot Hund.\n")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert translate("red dog.", "--attention", tmp_path / "b.png", "--each-head")[0] == 0
    assert (tmp_path / "b.png").read_bytes() != (tmp_path / "a.png").read_bytes()


def test_evaluate_equals_sacrebleu_in_the_models_direction(cli, translate, trained, tmp_path):
    sources, references = zip(
        *[(s, t.replace("Hund", "Wolf")) for s, t in toys.pairs(50, seed=4)], strict=True
    )
    data = toys.write_pairs(
        tmp_path / "test.tsv", [("de", "en"), *zip(references, sources, strict=True)]
    )
    report = json.loads(
        cli("evaluate", data, "--checkpoint-folder", trained, "--json", "--keep-overlap")[1]
    )
    outputs = translate(*sources)[1].splitlines()
    assert report["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score)
    assert report["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)
    assert report["bleu_interval"][0] < report["bleu"] < report["bleu_interval"][1]
    assert "tok:13a" in report["bleu_signature"]
    assert "Wolf" in report["worst"][0]["reference"]


@pytest.mark.filterwarnings("ignore:Line")
def test_against_tells_a_real_difference_from_none(cli, trained, copy):
    def verdicts():
        return cli(
            "evaluate", "--checkpoint-folder", trained, "--against", copy, "--engine=ctranslate2"
        )[1]

    assert verdicts().count("real? No") == 3
    arrays = safetensors.numpy.load_file(copy / "model.safetensors")
    arrays["encoder.norm.scale"] *= 0
    safetensors.numpy.save_file(arrays, copy / "model.safetensors")
    assert verdicts().count(f"real? Yes, {trained} is better") == 3


@pytest.mark.parametrize(
    "output", ["~/in.txt", "link.txt", "copy/config.json", "copy/ckpt-12.index"]
)
def test_the_output_never_replaces_the_input_or_a_runs_own_file(cli, copy, monkeypatch, output):
    monkeypatch.chdir(copy.parent)
    monkeypatch.setenv("HOME", str(copy.parent))
    (copy.parent / "in.txt").write_text("red dog.\n")
    (copy.parent / "link.txt").symlink_to("in.txt")
    before = toys.contents(copy.parent)
    for spelling in ("in.txt", "~/in.txt"):
        status, _, error = cli("translate", "--model=copy", "--input", spelling, "--output", output)
        assert (status, "Choose another file" in error) == (2, True)
    assert cli("translate", "--model=copy", "x", "--attention=copy/curves.png")[0] == 2
    assert toys.contents(copy.parent) == before
