import json

import pytest

from tests import toys
from transformer import InputError, Translator, train

SOURCES = [source for source, _ in toys.pairs(12, seed=3)]


@pytest.mark.parametrize(
    "flags",
    [
        ["--format=ctranslate2"],
        ["--format=ctranslate2", "--quantize=int8"],
        ["--format=savedmodel"],
        pytest.param(["--format=tflite"], marks=pytest.mark.slow),
    ],
)
def test_an_export_translates_as_we_do_without_our_package(cli, trained, tmp_path, flags):
    assert (
        cli("export", "--checkpoint-folder", trained, "--output", tmp_path / "out", *flags)[0] == 0
    )
    outputs, needs_us = toys.as_the_card_says(tmp_path / "out", SOURCES)
    assert not needs_us
    assert outputs == Translator.load(trained).translate(
        SOURCES, beam=1 if "tflite" in flags[0] else 4
    )
    if "ctranslate2" not in flags[0]:
        with pytest.raises(InputError, match=r"is an export for.*Name the run itself"):
            Translator.load(tmp_path / "out")
        return
    assert cli("translate", "--model", tmp_path / "out", *SOURCES)[1].splitlines() == outputs
    data = toys.write_pairs(tmp_path / "test.tsv", zip(SOURCES, outputs, strict=True))
    assert "Exact match 100.0%" in cli("evaluate", data, "--model", tmp_path / "out")[1]
    for command in (
        ["translate", "--model", tmp_path / "out", "--engine=tensorflow", "x"],
        ["translate", "--model", trained, "x", "--output", tmp_path / "out" / "model.bin"],
        ["train", data, "--checkpoint-folder", tmp_path / "out", "--overwrite"],
    ):
        assert cli(*command)[0] == 2


def test_a_shared_folder_is_small_private_and_opens(cli, trained, tmp_path):
    out = tmp_path / "shared [v2]"
    cli("export", "--checkpoint-folder", trained, "--output", out)
    files = toys.contents(out)
    assert set(files) == {"README.md", "config.json", "model.safetensors", "tokenizer.model"}
    assert files["README.md"].startswith(b'---\nlanguage: ["en", "de"]\n')
    for private in (trained.parent.name, toys.pairs(1)[0][0]):
        assert not any(private.encode() in content for content in files.values())
    assert Translator.load(out, engine="ctranslate2").translate("red dog.") == "rot Hund."
    assert (
        train(toys.pairs(), init_from=out, checkpoint_folder=tmp_path / "new", dry_run=True) == []
    )
    with pytest.raises(InputError, match="exported model"):
        train(toys.pairs(), checkpoint_folder=out.rename(tmp_path / "plain"))


def test_an_export_replaces_nothing_and_its_card_keeps_a_users_words_as_text(cli, copy, tmp_path):
    status, _, error = cli("export", "--checkpoint-folder", copy, "--output", copy)
    assert (status, "already exists" in error) == (2, True)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps({**config, "source_lang": "<b>*x*"}))
    cli("export", "--checkpoint-folder", copy, "--output", tmp_path / "out")
    assert "from &#60;b&#62;&#42;x&#42; to de" in (tmp_path / "out" / "README.md").read_text()
