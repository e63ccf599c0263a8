"""Which positions attention may not look at."""

import tensorflow as tf


def generate_mask(inp: tf.Tensor, targ: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return three float32 masks, in which 1 means hidden.

    They are the encoder's padding mask `[batch, 1, 1, source]`, the decoder's mask of future
    and padding `[batch, 1, target, target]`, and its mask of the source `[batch, 1, 1, source]`.
    """
    source_mask = padding_mask(inp)
    target_mask = tf.maximum(padding_mask(targ), future_mask(tf.shape(targ)[1]))
    return source_mask, target_mask, source_mask


def padding_mask(ids: tf.Tensor) -> tf.Tensor:
    """Turn `[batch, length]` ids into a `[batch, 1, 1, length]` mask of their padding."""
    is_padding = tf.cast(tf.equal(ids, 0), tf.float32)
    return tf.expand_dims(tf.expand_dims(is_padding, 1), 1)  # LiteRT cannot index with two Nones


def future_mask(length: tf.Tensor) -> tf.Tensor:
    """Return a `[length, length]` mask of the positions that come after each one."""
    positions = tf.range(length)
    return tf.cast(positions[None, :] > positions[:, None], tf.float32)
