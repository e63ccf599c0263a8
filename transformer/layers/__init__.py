"""The Transformer's layers. Sections are those of "Attention Is All You Need" (2017).

Each takes `[batch, length, d_model]`, and so works in any Keras model. Inside `Transformer` the
activations are flat instead, `[tokens, d_model]` with `tokens = batch * length`, because every
projection is then one matrix product, forwards and backwards.
"""

from transformer import devices

devices.prepare_keras()  # before any module here imports it
