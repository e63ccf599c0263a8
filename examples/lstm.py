"""An LSTM with attention: python train.py pairs.tsv --architecture examples/lstm.py:build"""

import keras
from keras import layers

WIDTH = 128


def build(source_vocab_size, target_vocab_size):
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))

    embedded = layers.Embedding(source_vocab_size, WIDTH, mask_zero=True)(source)
    memory = layers.Bidirectional(layers.LSTM(WIDTH // 2, return_sequences=True))(embedded)

    embedded = layers.Embedding(target_vocab_size, WIDTH, mask_zero=True)(target)
    states = layers.LSTM(WIDTH, return_sequences=True)(embedded)
    context = layers.Attention()([states, memory])
    combined = layers.Dense(WIDTH, "tanh")(layers.Concatenate()([states, context]))
    return keras.Model([source, target], layers.Dense(target_vocab_size)(combined))
