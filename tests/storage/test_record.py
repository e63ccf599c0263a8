import dataclasses
import json
import shutil

import numpy as np
import pytest

from tests import toys
from transformer import InputError, Translator, read_pairs, train
from transformer.storage import migration
from transformer.storage.directions import toward
from transformer.storage.record import Directions, Tags
from transformer.storage.run_folder import RunFolder

KEPT = toys.ROOT / "tests" / "run_folders"
OLD = json.loads((KEPT / "format-1" / "config.json").read_text())


def decoded(config):
    return migration.decode(json.dumps(config).encode(), "config.json")


def test_format_1_becomes_a_record_that_survives_being_written():
    record = decoded(OLD)
    assert (record.architecture.num_layers, record.architecture.vocab_sizes) == (1, (360, 360))
    assert (record.run.held_out_by, record.run.settings["word_dropout"]) == ("seed", 0)
    assert migration.decode(migration.encode(record), "") == record
    assert decoded({"format": 1, "tokenizers": None}).architecture is None


def paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*path, key)
        yield from paths(inner, (*path, key))


@pytest.mark.parametrize("version", range(1, migration.FORMAT + 1))
def test_a_key_that_is_lost_or_spoilt_gives_a_message_or_changes_nothing(version):
    whole = json.loads((KEPT / f"format-{version}" / "config.json").read_text())
    refused = 0
    for *way, key in paths(whole):
        for spoil in (dict.pop, lambda place, key: place.update({key: [[]]})):
            place = config = json.loads(json.dumps(whole))
            for step in way:
                place = place[step]
            spoil(place, key)
            try:
                record = decoded(config)
            except InputError as error:
                refused += "config.json is damaged" in str(error)
            else:
                assert record.architecture == decoded(whole).architecture, key
    assert refused > 100


def test_a_command_names_the_key_that_config_json_lacks(cli, copy):
    config = json.loads((copy / "config.json").read_text())
    del config["longest"]
    (copy / "config.json").write_text(json.dumps(config))
    for command in (
        ["translate", "x"],
        ["train"],
        ["evaluate"],
        ["export", "--output", copy / "o"],
    ):
        status, _, error = cli(*command, "--checkpoint-folder", copy)
        assert (status, "`longest`" in error) == (2, True)


def test_a_resumed_format_1_run_keeps_its_cache_and_learns_its_sources(tmp_path):
    folder = shutil.copytree(KEPT / "format-1", tmp_path / "run")
    train(list(read_pairs(KEPT / "pairs.tsv")), checkpoint_folder=folder, epochs=31, quiet=True)
    assert [path.name for path in folder.glob("cache/data-*")] == ["data-365018c79f1f3380"]
    assert json.loads((folder / "config.json").read_text())["format"] == migration.FORMAT
    assert len(np.load(folder / "trained_on.npy")) == 380


@pytest.mark.parametrize(
    "change",
    [
        {"activation": "swish"},
        {"norm_epsilon": 0.5},
        {"positions": "halves"},
        {"embedding_scale": 2.0},
    ],
)
def test_each_stored_choice_changes_both_engines_alike(tmp_path, change):
    copy = shutil.copytree(KEPT / "format-2", tmp_path / "run")  # it has no probe to contradict

    def scores():
        engines = (Translator.load(copy, engine=e) for e in ("tensorflow", "ctranslate2"))
        return [translator.score("red dog.", "rot Katze.") for translator in engines]

    before = Translator.load(copy).score("red dog.", "rot Katze.")
    config = json.loads((copy / "config.json").read_text())
    config["architecture"]["style"] |= change
    (copy / "config.json").write_text(json.dumps(config))
    ours, theirs = scores()
    assert ours == pytest.approx(theirs, abs=1e-3)
    assert ours != pytest.approx(before, abs=0.02)


def test_a_direction_is_chosen_by_any_spelling_or_refused_with_those_there_are():
    sources = {"en": Tags((7,)), "fr": Tags((8,))}
    targets = {"zh-Hans": Tags((), (1,)), "zh-Hant": Tags((), (2,)), "nb-Latn": Tags((), (3,))}
    record = dataclasses.replace(
        RunFolder(KEPT / "format-1").read_record(),
        source_lang=None,
        target_lang=None,
        tags=None,
        directions=(Directions(sources, targets),),
    )
    asked = [("English", "zh"), ("EN_us", "zh_TW"), ("fra", "no")]
    found = [toward(record, *languages, "it").tags for languages in asked]
    assert found == [Tags((7,), (1,)), Tags((7,), (2,)), Tags((8,), (3,))]
    with pytest.raises(
        InputError, match=r"not translate from en into de. It translates en, fr to zh"
    ):
        toward(record, "en", "de", "it")
    with pytest.raises(InputError, match="Choose with --source-lang"):
        toward(record, None, "zh", "it")
    with pytest.raises(InputError, match=r"not translate into fr. It translates en to de"):
        toward(decoded(OLD), None, "fr", "it")


@pytest.mark.parametrize("version", [1, 2])
def test_an_early_run_that_names_no_languages_gets_no_rules_for_translations(tmp_path, version):
    folder = shutil.copytree(KEPT / f"format-{version}", tmp_path / "run")
    config = json.loads((folder / "config.json").read_text())
    config |= {"source_lang": None, "target_lang": None, "protect": True}
    (folder / "config.json").write_text(json.dumps(config))
    translator, text = Translator.load(folder), "red dog 25 runs 40."
    (result,) = translator.results(text)
    assert "25" not in result.translation and not result.warnings
    assert translator.translate("red dog runs. Big cat.").count(".") == 2
