"""The generator of the starter corpus, a small model-written English-German demonstration.

`words` reads the lists, `english` and `german` put a `Clause` into words, `frames` says what makes
sense with each verb, `picker` draws from those, `shapes` makes sentences and `corpus` gathers them.
Every English sentence has exactly one German rendering, so that a tiny model can get it right.
"""
