"""Faults that would cost people their files, their weights or the truth of a score."""

import json

import numpy as np
import pytest
import safetensors.numpy

from tests import toys
from transformer import InputError, Translator, train

PAIRS = toys.pairs()
QUICK = {**toys.SMALL, "batch_tokens": 256, "quiet": True}
THEIRS = [
    "tensorboard/events.out.tfevents.1700000000.laptop.1.0.v2",
    "cache/data-0123456789abcdef/mine.npy",
    "cache/data-my-own-old-stuff",
    "cache/ctranslate2-0123456789abcdef/notes.txt",
    ".thesis.7.unfinished",
    "ckpt-1_template",
    "source.model",
]


def test_a_new_run_and_an_overwritten_one_delete_only_what_we_wrote(tmp_path):
    for name in THEIRS:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("mine")
    for pairs in (PAIRS, PAIRS[1:]):
        train(pairs, checkpoint_folder=tmp_path, max_steps=1, overwrite=True, **QUICK)
    left = toys.contents(tmp_path)
    assert [left.get(name) for name in THEIRS] == [b"mine"] * len(THEIRS)
    assert sum("tfevents" in name for name in left) == 2
    assert sum(name.endswith("train.source.ids.npy") for name in left) == 1


@pytest.mark.parametrize("name", ["tokenizer.model", "ckpt-5.data-00000-of-00001"])
def test_a_file_of_the_users_with_one_of_our_names_stops_a_run(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="Choose another"):
        train(PAIRS, checkpoint_folder=tmp_path, max_steps=1, overwrite=True, **QUICK)
    assert (tmp_path / name).read_text() == "mine"


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: path.unlink()])
def test_damaged_weights_are_refused_with_the_command_that_rebuilds_them(cli, copy, damage):
    before = safetensors.numpy.load_file(copy / "model.safetensors")
    damage(copy / "model.safetensors")
    for command in (["translate", "x"], ["evaluate"], ["export", "--output", copy / "out"]):
        status, _, error = cli(*command, "--checkpoint-folder", copy)
        assert (status, f"`transformer train --checkpoint-folder {copy}`" in error) == (2, True)
    with pytest.warns(UserWarning, match="rebuilt from|already finished") as caught:
        train(checkpoint_folder=copy, quiet=True)
    assert "rebuilt from" in str(caught[0].message)
    assert safetensors.numpy.load_file(copy / "model.safetensors").keys() == before.keys()
    assert Translator.load(copy).translate("red dog.") == "rot Hund."


def test_scores_on_pairs_that_a_model_was_trained_on_get_a_warning(cli, trained, tmp_path):
    seen = toys.write_pairs(tmp_path / "seen.tsv", toys.pairs(40))
    assert "Warning" not in cli("evaluate", "--checkpoint-folder", trained)[2]
    cli("export", "--checkpoint-folder", trained, "--output", tmp_path / "out")
    error = cli("evaluate", seen, "--checkpoint-folder", tmp_path / "out", "--against", trained)[2]
    assert error.count("was trained on the sources of") == 1
    assert f"{trained} was trained on" in error
    tuning = {"init_from": trained, "checkpoint_folder": tmp_path / "new", "dry_run": True}
    with pytest.warns(UserWarning, match="Dropped 37 that the starting model was trained on"):
        train(PAIRS[100:], valid_data=seen, **tuning)


def test_fine_tuning_reports_the_exact_loss_and_keeps_no_language_unasked(trained, tmp_path):
    pairs = [(source, "rot.") for source, _ in toys.pairs(20, seed=5)]
    options = {"learning_rate": 1e-12, "dropout": 0, "batch_tokens": 999, "keep_overlap": True}
    with pytest.warns(UserWarning, match="--vocab-size has no effect|was trained on") as caught:
        (row,) = train(
            pairs,
            valid_data=pairs,
            init_from=trained,
            checkpoint_folder=tmp_path,
            vocab_size=9000,
            protect=False,
            epochs=1,
            quiet=True,
            **options,
        )
    assert "vocab_size has no effect" in str(caught[0].message)
    assert row["train_loss"] == pytest.approx(row["valid_loss"], rel=1e-4)
    assert json.loads((tmp_path / "config.json").read_text())["target_lang"] is None
    assert len(np.load(tmp_path / "trained_on.npy")) > 1400  # its start's too


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monitor": "blue"}, "must be one of"),
        ({"freeze": "encodr"}, "matches no weight"),
        ({"optimizer_settings": "momentom=0.9"}, "do not suit muon"),
        ({"d_model": 2**20}, "GB of memory"),
        ({"d_ff": 10**12}, "GB of memory"),
        ({"vocab_size": 10**10}, "must be below"),
        ({"batch_tokens": 10**400}, "must be a whole number"),
    ],
)
def test_a_dry_run_refuses_what_a_real_one_would(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train(PAIRS, checkpoint_folder=tmp_path, dry_run=True, **{**QUICK, **options})
    assert not toys.contents(tmp_path)
