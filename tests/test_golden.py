"""What the first release did, figure by figure. Its run folders resume only while this holds.

`golden.json` was written by that release and `golden_post_norm.json` by the second. They must
never be made again.
"""

import json
import shutil
import zlib

import numpy as np
import pytest
import safetensors.numpy

from tests import toys
from transformer import Translator, read_pairs, train
from transformer.training.batching import Batches, Sentences

GOLDEN = json.loads((toys.ROOT / "tests" / "golden.json").read_text(encoding="utf-8"))
KEPT = toys.ROOT / "tests" / "run_folders"
DIRTY = [("", "leer"), ("Ka\u0308se  da", "cheese"), ("Käse da", "cheese"), ("ja", "Donau " * 30)]


def cached(folder):
    arrays = {path.name: np.load(path) for path in sorted(folder.glob("cache/data-*/*.npy"))}
    return {name: zlib.crc32(array.astype("<i4").tobytes()) for name, array in arrays.items()}


def batch_order(fixed):
    rng, sides = np.random.RandomState(0), []
    for _ in range(2):
        lengths = rng.randint(1, 40, 300)
        sides.append(Sentences(rng.randint(4, 99, lengths.sum()), lengths))
    batches = Batches(*sides, 256, 7, fixed).epoch(3)
    return [zlib.crc32(source.tobytes() + target.tobytes()) for source, target in batches]


def logits(norm):
    model = toys.model(norm=norm, num_layers=2, num_decoder_layers=3)
    for weight in model.weights:
        rng = np.random.RandomState(zlib.crc32("/".join(weight.path.split("/")[-2:]).encode()))
        weight.assign(rng.normal(0, 0.4, weight.shape))
    return model([[5, 6, 7, 2, 0]], [[1, 4, 9]]).numpy().ravel().tolist()


def new_run(folder, norm):
    pairs = toys.pairs(200)
    options = {**toys.SMALL, "num_layers": 2, "norm": norm, "dropout": 0.1, "word_dropout": 0.1}
    history = train(
        pairs[20:] + DIRTY + pairs[:1],
        valid_data=pairs[:20],
        checkpoint_folder=folder,
        epochs=2,
        batch_tokens=128,
        protect=False,
        quiet=True,
        **options,
    )
    return {"cache": cached(folder), "losses": [row["valid_loss"] for row in history]}


def resumed_run(folder):
    shutil.copytree(KEPT / "format-1", folder)
    pairs = list(read_pairs(KEPT / "pairs.tsv"))
    row = train(pairs, checkpoint_folder=folder, epochs=32, quiet=True)[-1]
    return {"cache": cached(folder), "losses": [row["train_loss"], row["valid_loss"]]}


@pytest.fixture(autouse=True)
def two_streams(monkeypatch):
    """Each stream draws its own dropout."""
    monkeypatch.setattr("transformer.machine.streams", lambda: 2)


@pytest.mark.parametrize("fixed", [False, True])
def test_batches_come_in_the_same_order(fixed):
    assert batch_order(fixed) == GOLDEN["batches"][fixed]


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_the_same_weights_give_the_same_logits(norm):
    assert logits(norm) == pytest.approx(GOLDEN["logits"][norm], abs=1e-4)


def test_post_norm_logits_are_pinned_sharply_enough_to_miss_the_causal_mask():
    """With norms that scale by about 0, as above, post-norm all but forgets its input."""
    model = toys.model(norm="post", num_layers=2, num_decoder_layers=3)
    for weight in model.weights:
        rng = np.random.RandomState(zlib.crc32("/".join(weight.path.split("/")[-2:]).encode()))
        weight.assign(rng.normal(weight.name == "scale", 0.2, weight.shape))
    expected = json.loads((toys.ROOT / "tests" / "golden_post_norm.json").read_text())
    inputs = [[5, 6, 7, 2, 0]], [[1, 4, 9]]
    assert model(*inputs).numpy().ravel() == pytest.approx(expected, abs=1e-4)
    unmasked = model(*inputs, decoder_look_ahead_mask=np.zeros((1, 1, 3, 3), np.float32))
    assert np.abs(unmasked.numpy().ravel() - expected).max() > 0.01


@pytest.mark.filterwarnings("ignore:Line")
@pytest.mark.parametrize("norm", ["pre", "post"])
def test_a_deep_model_trains_the_same_on_the_same_pairs_and_its_engines_agree(tmp_path, norm):
    found, expected = new_run(tmp_path, norm), GOLDEN["new"][norm]
    assert found["cache"] == expected["cache"]
    assert found["losses"] == pytest.approx(expected["losses"], rel=2e-3)
    assert "decoder.1.feed_forward.outer.bias" in safetensors.numpy.load_file(
        tmp_path / "model.safetensors"
    )
    sides = list(zip(*toys.pairs(10), strict=True))
    ours, theirs = (Translator.load(tmp_path, engine=e) for e in ("tensorflow", "ctranslate2"))
    assert ours.score(*sides) == pytest.approx(theirs.score(*sides), abs=1e-3)
    assert ours.translate(sides[0]) == theirs.translate(sides[0])


def test_a_format_1_run_rebuilds_its_split_and_goes_on_the_same(tmp_path):
    found = resumed_run(tmp_path / "run")
    assert found["cache"] == GOLDEN["resumed"]["cache"]
    assert found["losses"] == pytest.approx(GOLDEN["resumed"]["losses"], rel=2e-3)
