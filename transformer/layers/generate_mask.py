"""Which positions attention may not look at."""

import tensorflow as tf


def generate_mask(inp: tf.Tensor, targ: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return three float32 masks, in which 1 means hidden.

    They are the encoder's padding mask `[batch, 1, 1, source]`, the decoder's mask of future
    and padding `[batch, 1, target, target]`, and its mask of the source `[batch, 1, 1, source]`.
    """
    source_mask = padding_mask(inp)
    positions = tf.range(tf.shape(targ)[1])
    future = tf.cast(positions[None, :] > positions[:, None], tf.float32)
    return source_mask, tf.maximum(padding_mask(targ), future), source_mask


def padding_mask(ids: tf.Tensor) -> tf.Tensor:
    """`[batch, length]` ids to a `[batch, 1, 1, length]` mask of their padding."""
    return tf.cast(tf.equal(ids, 0), tf.float32)[:, None, None, :]
