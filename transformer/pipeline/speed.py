"""Measuring how fast this machine trains, so that a budget in minutes can choose the settings."""

import tempfile
import time
from typing import Any

import numpy as np

from transformer import devices
from transformer.config.options import TrainOptions
from transformer.data.corpus import Corpus
from transformer.engines.custom import Builder
from transformer.pipeline.recipes import SHAPE, Shape
from transformer.training.freeing import freeing_graphs

BATCH_TOKENS = 1024
STEPS = 4


@freeing_graphs()
def measure(shape: Shape, options: TrainOptions, corpus: Corpus, builder: Builder | None) -> float:
    """Return the target tokens a second, from real steps on ids of the corpus's mean lengths.

    Of our own model, a slice is timed. It has one layer on each side and as large a part of the
    vocabulary, so it takes that part of the time, and is traced in as much less.
    """
    whole = shape.architecture(shape.vocab_size, None)
    strategy = devices.strategy_for(options.device, whole.weight_count)
    from transformer.model import Transformer
    from transformer.training.trainer import Trainer

    with strategy.scope():
        if builder:
            source, target = corpus.tokenizers.both()
            settings = {name: getattr(whole, name) for name in SHAPE}
            settings |= {"style": vars(whole.style), "shared_embeddings": source is target}
            model, slices = builder((len(source), len(target)), settings, seed=0), 1.0
            vocab_size = min(len(source), len(target))
        else:
            slices = (shape.num_layers + shape.num_decoder_layers) / 2
            vocab_size = max(round(shape.vocab_size / slices), 2)
            sizes: dict[str, Any] = dict(vars(shape.architecture(vocab_size, None)))
            model = Transformer(**sizes | {"num_layers": 1, "num_decoder_layers": 1}, seed=0)

    source_length, labels = (round(side.lengths.mean()) + 1 for side in corpus.splits["train"])
    tokens = options.batch_tokens or BATCH_TOKENS * strategy.num_replicas_in_sync
    rows = tokens // max(labels, source_length // 8) + 1  # as batches are cut
    random = np.random.RandomState(0)
    batch = [
        random.randint(1, vocab_size, (rows, n), np.int32) for n in (source_length, labels + 1)
    ]
    same = {name: getattr(options, name) for name in ("precision", "jit_compile", "micro_batches")}
    with tempfile.TemporaryDirectory() as unused:
        trainer = Trainer(model, options.optimizer or "muon", 1, unused, quiet=True, **same)
        trainer._shares_batches_among_cores = True  # as it does with the batches of `prepare`
        seconds = []
        for _ in range(1 + STEPS):  # the first traces the graph
            began = time.perf_counter()
            trainer.train_step(*batch)
            float(trainer.train_loss.result())  # which waits for an accelerator
            seconds.append(time.perf_counter() - began)
    return round(rows * labels / (slices * float(np.median(seconds[1:]))))
