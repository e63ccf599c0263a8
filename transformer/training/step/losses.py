"""Cross-entropy and accuracy over non-padding tokens."""

import tensorflow as tf

from transformer.layers.basic import widen


def token_mean(values: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Return the mean of `values` where `labels` is not padding; 0 where all of it is."""
    values = widen(values) if values.dtype.is_floating else tf.cast(values, tf.float32)
    real = tf.not_equal(labels, 0)
    total = tf.reduce_sum(tf.where(real, values, tf.zeros_like(values)))
    return total / tf.maximum(tf.reduce_sum(tf.cast(real, total.dtype)), 1)


def cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Return `Trainer.loss_function`'s value. On a CPU this is faster if no gradient is needed."""
    log_probs = tf.gather(tf.nn.log_softmax(widen(logits)), labels, batch_dims=2)
    return token_mean(-log_probs, labels)


def uniform_cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Return the cross-entropy against the uniform distribution, for label smoothing."""
    logits = widen(logits)
    return token_mean(tf.reduce_logsumexp(logits, -1) - tf.reduce_mean(logits, -1), labels)


def accuracy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return token_mean(tf.argmax(logits, -1) == tf.cast(labels, tf.int64), labels)


def in_top_k(k: int, labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Return whether fewer than `k` ids score above the right one, `[batch, length]`."""
    flat = tf.cast(tf.reshape(logits, [-1, tf.shape(logits)[-1]]), tf.float32)
    hits = tf.math.in_top_k(tf.reshape(labels, [-1]), flat, k)
    return tf.reshape(hits, [tf.shape(labels)[0], -1])
