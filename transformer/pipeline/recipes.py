"""The settings that follow from the corpus, the budget and the device.

A recipe is a set of presets, which lie beneath what the user gave. `choose` then works out all
that is still open, once. docs/training.md has the reason for each rule.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from transformer import devices, machine
from transformer.config.architecture import SHAPE, STYLE, Architecture, Style
from transformer.config.options import SIZES, WEIGHT_DECAYS, TrainOptions, default_rate
from transformer.pipeline.data.corpus import Corpus
from transformer.storage.record import Record

# Rough speeds, for where none can be measured: `prepare` has no model, and a cluster must agree.
CPU_FLOPS_PER_CORE = 45e9
ACCELERATOR_FLOPS = 4e12
PLENTY_OF_UPDATES = 20_000
FEW_PAIRS = 8000
MANY_STRINGS = 50_000  # short ones, from which on a model of the usual width has enough to learn
SHORT_MINUTES = 5  # of fine-tuning, in which validation would take too large a part
DECAY_EPOCHS = 5  # in which strong weight decay shrinks an unused weight to about a third
PAPER_WARMUP = 4000  # steps

# Vaswani et al. (2017). Its rate and warm-up depend on the model and the budget: see `choose`.
PAPER = {
    "norm": "post",
    "optimizer": "adam",  # ours has the paper's betas of 0.9 and 0.98, and its epsilon of 1e-9
    "schedule": "inverse_sqrt",
    "label_smoothing": 0.1,
    "dropout": 0.1,
    "word_dropout": 0.0,
    "softmax": "exact",
    "average": False,
    "protect": False,
}


@dataclass(frozen=True)
class Hardware:
    accelerators: int  # 0 on a CPU
    cores: int

    @classmethod
    def of(cls, device: str) -> "Hardware":
        strategy = devices.get_strategy(device, quiet=True)
        accelerators = 0 if devices.kind(strategy) == "CPU" else strategy.num_replicas_in_sync
        return cls(accelerators, machine.cores())


@dataclass(frozen=True)
class Workload:
    pairs: int
    tokens: int  # target tokens in an epoch
    hardware: Hardware
    targets: str | None = None  # "sentences", "words" or "symbols"
    is_spelling: bool = False  # whether both sides are short strings, in letters
    speed: float | None = None  # target tokens a second, if that was measured

    @classmethod
    def of(cls, corpus: Corpus, options: TrainOptions, record: Record) -> "Workload":
        pairs, tokens = len(corpus.splits["train"][1]), corpus.epoch_tokens(options)
        are_short = options.tokenizer == "char" and record.targets in ("words", "symbols")
        is_spelling = are_short and options.recipe == "auto" and not options.init_from
        return cls(pairs, tokens, Hardware.of(options.device), record.targets, is_spelling)


def architecture_of(
    options: TrainOptions, source_vocab_size: int, target_vocab_size: int | None
) -> Architecture:
    """Return the model that options describe, once `with_shape` has completed them."""
    sizes = {name: getattr(options, name) for name in SHAPE}
    style = Style(**{name: getattr(options, name) for name in STYLE})
    return Architecture(source_vocab_size, target_vocab_size, **sizes, style=style)


def pretrained(given: Mapping[str, Any], work: Workload, is_new_script: bool) -> dict[str, Any]:
    """Return the recipe for a pretrained start. docs/pretrained.md has the reasons."""
    batch = given.get("batch_tokens") or _for_accelerators(512, work.tokens, work.hardware)
    steps = math.ceil(work.tokens / batch)
    is_short = given.get("max_minutes", math.inf) <= SHORT_MINUTES
    presets = {
        "optimizer": "relative_adam",
        "batch_tokens": batch,
        "dropout": 0.1,
        "average": False,
        "freeze": () if is_new_script else ("embeddings",),
        "valid_sample": 100 if is_short else 250,
        "warmup_steps": min(max(steps // 2, 5), 20),
        "valid_every_epochs": max(math.ceil(40 / steps), 2 if is_short else 1),
    }
    if not given.keys() & {"epochs", "max_steps", "max_minutes", "patience"}:
        presets["epochs"] = min(max(round(400 / steps), 3 if steps < 2000 else 1), 10)
    return presets


def choose_vocab_size(pairs: int, characters: int, hardware: Callable[[], Hardware]) -> int:
    """Return the default size of the vocabulary.

    Small corpora cannot teach many pieces, and on a CPU each piece costs time. Finding the
    `hardware` waits for TensorFlow, so that is done only where it matters.
    """
    wanted = int(max(round((6 if pairs <= FEW_PAIRS else 4) * math.sqrt(characters), -3), 1000))
    most_on_a_cpu = 8000 if pairs < 500_000 else 16000
    if wanted <= most_on_a_cpu:
        return wanted
    return min(wanted, 32000) if hardware().accelerators else most_on_a_cpu


def choose(
    options: TrainOptions, work: Workload, vocab_size: int, is_pretrained: bool = False
) -> TrainOptions:
    """Return the options with all that the user and the recipe left open filled in."""
    is_new, is_paper = not options.init_from, options.recipe == "paper"
    has_few_pairs = _has_few_pairs(options, work)
    options, optimizer = with_shape(options, work, vocab_size), options.optimizer or "muon"
    d_model = options.d_model
    assert d_model

    if work.is_spelling and optimizer == "muon":
        options = _filled_in(options, _for_spelling(options, work))
    batch = options.batch_tokens or _batch_tokens(options, work)
    rate = default_rate(optimizer, d_model, fine_tuning=not is_new)
    epochs = expected_epochs(options, work, batch)
    many_epochs = optimizer == "muon" and is_new and 10 < epochs < math.inf
    if has_few_pairs and many_epochs:
        rate, batch = 2 * rate, options.batch_tokens or min(2 * batch, 2048)
        epochs = expected_epochs(options, work, batch)
    steps_per_epoch = math.ceil(work.tokens / batch)
    steps = epochs * steps_per_epoch

    weight_decay = WEIGHT_DECAYS.get(optimizer, 0.0)
    if many_epochs:
        weight_decay = _strong_weight_decay(options.learning_rate or rate, steps_per_epoch)
    if optimizer == "muon" and is_new and epochs <= 3 and steps < 1000:
        rate *= 2  # a few hundred steps on fresh data are too few to get far at the usual rate
    if is_pretrained:  # each pass takes it further from all else that it knew
        rate = round(rate / min(max(epochs / 2, 1), 2.5), 6)
    warmup_steps = None
    if is_paper:  # a shorter warm-up rises to the same peak
        rate, warmup_steps = (d_model * PAPER_WARMUP) ** -0.5, min(steps / 5, PAPER_WARMUP)

    dropout, word_dropout = dropouts(epochs, work.tokens, is_new)
    chosen = {
        "batch_tokens": batch,
        "dropout": dropout,
        "word_dropout": word_dropout if options.dropout is None else 0.0,
        "optimizer": optimizer,
        "learning_rate": rate,
        "weight_decay": weight_decay,
        "warmup_steps": warmup_steps and math.ceil(warmup_steps),
        "schedule": "linear",
        "monitor": "chrf" if work.targets in (None, "sentences") else "exact_match",
        # These two keep validation near a twentieth of the time.
        "valid_sample": min(max(work.pairs // 60, 100), 1000),
        "valid_every_steps": 500 if steps_per_epoch > 1000 else None,
    }
    return _filled_in(options, chosen)


def _for_spelling(options: TrainOptions, work: Workload) -> dict[str, Any]:
    """Return the recipe for short strings. It was chosen on inflection and pronunciation."""
    batch = options.batch_tokens or min(_batch_tokens(options, work), 1024)
    epochs = expected_epochs(options, work, batch)
    is_long = 50 < epochs < math.inf
    drops_letters = is_long and _has_few_pairs(options, work) and options.dropout is None
    return {
        "batch_tokens": batch,
        "learning_rate": 2 * default_rate("muon", options.d_model, fine_tuning=False),
        "weight_decay": 0.2,
        "dropout": 0.0 if epochs <= 3 else 0.2 if is_long else 0.1,
        "word_dropout": 0.03 if drops_letters else 0.0,
        # Exact match on few words would pick the best weights by chance.
        "valid_sample": 1000,
        "valid_every_epochs": 1 if epochs == math.inf else max(round(epochs / 8), 1),
    }


def for_last_stage(given: TrainOptions, chosen: TrainOptions, work: Workload) -> TrainOptions:
    """Return the options for back-translation's last stage, which `choose` took for a new start.

    Its model has read the few real pairs many times already, so it keeps the first stage's high
    rate, and needs regularisation however short the stage is.
    """
    if not (_has_few_pairs(given, work) and chosen.optimizer == "muon"):
        return chosen
    rate = 2 * default_rate("muon", chosen.d_model, fine_tuning=False)
    least = {"learning_rate": rate, "weight_decay": 0.2, "dropout": 0.1}
    raised: dict[str, Any] = {
        name: max(getattr(chosen, name), value)
        for name, value in least.items()
        if getattr(given, name) is None
    }
    return dataclasses.replace(chosen, **raised)


def expected_epochs(options: TrainOptions, work: Workload, batch: int | None = None) -> float:
    """Return about how often the model will see each pair; infinite without a budget."""
    seconds = (options.max_minutes or math.inf) * 60
    steps_per_epoch = math.ceil(work.tokens / (batch or options.batch_tokens or 1))
    return min(
        options.epochs or math.inf,
        (options.max_steps or math.inf) / steps_per_epoch,
        seconds * (work.speed or _guessed_speed(options, work.hardware)) / work.tokens,
    )


def _guessed_speed(options: TrainOptions, hardware: Hardware) -> float:
    """Return the target tokens a second that the arithmetic of such a model allows."""
    shape: dict[str, Any] = vars(options)  # which `with_shape` has completed
    layers, width = shape["num_layers"] + shape["num_decoder_layers"], shape["d_model"]
    weights = width * (shape["vocab_size"] + layers * (6 * width + 2 * shape["d_ff"]))
    flops = ACCELERATOR_FLOPS * hardware.accelerators or CPU_FLOPS_PER_CORE * hardware.cores
    return flops / (6 * weights)


def dropouts(epochs: float, tokens: int, is_new: bool) -> tuple[float, float]:
    """Return dropout and word dropout. Both slow learning, and pay once a model could overfit."""
    if is_new and epochs <= 3:
        return 0.0, 0.0
    if epochs <= 10 or tokens > 20_000_000:
        return 0.1, 0.0
    return (0.2, 0.1) if 30 < epochs < math.inf and tokens < 2_000_000 else (0.2, 0.0)


def _has_few_pairs(options: TrainOptions, work: Workload) -> bool:
    return work.pairs <= FEW_PAIRS and not options.init_from and options.recipe != "paper"


def with_shape(options: TrainOptions, work: Workload, vocab_size: int) -> TrainOptions:
    """Return the options with all that is open of the model's shape filled in."""
    size = options.size or _size(work)
    layers, d_model, heads, d_ff = SIZES[size]
    decoder_layers, has_few_pairs = layers, _has_few_pairs(options, work)
    if work.is_spelling:
        if not options.size and work.pairs < MANY_STRINGS:
            d_model, decoder_layers = 64, 2  # which makes more passes in the same time
        if has_few_pairs and not (options.size or options.d_model):
            layers, d_model, heads = 3, 96, 8  # few pairs leave time for enough passes
    elif has_few_pairs and not options.size:
        layers = decoder_layers = 2
    is_even = (options.d_model or d_model) // (options.num_heads or heads) % 2 == 0
    is_ours = options.recipe == "auto" and not options.init_from
    rotary_pays = is_ours and (work.is_spelling or not has_few_pairs)
    style = Style(positions="rotary") if rotary_pays and is_even else Style()
    chosen = {
        "size": size,
        "num_layers": layers,
        "num_decoder_layers": options.num_layers or decoder_layers,
        "d_model": d_model,
        "num_heads": heads,
        "d_ff": d_ff,
        "vocab_size": vocab_size,
    }
    return _filled_in(options, chosen | {name: getattr(style, name) for name in STYLE})


def _filled_in(options: TrainOptions, chosen: Mapping[str, Any]) -> TrainOptions:
    still_open = {name: value for name, value in chosen.items() if getattr(options, name) is None}
    return dataclasses.replace(options, **still_open)


def _size(work: Workload) -> str:
    if work.hardware.accelerators:
        return "tiny" if work.pairs < 50_000 else "small" if work.pairs < 1_000_000 else "base"
    return "small" if work.pairs >= 300_000 and work.hardware.cores >= 8 else "tiny"


def _batch_tokens(options: TrainOptions, work: Workload) -> int:
    """Return about a 64th of an epoch, within limits that an accelerator may raise."""
    share = 2 ** round(math.log2(work.tokens / 64))
    if share < 2048:
        return int(max(share, 256))
    if options.max_steps:
        return min(share, 8192 * work.hardware.accelerators or 2048)
    epochs = expected_epochs(options, work, 2048) if options.budgeted else 30
    return _for_accelerators(2048, work.tokens * epochs, work.hardware)


def _for_accelerators(batch: int, tokens_in_all: float, hardware: Hardware) -> int:
    """Return a larger batch, which fills a device, as long as plenty of updates are left."""
    most = 4 * batch * hardware.accelerators
    while 2 * batch <= most and tokens_in_all / (2 * batch) >= PLENTY_OF_UPDATES:
        batch *= 2
    return batch


def _strong_weight_decay(rate: float, steps_per_epoch: int) -> float:
    """Return a decay that reduces overfitting on a small corpus: in tenths, from 0.1 to 0.5."""
    return min(max(math.floor(10 / (rate * steps_per_epoch * DECAY_EPOCHS)), 1), 5) / 10
