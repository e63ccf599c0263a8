"""Beam search, with live and finished hypotheses kept apart.

A hypothesis finishes when it ends while among its sentence's `beam` best. Counting those is not
enough to end a search: poor ones may finish early, while a far better one is still being written.
So a search goes on until the best hypothesis of some step has ended. No live one is better then.
"""

from typing import NamedTuple

import tensorflow as tf

from transformer.search import loop
from transformer.search.loop import Cache, Step

NEVER = -1e30  # the log-probability of a slot that holds no hypothesis


class Beams(NamedTuple):
    """Each sentence's hypotheses, best first."""

    ids: tf.Tensor  # [sentences, hypotheses, max_length], filled with 0
    log_probs: tf.Tensor  # [sentences, hypotheses]
    scores: tf.Tensor  # [sentences, hypotheses], what they are ranked by


class _State(NamedTuple):
    position: tf.Tensor
    finished: Beams  # of the whole batch
    rows: tf.Tensor  # the sentences that are still searched, and that the rest describes
    live: Beams
    best_has_ended: tf.Tensor  # [sentences]
    last: tf.Tensor  # [sentences, beam], the ids to feed next
    cache: Cache


def beam_search(
    step: Step,
    cache: Cache,
    start: tf.Tensor,
    max_length: tf.Tensor | int,
    end: tf.Tensor | int,
    beam: tf.Tensor | int,
    count: tf.Tensor | int,
    length_penalty: tf.Tensor | float,
    fed: int = 0,
) -> Beams:
    """Search from the ids `start [batch]` until `count` hypotheses have finished, and return those.

    A score is `log_prob / length ** length_penalty`.
    The cache may have been `fed` ids before those. They count as length, and are 0 in the result.
    """
    batch = tf.shape(start)[0]

    def advance(state: _State) -> _State:
        position, finished, rows, live, best_has_ended, last, cache = state
        logits, cache = step(tf.reshape(last, [-1]), position, cache)
        candidates, parents, ids = _extend(live, logits, position, beam)

        ends = (ids == end) | (position + 1 >= max_length)
        length = tf.cast(position + 1, tf.float32)
        finishing = ends & (tf.range(tf.shape(ids)[1]) < beam) & (candidates.log_probs > NEVER)
        scores = tf.where(finishing, candidates.log_probs / length**length_penalty, NEVER)
        both = loop.take(finished, rows), candidates._replace(scores=scores)
        best, _ = _best(tf.nest.map_structure(lambda *x: tf.concat(x, 1), *both), count)
        finished = tf.nest.map_structure(
            lambda old, new: tf.tensor_scatter_nd_update(old, rows[:, None], new), finished, best
        )

        going_on = tf.where(ends, NEVER, candidates.log_probs)
        live, kept = _best(Beams(candidates.ids, going_on, going_on), beam)
        last, parents = (tf.gather(x, kept, batch_dims=1) for x in (ids, parents))
        parents += tf.range(tf.size(rows))[:, None] * beam
        best_has_ended |= ends[:, 0]
        has_enough = best.scores[:, -1] > NEVER
        done = (best_has_ended & has_enough) | (live.scores[:, 0] <= NEVER)
        rows, live, best_has_ended, last, parents, source = loop.without_finished(
            (rows, live, best_has_ended, last, parents, cache.source), done
        )
        cache = Cache(source, loop.take(cache.target, tf.reshape(parents, [-1])))
        return _State(position + 1, finished, rows, live, best_has_ended, last, cache)

    def empty(slots: tf.Tensor | int) -> Beams:
        never = tf.fill([batch, slots], NEVER)
        return Beams(tf.zeros([batch, slots, max_length], tf.int32), never, never)

    only_first = tf.where(tf.range(beam) == 0, 0.0, empty(beam).log_probs)
    first = _State(
        position=fed,
        finished=empty(count),
        rows=tf.range(batch),
        live=empty(beam)._replace(log_probs=only_first),
        best_has_ended=tf.zeros([batch], tf.bool),
        last=tf.tile(start[:, None], [1, beam]),
        cache=Cache(cache.source, loop.take(cache.target, tf.repeat(tf.range(batch), beam))),
    )
    return loop.run(lambda state: tf.size(state.rows) > 0, advance, first).finished


def _extend(
    live: Beams, logits: tf.Tensor, position: tf.Tensor, beam: tf.Tensor | int
) -> tuple[Beams, tf.Tensor, tf.Tensor]:
    """Return each sentence's `2 * beam` best continuations, with their parents and their last ids.

    At most `beam` of them end, so at least `beam` can go on.
    """
    sentences, vocabulary = tf.shape(live.ids)[0], tf.shape(logits)[-1]
    width = tf.minimum(2 * beam, vocabulary)
    gains, ids = tf.math.top_k(tf.nn.log_softmax(logits), width)
    totals = live.log_probs[..., None] + tf.reshape(gains, [sentences, beam, width])
    log_probs, chosen = tf.math.top_k(tf.reshape(totals, [sentences, -1]), 2 * beam)
    parents = chosen // width
    ids = tf.gather(tf.reshape(ids, [sentences, -1]), chosen, batch_dims=1)
    here = tf.one_hot(position, tf.shape(live.ids)[2], dtype=tf.int32)
    sequences = tf.gather(live.ids, parents, batch_dims=1) + ids[..., None] * here
    return Beams(sequences, log_probs, log_probs), parents, ids


def _best(beams: Beams, count: tf.Tensor | int) -> tuple[Beams, tf.Tensor]:
    order = tf.math.top_k(beams.scores, count).indices
    return Beams(*(tf.gather(x, order, batch_dims=1) for x in beams)), order
