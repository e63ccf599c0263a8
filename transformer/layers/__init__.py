"""The Transformer's layers.

Between attentions, activations are flat, `[tokens, d_model]` with `tokens = batch * length`:
every projection is then one matrix product, forwards and backwards.
"""
