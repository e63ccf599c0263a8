"""The settings that follow from the corpus, the budget and the device."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from transformer import devices, machine
from transformer.config.architecture import Architecture
from transformer.config.optimizers import WEIGHT_DECAYS, learning_rate
from transformer.config.options import SIZES, TrainOptions
from transformer.storage.record import Sides
from transformer.text.tokenizer import Tokenizer

SHAPE = "num_layers", "num_decoder_layers", "d_model", "num_heads", "d_ff", "norm"
# Rough speeds, to guess how many epochs a time budget holds.
CPU_FLOPS_PER_CORE = 45e9
ACCELERATOR_FLOPS = 4e12
PLENTY_OF_UPDATES = 20_000
FEW_PAIRS = 8000
FADING_EPOCHS = 5


@dataclass(frozen=True)
class Hardware:
    accelerators: int  # 0 on a CPU
    cores: int


def hardware(options: TrainOptions) -> Hardware:
    strategy = devices.get_strategy(options.device, quiet=True)
    accelerators = 0 if devices.kind(strategy) == "CPU" else strategy.num_replicas_in_sync
    return Hardware(accelerators, machine.cores())


def choose_vocab_size(pairs: int, characters: int, hardware: Hardware) -> int:
    """Small corpora cannot teach many pieces, and on a CPU each piece costs time."""
    most = 32000 if hardware.accelerators else 8000 if pairs < 500_000 else 16000
    wanted = (6 if pairs <= FEW_PAIRS else 4) * math.sqrt(characters)
    return int(min(max(round(wanted, -3), 1000), most))


def choose(options: TrainOptions, pairs: int, tokens: int, hardware: Hardware) -> TrainOptions:
    """Fill in what the user left open. `tokens` is the target tokens of one epoch."""
    optimizer, size = options.optimizer or "muon", options.size or _size(pairs, hardware)
    layers, d_model, heads, d_ff = SIZES[size]
    few = pairs <= FEW_PAIRS and not options.init_from
    layers = 2 if few and not options.size else layers
    options = _fill(
        options, size=size, num_layers=layers, d_model=d_model, num_heads=heads, d_ff=d_ff
    )
    options = _fill(options, num_decoder_layers=options.num_layers)
    batch = min(max(2 ** round(math.log2(tokens / 64)), 256), 2048)
    if options.max_steps and batch == 2048:
        batch = min(2 ** round(math.log2(tokens / 64)), 8192 * hardware.accelerators or 2048)
    elif batch == 2048:
        epochs = expected_epochs(_fill(options, batch_tokens=batch), tokens, hardware)
        batch = _for_accelerators(batch, tokens * (epochs if options.budgeted else 30), hardware)
    rate = learning_rate(optimizer, options.d_model, bool(options.init_from))
    epochs = expected_epochs(_fill(options, batch_tokens=batch), tokens, hardware)
    by_rote = optimizer == "muon" and not options.init_from and 10 < epochs < math.inf
    if few and by_rote:
        rate, batch = 2 * rate, min(2 * batch, 2048)
    options = _fill(options, batch_tokens=batch)
    assert options.batch_tokens
    steps_per_epoch = math.ceil(tokens / options.batch_tokens)
    epochs = expected_epochs(options, tokens, hardware)
    dropout, word_dropout = dropouts(options, epochs, tokens)
    decay = _weight_decay(options.learning_rate or rate, steps_per_epoch)
    # A few hundred steps on fresh data are too few to get far at the usual rate.
    sprint = _is_fresh(options, epochs) and epochs * steps_per_epoch < 1000
    return _fill(
        options,
        dropout=dropout,
        word_dropout=word_dropout if options.dropout is None else 0.0,
        learning_rate=2 * rate if sprint and optimizer == "muon" else rate,
        weight_decay=decay if by_rote else WEIGHT_DECAYS.get(optimizer, 0.0),
        optimizer=optimizer,
        schedule="linear",
        monitor="chrf",
        # These two keep validation near a twentieth of the time.
        valid_sample=min(max(pairs // 60, 100), 1000),
        valid_every_steps=500 if steps_per_epoch > 1000 else None,
    )


def for_pretrained(
    given: Mapping[str, Any], tokens: int, hardware: Hardware, new_language: bool
) -> dict[str, Any]:
    """What a pretrained start gets in place of the usual. docs/pretrained.md has the reasons."""
    batch = given.get("batch_tokens") or _for_accelerators(512, tokens, hardware)
    steps = math.ceil(tokens / batch)
    budget = {"epochs": min(max(round(400 / steps), 3 if steps < 2000 else 1), 10)}
    return {
        **({} if given.keys() & {"epochs", "max_steps", "max_minutes", "patience"} else budget),
        "optimizer": "relative_adam",
        "batch_tokens": batch,
        "dropout": 0.1,
        "average": False,
        "freeze": () if new_language else ("embeddings",),
        "valid_sample": 250,
        "warmup_steps": min(max(steps // 2, 5), 20),
        "valid_every_epochs": math.ceil(40 / steps),
    }


def gentler(options: TrainOptions, tokens: int, hardware: Hardware) -> TrainOptions:
    """Each pass over a small corpus takes a pretrained model further from all else that it knew."""
    assert options.learning_rate
    passes = min(max(expected_epochs(options, tokens, hardware) / 2, 1), 2.5)
    return dataclasses.replace(options, learning_rate=round(options.learning_rate / passes, 6))


def expected_epochs(options: TrainOptions, tokens: int, hardware: Hardware) -> float:
    """About how often the model will see each pair; infinite without a budget."""
    assert options.batch_tokens
    return min(
        options.epochs or math.inf,
        (options.max_steps or math.inf) / math.ceil(tokens / options.batch_tokens),
        (options.max_minutes or math.inf) * 60 * guessed_speed(options, hardware) / tokens,
    )


def guessed_speed(options: TrainOptions, hardware: Hardware) -> float:
    """Target tokens a second."""
    assert options.vocab_size and options.num_decoder_layers
    assert options.num_layers and options.d_model and options.d_ff
    layers, width = options.num_layers + options.num_decoder_layers, options.d_model
    weights = width * (options.vocab_size + layers * (6 * width + 2 * options.d_ff))
    flops = ACCELERATOR_FLOPS * hardware.accelerators or CPU_FLOPS_PER_CORE * hardware.cores
    return flops / (6 * weights)


def dropouts(options: TrainOptions, epochs: float, tokens: int) -> tuple[float, float]:
    """Of units and of words. Both slow learning, and pay once data could be learnt by heart."""
    if _is_fresh(options, epochs):
        return 0.0, 0.0
    if epochs <= 10 or tokens > 20_000_000:
        return 0.1, 0.0
    return (0.2, 0.1) if 30 < epochs < math.inf and tokens < 2_000_000 else (0.2, 0.0)


def architecture(options: TrainOptions, tokenizers: Sides[Tokenizer]) -> Architecture:
    source, target = tokenizers.both()
    sizes = len(source), None if source is target else len(target)
    return Architecture(*sizes, **{name: getattr(options, name) for name in SHAPE})


def _weight_decay(rate: float, steps_per_epoch: int) -> float:
    """Weights that fade within a few epochs keep only what recurs. In tenths, from 0.1 to 0.5."""
    return min(max(math.floor(10 / (rate * steps_per_epoch * FADING_EPOCHS)), 1), 5) / 10


def _for_accelerators(batch: int, tokens_in_all: float, hardware: Hardware) -> int:
    """Larger batches fill a device, but give fewer updates: so only where plenty are left."""
    most = 4 * batch * hardware.accelerators
    while 2 * batch <= most and tokens_in_all / (2 * batch) >= PLENTY_OF_UPDATES:
        batch *= 2
    return batch


def _size(pairs: int, hardware: Hardware) -> str:
    if hardware.accelerators:
        return "tiny" if pairs < 50_000 else "small" if pairs < 1_000_000 else "base"
    return "small" if pairs >= 300_000 and hardware.cores >= 8 else "tiny"


def _is_fresh(options: TrainOptions, epochs: float) -> bool:
    """Whether the run ends while its data is still as good as new to the model."""
    return epochs <= 3 and not options.init_from


def _fill(options: TrainOptions, **values: Any) -> TrainOptions:
    missing = {name: value for name, value in values.items() if getattr(options, name) is None}
    return dataclasses.replace(options, **missing)
