import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer.search.beam import beam_search
from transformer.search.greedy import greedy_search
from transformer.search.loop import Cache

END, LENGTH, SENTENCES = 3, 4, 5
# A toy model: a sentence's next id depends on its last two. It never gives 0.
TABLE = np.random.default_rng(0).normal(size=(SENTENCES, 4, 4, 4)).astype("float32")
TABLE[..., 0] = -1e9


def step(ids, position, cache):
    sentences = tf.repeat(cache.source, tf.size(ids) // tf.size(cache.source))
    return tf.gather_nd(TABLE, tf.stack([sentences, cache.target, ids], 1)), cache._replace(
        target=ids
    )


def start(sentences):
    return Cache(tf.constant(sentences), tf.zeros(len(sentences), tf.int32))


def beam(sentences, width, penalty=1.0):
    first = tf.ones(len(sentences), tf.int32)
    return tf.function(lambda c: beam_search(step, c, first, LENGTH, END, width, width, penalty))(
        start(sentences)
    )


def log_prob(sentence, ids):
    seen = [0, 1, *ids]
    return sum(
        toys.log_softmax(TABLE[sentence, a, b])[c]
        for a, b, c in zip(seen, seen[1:], ids, strict=False)
    )


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_finds_what_exhaustive_search_finds(penalty):
    open_ended = [itertools.product([1, 2], repeat=n) for n in range(LENGTH + 1)]
    outputs = [(*ids, END)[:LENGTH] for ids in itertools.chain(*open_ended)]
    found = beam(list(range(SENTENCES)), 40, penalty)
    for sentence in range(SENTENCES):
        best = sorted(outputs, key=lambda ids: -log_prob(sentence, ids) / len(ids) ** penalty)[:5]
        assert [tuple(np.trim_zeros(ids)) for ids in found.ids[sentence, :5].numpy()] == best
        expected = [log_prob(sentence, ids) for ids in best]
        np.testing.assert_allclose(found.log_probs[sentence, :5], expected, atol=1e-5)


@pytest.mark.parametrize("fixed", [False, True])
def test_a_beam_of_one_equals_greedy(fixed):
    sentences = list(range(SENTENCES))
    ids, log_probs, _ = greedy_search(
        step, start(sentences), tf.ones([5, 1], tf.int32), LENGTH, END, fixed
    )
    found = beam(sentences, 1)
    assert np.array_equal(ids[:, 1:], found.ids[:, 0])
    np.testing.assert_allclose(log_probs, found.log_probs[:, 0], atol=1e-5)


def test_a_sentences_result_does_not_depend_on_its_batch():
    together = beam(list(range(SENTENCES)), 2)
    for sentence in range(SENTENCES):
        assert np.array_equal(beam([sentence], 2).ids[0], together.ids[sentence])


def test_finished_sentences_cost_nothing_more():
    rows = []

    def ends_in_turn(ids, position, cache):
        rows.append(len(ids))
        return tf.one_hot(tf.where(cache.source == position, END, 1), 4, 9.0, 0.0), cache

    greedy_search(ends_in_turn, start([0, 1, 2]), tf.ones([3, 1], tf.int32), 9, END)
    assert rows == [3, 2, 1]
    rows.clear()
    beam_search(ends_in_turn, start([0, 1, 2]), tf.ones(3, tf.int32), 9, END, 1, 1, 1.0)
    assert rows == [3, 2, 1]


def test_poor_hypotheses_that_finish_early_do_not_end_the_search():
    def spells_twelve_letters(ids, position, cache):  # at each step, ending is its second choice
        logits = [-1e9, 5.0, -1.0, 0.0] if position < 12 else [-1e9, 0.0, -1.0, 5.0]
        return tf.tile([logits], [len(ids), 1]), cache

    found = beam_search(spells_twelve_letters, start([0]), tf.ones(1, tf.int32), 20, END, 2, 3, 1.0)
    assert np.trim_zeros(found.ids[0, 0].numpy()).tolist() == [1] * 12 + [END]
