import numpy as np
import pytest

from tests import toys
from transformer import Trainer
from transformer.training.batching import Batches, Sentences

RNG = np.random.default_rng(0)
TARGET = RNG.integers(3, 30, 5000)
SOURCE = TARGET + RNG.integers(-2, 3, 5000)
# Each sentence repeats an id of its own.
SIDES = [
    Sentences(np.repeat(np.arange(5000) + 10, lengths), lengths) for lengths in (SOURCE, TARGET)
]


@pytest.mark.parametrize("fixed", [False, True])
def test_an_epoch_holds_each_pair_once_with_its_start_and_ends(fixed):
    found = [
        (np.trim_zeros(source).tolist(), np.trim_zeros(target).tolist())
        for batch in Batches(*SIDES, 500, 1, fixed)
        for source, target in zip(*batch, strict=True)
        if target[1]
    ]
    assert sorted(found) == [
        ([i + 10] * SOURCE[i] + [3], [2] + [i + 10] * TARGET[i] + [3]) for i in range(5000)
    ]


def test_batches_are_full_and_hold_little_padding():
    batches = list(Batches(*SIDES, 500, 1))
    assert max(target[:, 1:].size for _, target in batches) <= 500
    assert len(batches) < 1.05 * (TARGET + 1).sum() / 500
    assert sum(source.size for source, _ in batches) < 1.06 * (SOURCE + 1).sum()


def test_fixed_shapes_are_few_and_hold_about_as_many_tokens():
    batches = list(Batches(*SIDES, 500, 1, fixed_shapes=True))
    assert {source.shape[1] for source, _ in batches} == {16, 24, 32}
    assert len({(source.shape, target.shape) for source, target in batches}) == 3
    assert len(batches) < 1.1 * (TARGET + 1).sum() / 500


def test_batches_follow_from_seed_epoch_and_index_and_sorted_data_is_shuffled():
    def epoch(seed, number, start=0):
        return [
            source[:, 0].tolist() for source, _ in Batches(*SIDES, 500, seed).epoch(number, start)
        ]

    assert epoch(1, 2, 40) == epoch(1, 2)[40:]
    assert epoch(2, 2) != epoch(1, 2) != epoch(1, 3)
    assert abs(np.corrcoef(np.arange(len(epoch(1, 2))), list(map(len, epoch(1, 2))))[0, 1]) < 0.3


@pytest.mark.parametrize("scale", [1, 10])
def test_each_side_is_padded_by_itself_to_few_shapes_with_little_waste(scale):
    lengths = SOURCE * scale
    sources = Sentences(np.ones(lengths.sum(), int), lengths)
    batches = list(Batches(sources, SIDES[1], 500, 1, True, most_shapes=7))
    assert len({(source.shape, target.shape) for source, target in batches}) <= 7
    assert sum(np.count_nonzero(target[:, 1:]) for _, target in batches) == (TARGET + 1).sum()
    assert sum(target[:, 1:].size for _, target in batches) < 1.25 * (TARGET + 1).sum()
    assert sum(source.size for source, _ in batches) < 1.25 * (lengths + 1).sum()


@pytest.mark.parametrize("began_fixed", [False, True])
def test_an_epoch_that_moves_to_or_from_xla_has_each_pair_once(tmp_path, began_fixed):
    rng = np.random.RandomState(0)
    lengths = rng.randint(1, 9, 80)
    side = Sentences(rng.randint(4, toys.VOCAB, lengths.sum()), lengths)
    seen = []

    class Recording(Trainer):
        def train_step(self, inp, tar):
            seen.extend(tuple(row[row > 0][1:-1]) for row in tar.numpy() if row[1])

    def fit(fixed, max_steps):
        options = {"max_steps": max_steps, "jit_compile": fixed, "quiet": True}
        trainer = Recording(toys.model(), "sgd", 1, tmp_path, **options)
        trainer.fit(Batches(side, side, 40, 1, most_shapes=3))

    fit(began_fixed, 3)
    fit(not began_fixed, None)
    assert sorted(seen) == sorted(map(tuple, np.split(side.ids, np.cumsum(lengths))[:-1]))
