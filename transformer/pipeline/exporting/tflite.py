"""A LiteRT (TensorFlow Lite) model with greedy search inside, of built-in operations only."""

from pathlib import Path

import tensorflow as tf

from transformer.errors import InputError
from transformer.pipeline.engines.graphs import Graphs
from transformer.storage.stored_model import StoredModel

FILE = "model.tflite"


def write_tflite(stored: StoredModel, folder: Path) -> None:
    graphs, end = Graphs(stored), stored.tokenizers.source.special.end
    tags = tf.constant([stored.tags.source], tf.int32)

    @tf.function(
        input_signature=[tf.TensorSpec([1, stored.source_limit], tf.int32, "source")],
        autograph=False,
    )
    def translate(source: tf.Tensor) -> dict[str, tf.Tensor]:
        """Translate one sentence's ids, padded with 0, into ids of the same form."""
        source = tf.concat([tags, source, [[0]]], 1)
        length = tf.reduce_sum(tf.cast(source != 0, tf.int32))
        source += tf.one_hot([length], source.shape[1], end, 0)
        return {"ids": graphs.greedy_in_fixed_shapes(source)}

    module = tf.Module()
    module.weights = [variable.value for variable in graphs.model.variables]
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [translate.get_concrete_function()], module
    )
    try:
        content = converter.convert()
    except Exception as error:  # the converter's own error class is not public
        if stored.record.custom is None:
            raise
        raise InputError(
            f"LiteRT's built-in operations cannot express this model: {str(error)[:300]}"
        ) from None
    (folder / FILE).write_bytes(content)
