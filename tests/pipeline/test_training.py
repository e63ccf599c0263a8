import gc
import json
import shutil
import warnings

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
import tensorflow_datasets as tfds

from tests import toys
from transformer import InputError, Translator, read_pairs, train
from transformer.storage.migration import FORMAT
from transformer.storage.run_folder import RunFolder

PAIRS = toys.pairs()
QUICK = {**toys.SMALL, "batch_tokens": 256, "quiet": True}


def weights(folder):
    return safetensors.numpy.load_file(folder / "model.safetensors")


def test_a_run_learns_and_scores_its_test_set_once(trained):
    with pytest.warns(UserWarning, match="already finished"):
        history = train(
            checkpoint_folder=shutil.copytree(trained, trained.with_name("again")), quiet=True
        )
    assert history[-1]["valid_exact_match"] > 0.9
    assert [row["test_bleu"] is None for row in history] == [True] * 11 + [False]
    assert history[-1]["test_exact_match"] > 0.8


@pytest.mark.slow
def test_one_seed_gives_identical_weights_even_across_a_crash_and_a_lost_cache(tmp_path):
    def run(name, **options):
        return train(
            PAIRS, checkpoint_folder=tmp_path / name, epochs=3, dropout=0.2, **QUICK, **options
        )

    def translate_meanwhile(trainer):
        translated.append(
            Translator.load(tmp_path / "a", engine="ctranslate2").score("red dog.", "rot Hund.")
        )

    translated = []
    run("a", callbacks=[toys.At(12, translate_meanwhile)])
    with pytest.raises(toys.Crash):
        run("b", save_every_steps=4, callbacks=[toys.At(14)])
    shutil.rmtree(tmp_path / "b" / "cache")
    run("b")
    np.testing.assert_equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert translated[0] < 0


def test_a_run_goes_on_with_its_own_data_from_its_cache(copy, monkeypatch):
    monkeypatch.setattr("transformer.pipeline.plan.Sources", None)
    history = train(checkpoint_folder=copy, epochs=13, quiet=True)
    assert [row["epoch"] for row in history] == list(range(1, 14))
    assert Translator.load(copy).engine == "ctranslate2"
    assert len(list(copy.glob("cache/ctranslate2-*"))) == 1


def test_a_budget_that_outgrows_the_chosen_dropout_is_pointed_out(copy, capsys):
    config = json.loads((copy / "config.json").read_text())
    for given, expected in (["dropout"], False), ([], True):
        (copy / "config.json").write_text(
            json.dumps({**config, "run": {**config["run"], "given": given}})
        )
        train(checkpoint_folder=copy, epochs=40, word_dropout=0, dry_run=True)
        assert ("keeps the dropout of 0 " in capsys.readouterr().err) == expected


def test_data_is_known_by_content_not_by_path(copy, tmp_path):
    rows = "".join(f"{source};{target}\r\n" for source, target in toys.pairs(1500))
    (tmp_path / "other.csv").write_text("en;de\r\n" + rows, encoding="utf-8-sig")
    assert train(tmp_path / "other.csv", checkpoint_folder=copy, dropout=0, dry_run=True) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": PAIRS, "seed": 5}, r"--seed \(1 there, 5 here\); the training data.*--overwrite"),
        ({"valid_data": PAIRS}, "differs in the validation data"),
        ({"data": [("", "x")], "overwrite": True}, "all were dropped"),
        ({"data": "absent.tsv", "overwrite": True}, "absent.tsv does not exist"),
        ({"data": PAIRS, "overwrite": True, "monitor": "blue"}, "must be one of .*bleu"),
        ({"data": PAIRS, "overwrite": True, "monitor": "f1", "stop_at": 90}, "from 0 to 1"),
        ({"data": PAIRS, "overwrite": True, "num_heads": 3}, "3 heads do not divide"),
        ({"data": [("a", "b", "c")], "overwrite": True}, "Item 1 of data"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(copy, options, message):
    before = toys.contents(copy)
    with pytest.raises(InputError, match=message):
        train(checkpoint_folder=copy, epochs=20, quiet=True, **options)
    assert toys.contents(copy) == before


def test_train_and_trainer_refuse_each_others_folders(trained, tmp_path):
    with pytest.raises(InputError, match=r"a run of train\.py"):
        toys.trainer(trained).fit(toys.batches(1))
    toys.trainer(tmp_path, net=toys.plain()).fit(toys.batches(1))
    with pytest.raises(InputError, match="bare Trainer"):
        train(PAIRS, checkpoint_folder=tmp_path, overwrite=True)
    with pytest.raises(InputError, match="no tokenizer"):
        Translator.load(tmp_path)


@pytest.mark.parametrize("name", ["config.json", "history.csv", "model.safetensors"])
def test_another_programs_files_are_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        train(PAIRS, checkpoint_folder=tmp_path, overwrite=True)
    assert toys.contents(tmp_path) == {name: b"{}"}


@pytest.mark.slow
def test_a_starter_run_gives_way_to_real_data(tmp_path, capsys):
    options = {**toys.SMALL, "max_steps": 1, "checkpoint_folder": tmp_path}
    train(**options)
    assert "model-written" in capsys.readouterr().err.splitlines()[0]
    assert (
        "demonstration"
        in toys.subprocess.run(
            toys.command("translate.py", "--checkpoint-folder", tmp_path, "Hello!"),
            capture_output=True,
            text=True,
        ).stderr
    )
    train(PAIRS, **options)
    assert "gives way to your data" in capsys.readouterr().err.splitlines()[0]
    assert json.loads((tmp_path / "config.json").read_text())["data"]["pairs"] == 285


@pytest.mark.slow
def test_fine_tuning_takes_weights_and_tokenizer_and_freezes(copy, tmp_path):
    trained, tmp_path = copy, tmp_path / "tuned"
    before, shouting = toys.contents(trained), [(s, t.replace(".", "!")) for s, t in PAIRS]
    options = {"freeze": "encoder", "learning_rate": 0.02, "quiet": True}
    train(shouting, init_from=trained, checkpoint_folder=tmp_path, epochs=8, **options)
    assert Translator.load(tmp_path).translate("red dog.") == "rot Hund!"
    assert (tmp_path / "tokenizer.model").read_bytes() == before["tokenizer.model"]
    for name, array in weights(trained).items():
        assert np.array_equal(array, weights(tmp_path)[name]) == name.startswith("encoder"), name
    assert toys.contents(trained) == before
    with pytest.raises(InputError, match="never changes"):
        train(PAIRS, init_from=trained, checkpoint_folder=trained)
    shutil.rmtree(trained)  # resuming no longer needs it
    assert train(shouting, init_from=trained, checkpoint_folder=tmp_path, dry_run=True) == []


def test_a_tensorflow_dataset_trains_with_its_own_splits(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    with tfds.testing.mock_data(num_examples=40):
        history = train(
            dataset="ted_hrlr_translate/pt_to_en",
            source_lang="en",
            keep_overlap=True,  # the mock gives every split the same text
            checkpoint_folder=tmp_path / "run",
            max_steps=2,
            **QUICK,
        )
    config = json.loads((tmp_path / "run" / "config.json").read_text())
    assert (config["source_lang"], config["target_lang"], config["data"]["pairs"]) == (
        "en",
        "pt",
        40,
    )
    assert history[-1]["test_loss"] == pytest.approx(history[-1]["valid_loss"])


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_folder_of_each_format_translates_and_resumes(tmp_path, version):
    kept = toys.ROOT / "tests" / "run_folders"
    folder = shutil.copytree(kept / f"format-{version}", tmp_path / "run")
    for engine in ("tensorflow", "ctranslate2"):
        assert (
            Translator.load(folder, engine=engine).translate("red dog runs.") == "rot Hund rennt."
        )
    history = train(
        list(read_pairs(kept / "pairs.tsv")), checkpoint_folder=folder, epochs=31, quiet=True
    )
    assert [row["epoch"] for row in history] == list(range(1, 32))
    assert history[-1]["train_loss"] < 1.5 * history[-2]["train_loss"]


def test_a_newer_format_is_refused(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps({**config, "format": FORMAT + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        Translator.load(copy)


def test_a_run_that_never_saved_keeps_what_was_asked_but_not_what_was_chosen(tmp_path, capsys):
    data, folder = toys.write_pairs(tmp_path / "pairs.tsv", PAIRS), tmp_path / "run"

    class Dies(toys.Callback):
        def on_train_begin(self, trainer):
            raise toys.Crash

    with pytest.raises(toys.Crash):
        train(
            data, checkpoint_folder=folder, num_layers=1, epochs=7, callbacks=[Dies()], quiet=True
        )
    train(checkpoint_folder=folder, size="small", optimizer="sgd", dry_run=True)
    report = capsys.readouterr().err
    for expected in ("Read 300 pairs", "(1+1 layers, width 256", "rate of 0.07", "epochs=7"):
        assert expected in report


def test_a_large_model_validates_alike_and_stores_its_frozen_embeddings_once(
    trained, tmp_path, monkeypatch
):
    monkeypatch.setattr("transformer.machine.LARGE_MODEL", 1)
    monkeypatch.setattr("transformer.training.validation.LARGE_GROUP_TOKENS", 1)
    monkeypatch.setattr("transformer.training.trainer.LARGE_WEIGHT", 1)
    valid = [*toys.pairs(40, seed=7), ("dog.", "Hund " * 9)]  # the shortest and the longest
    options = {"init_from": trained, "freeze": "embeddings", "valid_data": valid, "quiet": True}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the overlap, and that one step gains nothing
        train(PAIRS, checkpoint_folder=tmp_path, max_steps=1, **options)
        folder = RunFolder(tmp_path)
        assert float(folder.read_table(folder.validations)[0]["valid_exact_match"]) > 0.85
        stored = [name for name, _ in tf.train.list_variables(str(tmp_path))]
        assert not [name for name in stored if "table" in name]
        assert train(checkpoint_folder=tmp_path, max_steps=2, quiet=True)[-1]["step"] == 2
    table = "embeddings.shared.table"
    assert np.array_equal(weights(tmp_path)[table], weights(trained)[table])


def test_a_finished_run_leaves_no_graph_in_memory(tmp_path):
    def graphs():
        gc.collect()
        return sum(type(thing) is tf.__internal__.FuncGraph for thing in gc.get_objects())

    before = graphs()
    train(toys.pairs(60), checkpoint_folder=tmp_path, max_steps=1, quiet=True, **toys.SMALL)
    assert graphs() <= before
