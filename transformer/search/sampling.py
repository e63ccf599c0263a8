"""Drawing the next id by chance, for `greedy_search` to use in place of the likeliest."""

import tensorflow as tf

from transformer.search.beam import NEVER


def draw(
    log_probs: tf.Tensor,
    temperature: tf.Tensor,
    top_k: tf.Tensor,
    top_p: tf.Tensor,
    seed: tf.Tensor,
) -> tf.Tensor:
    """Return `[rows, 1]` ids. As in CTranslate2, `top_k` applies first, and `top_p` last."""
    likeliest, ids = tf.math.top_k(log_probs, tf.minimum(top_k, tf.shape(log_probs)[1]))
    logits = likeliest / temperature
    mass_before = tf.cumsum(tf.nn.softmax(logits), axis=1, exclusive=True)
    logits = tf.where(mass_before < top_p, logits, NEVER)
    return tf.gather(ids, tf.random.stateless_categorical(logits, 1, seed), batch_dims=1)
