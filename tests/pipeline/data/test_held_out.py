"""What is validated and tested on was never trained on."""

import json

import pytest

from tests import toys
from transformer import InputError, prepare, read_pairs, train
from transformer.pipeline.corpora.reader import Reader
from transformer.pipeline.data.corpus import Corpus
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel


def test_a_sentence_is_held_out_with_all_of_its_tags():
    pairs = [(f"{tag} {a}", b) for a, b in toys.pairs(300) for tag in ("<2de>", "<2fr>")]
    data = prepare(pairs, protect=False)
    trained, held_out = (
        {text[6:] for source, _ in split for text in data.decode(source, "source")}
        for split in (data.train, data.valid)
    )
    assert len(held_out) == 15 and not held_out & trained


def test_of_a_file_with_several_splits_only_the_wanted_one_is_read(tmp_path):
    splits = {"test": ("dog", "Hund"), "dev": ("cat", "Katze"), "train": ("bird", "Vogel")}
    arrays = {name: [{"source": a, "target": b}] * 600 for name, (a, b) in splits.items()}
    (tmp_path / "all.json").write_text(json.dumps(arrays))
    rows = [f"{name},{a},{b}\n" for name, (a, b) in splits.items()]
    (tmp_path / "all.csv").write_text("".join(["split,source,target\n", *rows]))
    for path in tmp_path.iterdir():
        assert set(read_pairs(path)) == {splits["train"]}
        assert set(Reader(path, split="valid")) == {splits["dev"]}
        assert set(Reader(path, split="test")) == {splits["test"]}
    del arrays["train"]
    (tmp_path / "all.json").write_text(json.dumps(arrays))
    with pytest.raises(InputError, match="has the arrays test, dev"):
        list(read_pairs(tmp_path / "all.json"))


def test_pairs_that_the_starting_model_knows_do_not_choose_the_best_weights(trained, tmp_path):
    new = [("red red dog.", "rot rot Hund."), ("cat cat.", "Katze Katze.")]
    pairs = StoredModel.read(RunFolder(trained))
    pairs = Corpus.load(next(trained.glob("cache/data-*")), pairs.tokenizers, ["train"]).pairs(
        "train", 60
    )
    pairs = [pair for pair in pairs if "X" not in pair[0]]  # without the practice of masks
    options = {"checkpoint_folder": tmp_path, "max_steps": 1, "quiet": True}
    with pytest.warns(UserWarning, match="that the starting model was trained on"):
        train(pairs[20:], valid_data=pairs[:8] + new, init_from=trained, **options)
    (cached,) = tmp_path.glob("cache/data-*/valid.json")
    assert list(map(tuple, json.loads(cached.read_text()))) == new
