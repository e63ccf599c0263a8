"""Measuring how fast this machine trains, so that a budget in minutes can choose the settings."""

import tempfile
import time
from typing import Any

import numpy as np

from transformer import devices
from transformer.config.options import TrainOptions
from transformer.pipeline.data.corpus import Corpus
from transformer.pipeline.engines.custom import Builder
from transformer.pipeline.recipes import architecture_of
from transformer.text.ids import USUAL
from transformer.training.batching import Batches, Sentences

BATCH_TOKENS = 1024
STEPS = 4


def measure(options: TrainOptions, corpus: Corpus, builder: Builder | None) -> float:
    """Return the target tokens a second, from real steps on ids of the corpus's mean lengths.

    Of our own model, a slice is timed. It has one layer on each side and as large a part of the
    vocabulary, so it takes that part of the time, and is traced in as much less.
    """
    sizes = len(corpus.tokenizers.source), len(corpus.tokenizers.target)
    is_shared = corpus.tokenizers.source.model == corpus.tokenizers.target.model
    shape = architecture_of(options, sizes[0], None if is_shared else sizes[1])
    strategy = devices.strategy_for(options.device, shape.weight_count)
    from transformer.model import Transformer
    from transformer.training.trainer import Trainer

    slices = 1 if builder else (shape.num_layers + shape.num_decoder_layers) / 2
    vocab_size = max(round(sizes[1] / slices), USUAL.end + 1)
    with strategy.scope():
        if builder:
            model = builder(sizes, shape.keywords(), seed=0)
        else:
            one_layer: dict[str, Any] = {
                "num_layers": 1,
                "num_decoder_layers": 1,
                "shared_embeddings": True,
            }
            model = Transformer(vocab_size, **shape.keywords() | one_layer, seed=0)

    tokens = options.batch_tokens or BATCH_TOKENS * strategy.num_replicas_in_sync
    random, sides = np.random.RandomState(0), []
    for side in corpus.splits["train"]:
        lengths = np.full(tokens, round(side.lengths.mean()))
        sides.append(Sentences(random.randint(1, min(vocab_size, *sizes), lengths.sum()), lengths))
    batches = Batches(sides[0], sides[1], tokens, seed=0)
    source, target = max(batches, key=lambda batch: len(batch[0]))
    same = {name: getattr(options, name) for name in ("precision", "jit_compile", "micro_batches")}
    with tempfile.TemporaryDirectory() as unused:
        trainer = Trainer(model, options.optimizer or "muon", 1, unused, quiet=True, **same)
        trainer.check(batches)  # which builds the step as it is built for prepared batches
        seconds = []
        for _ in range(1 + STEPS):  # the first traces the graph
            began = time.perf_counter()
            trainer.train_step(source, target)
            float(trainer.train_loss.result())  # which waits for an accelerator
            seconds.append(time.perf_counter() - began)
    quickest = min(seconds[1:])  # so that a moment's other work does not change the recipe
    return round(target[:, 1:].size / (slices * quickest))
