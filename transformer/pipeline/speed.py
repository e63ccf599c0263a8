"""Measuring how fast this machine trains, so that a budget in minutes can choose the settings."""

import tempfile
import time
from typing import Any

import numpy as np

from transformer import devices
from transformer.config.options import TrainOptions
from transformer.pipeline.recipes import Shape
from transformer.training.freeing import freeing_graphs

BATCH_TOKENS, LENGTH = 1024, 16
STEPS = 4


@freeing_graphs()
def measure(shape: Shape, options: TrainOptions) -> float:
    """Return the target tokens a second, from real steps on one slice of such a model.

    The slice has one layer on each side and as large a part of the vocabulary. It takes that part
    of the time, and is traced in as much less.
    """
    whole = shape.architecture(shape.vocab_size, None)
    strategy = devices.strategy_for(options.device, whole.weight_count)
    from transformer.model import Transformer
    from transformer.training.trainer import Trainer

    slices = (shape.num_layers + shape.num_decoder_layers) / 2
    vocab_size = max(round(shape.vocab_size / slices), 2)
    sizes: dict[str, Any] = dict(vars(shape.architecture(vocab_size, None)))
    sizes |= {"num_layers": 1, "num_decoder_layers": 1}
    rows = (options.batch_tokens or BATCH_TOKENS * strategy.num_replicas_in_sync) // LENGTH + 1
    ids = np.random.RandomState(0).randint(1, vocab_size, (rows, LENGTH + 1)).astype(np.int32)
    with strategy.scope():
        model = Transformer(**sizes, seed=0)
    same = {name: getattr(options, name) for name in ("precision", "jit_compile", "micro_batches")}
    with tempfile.TemporaryDirectory() as unused:
        trainer = Trainer(model, options.optimizer or "muon", 1, unused, quiet=True, **same)
        seconds = []
        for _ in range(1 + STEPS):  # the first traces the graph
            began = time.perf_counter()
            trainer.train_step(ids[:, 1:], ids)
            float(trainer.train_loss.result())  # which waits for an accelerator
            seconds.append(time.perf_counter() - began)
    return round(rows * LENGTH / (slices * float(np.median(seconds[1:]))))
