"""`--monolingual`: text in the target language becomes synthetic pairs."""

import shutil
from collections import Counter

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests import toys
from transformer import InputError, Translator, train
from transformer.pipeline import back_translation
from transformer.pipeline.plan import make_plan
from transformer.pipeline.preparing import prepare_batches
from transformer.storage.run_folder import RunFolder

PAIRS = toys.pairs(500)
REAL, VALID = PAIRS[:150], PAIRS[150:170]
TEXT = [target for _, target in PAIRS[160:]]  # the first ten are validation targets
pytestmark = pytest.mark.filterwarnings("ignore:The monolingual text did not help")


def run(folder, text, **options):
    settings = {"max_steps": 40, "batch_tokens": 256, "quiet": True, **toys.SMALL, **options}
    return train(REAL, valid_data=VALID, monolingual=text, checkpoint_folder=folder, **settings)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("monolingual")
    (home / "text.de").write_text("\n".join([*TEXT, "", TEXT[-1]]), encoding="utf-8")
    run(home / "run", home / "text.de")
    return home / "run", home / "text.de"


def test_the_synthetic_pairs_are_kept_and_hold_no_validation_target(finished):
    rows = (finished[0] / "synthetic.tsv").read_text("utf-8").splitlines()
    assert sorted(row.split("\t")[1] for row in rows) == sorted(TEXT[10:])
    assert "<" not in Translator.load(finished[0]).translate("red dog.")


def test_the_last_stage_trains_on_every_synthetic_pair_beside_the_real_ones(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "run")
    text = [row.split("\t")[1] for row in (folder / "synthetic.tsv").read_text().splitlines()]
    (folder / "synthetic.tsv").write_text("".join(f"red dog.\t{line}\n" for line in text))
    plan = back_translation.with_synthetic_pairs(make_plan({"checkpoint_folder": folder}))
    data = prepare_batches(plan)
    targets = [target for _, batch in data.train for target in data.decode(batch)]
    real = [target for _, target in plan.corpus.pairs("train")]  # a few of them have masks
    assert len(real) == len(REAL) and len(set(real) & {target for _, target in REAL}) > 130
    repeats = (len(targets) - len(text)) // len(real)
    assert repeats >= 2 and Counter(targets) == Counter(text + repeats * real)


def test_the_budget_covers_all_stages(finished):
    def last_step(folder):
        header, *_, last = (folder / "history.csv").read_text().splitlines()
        return int(last.split(",")[header.split(",").index("step")])

    assert (last_step(finished[0] / "reverse"), last_step(finished[0])) == (16, 24)


@pytest.mark.slow
def test_a_run_that_dies_in_each_stage_ends_as_an_unbroken_one(finished, tmp_path, monkeypatch):
    from transformer.training.checkpoints import Checkpoints

    save = Checkpoints.save

    def save_and_die(checkpoints):
        save(checkpoints)
        raise toys.Crash

    def die(*_):
        raise toys.Crash

    deaths = [
        (Checkpoints, "save", save_and_die),
        (back_translation.plain, "translate", die),
        (Checkpoints, "save", save_and_die),
    ]
    for owner, name, death in deaths:
        with monkeypatch.context() as patch, pytest.raises(toys.Crash):
            patch.setattr(owner, name, death)
            run(tmp_path / "run", finished[1])
    run(tmp_path / "run", finished[1])
    broken, unbroken = (load_file(f / "model.safetensors") for f in (tmp_path / "run", finished[0]))
    np.testing.assert_equal(broken, unbroken)


def test_a_run_whose_synthetic_pairs_are_lost_says_so(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "run")
    (folder / "synthetic.tsv").unlink()
    with pytest.raises(InputError, match="lost its synthetic pairs"):
        run(folder, finished[1], max_steps=50)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("text.ru", "Собака бежит по улице.\nКошка спит.\n", "Cyrillic script"),
        ("text.de", "\n\n", "No line of --monolingual is left"),
        ("text.csv", "a,b\n", "takes plain text"),
    ],
)
def test_text_that_cannot_serve_is_refused_before_anything_is_written(
    tmp_path, name, content, cause
):
    (tmp_path / name).write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        run(tmp_path / "run", tmp_path / name)
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("ignore:Fine-tuning never beat", "ignore:The model does clearly worse")
def test_a_first_stage_that_harms_the_starting_model_is_not_built_on(trained, finished, tmp_path):
    options = {"learning_rate": 0.05, "max_steps": 10, "monitor": "loss", "quiet": True}
    train(
        REAL,
        valid_data=VALID,
        monolingual=finished[1],
        init_from=trained,
        checkpoint_folder=tmp_path,
        **options,
    )
    first_stage, last_stage = RunFolder(tmp_path / "reverse"), RunFolder(tmp_path)
    assert float(first_stage.read_table(first_stage.history)[-1]["test_chrf"]) < 90
    assert float(last_stage.read_table(last_stage.validations)[0]["valid_chrf"]) > 95
    assert Translator.load(tmp_path).translate("red dog.") == "rot Hund."


def test_a_run_that_died_in_stage_2_is_private_and_gives_way_to_no_other(
    finished, tmp_path, monkeypatch
):
    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    folder, text = tmp_path / "run", finished[1]
    with (
        monkeypatch.context() as patch,
        pytest.raises(InputError, match=r"synthetic\.tsv: No space"),
    ):
        patch.setattr(back_translation.plain, "translate", fill_the_disk)
        run(folder, text, max_steps=5)
    for private in folder / "synthetic.tsv", *folder.glob("cache/data-*"):
        assert private.stat().st_mode & 0o077 == 0
    before = toys.contents(folder)
    (tmp_path / "other.de").write_text("\n".join(TEXT[:-1]), encoding="utf-8")
    with pytest.raises(InputError, match="differs in the monolingual text"):
        run(folder, tmp_path / "other.de", max_steps=5)
    with pytest.raises(InputError, match="differs in the training data"):
        train(PAIRS, checkpoint_folder=folder, max_steps=1, quiet=True)
    assert toys.contents(folder) == before
