"""A SavedModel with the search inside, which needs only TensorFlow and SentencePiece to run."""

from pathlib import Path

import tensorflow as tf

from transformer.config.translation_options import (
    DEFAULT_BEAM,
    DEFAULT_LENGTH_PENALTY,
    SearchOptions,
)
from transformer.pipeline.engines.graphs import Graphs
from transformer.pipeline.engines.protocol import finished_for
from transformer.storage.files import for_tensorflow
from transformer.storage.stored_model import StoredModel


def write_saved_model(stored: StoredModel, folder: Path) -> None:
    graphs, end = Graphs(stored), stored.tokenizers.source.special.end
    source = tf.TensorSpec([None, None], tf.int32, "source")

    def translate(source: tf.Tensor, beam: tf.Tensor = DEFAULT_BEAM) -> dict[str, tf.Tensor]:
        """Translate each row of SentencePiece ids, padded with 0, into ids of the same form."""
        tags = tf.tile(tf.constant([stored.tags.source], tf.int32), [tf.shape(source)[0], 1])
        source = tf.concat([tags, source], 1)
        lengths = tf.math.count_nonzero(source, 1, dtype=tf.int32)
        ended = tf.pad(source, [[0, 0], [0, 1]])
        ended += tf.one_hot(lengths, tf.shape(ended)[1], end, 0)
        limits = graphs.limits(SearchOptions())
        beams = graphs.beam(ended, limits, beam, finished_for(beam), DEFAULT_LENGTH_PENALTY)
        ids, log_probs, scores = (x[:, 0] for x in beams)
        ids = ids[:, : tf.reduce_max(tf.math.count_nonzero(ids, 1, dtype=tf.int32))]
        return {"ids": ids, "log_prob": log_probs, "score": scores}

    module = tf.Module()
    module.weights = [weight.value for weight in graphs.model.variables]
    module.translate = tf.function(
        translate, [source, tf.TensorSpec([], tf.int32, "beam")], autograph=False
    )
    serve = tf.function(lambda source: module.translate(source), [source], autograph=False)
    tf.saved_model.save(module, str(for_tensorflow(folder)), serve)
