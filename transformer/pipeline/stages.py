"""How a run with `--monolingual` shares its budget among its three stages."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.config.options import TrainOptions
from transformer.console import count, warn
from transformer.pipeline import recipes
from transformer.pipeline.recipes import Workload
from transformer.text.tokenizer import Tokenizer

REVERSE_SHARE, TRANSLATING_SHARE = 0.4, 0.1  # of the budget; the last stage has the rest
REVERSE_REPEATS = 3  # of each pair in the first stage, beside one in the forward direction
BEAM = 3  # for translating back
REAL_SHARE = 1 / 4  # of the last stage's pairs
# The time that it takes to pay, in passes over the real pairs. With 4,000 pairs, 50 gained nothing
# and 80 did. More pairs overfit later, but their reverse model is good in fewer passes.
PASSES_TO_PAY, FEWEST_PASSES = 80, 20
TAGS = "<reverse>", "<synthetic>"


@dataclass(frozen=True)
class BackTranslation:
    reverse: TrainOptions  # of the first stage
    lines: list[str]  # to translate back


def tag_ids(tokenizer: Tokenizer, tag: str) -> list[int]:
    """Return a tag's own id or, for a pretrained model, which has none, those of its word."""
    return (
        tokenizer.ids([tag]) if tokenizer.has_piece(tag) else tokenizer.encode([f"{tag[1:-1]}:"])[0]
    )


def real_repeats(real_pairs: int, synthetic_pairs: int) -> int:
    return max(round(synthetic_pairs / real_pairs * REAL_SHARE / (1 - REAL_SHARE)), 2)


def reverse_repeats(options: TrainOptions) -> int:
    """Return how often the first stage reads each pair in reverse, for once forward.

    The synthetic pairs are only as good as the reverse direction, so it gets most of the time. A
    fine-tuning shares it evenly, so that its first stage shows what the real pairs alone can do.
    """
    return 1 if options.init_from else REVERSE_REPEATS


def with_share(options: TrainOptions, share: float) -> TrainOptions:
    """Return the options with that share of their budget."""
    return dataclasses.replace(
        options,
        epochs=options.epochs and max(round(options.epochs * share), 1),
        max_steps=options.max_steps and max(round(options.max_steps * share), 1),
        max_minutes=options.max_minutes and options.max_minutes * share,
    )


def choose(
    options: TrainOptions,
    work: Workload,
    vocab_size: int,
    is_pretrained: bool,
    lines: Sequence[str],
) -> tuple[TrainOptions, BackTranslation]:
    """Return the last stage's settings, with the whole budget, and the plan of the first two."""
    if work.speed and options.max_minutes and not options.init_from:
        passes = max(PASSES_TO_PAY * min(math.sqrt(4000 / work.pairs), 1), FEWEST_PASSES)
        if options.max_minutes < (needed := math.ceil(passes * work.tokens / work.speed / 60)):
            warn(
                f"On this machine, --monolingual needs about {count(needed, 'minute')} to beat the "
                f"pairs alone, and the budget is {options.max_minutes:g}. Raise --max-minutes, or "
                "leave the text out."
            )
    both_ways = dataclasses.replace(work, tokens=2 * work.tokens)
    reverse = recipes.choose(
        with_share(options, REVERSE_SHARE), both_ways, vocab_size, is_pretrained
    )

    # No more is translated than the last stage can read once.
    last = with_share(options, 1 - REVERSE_SHARE - TRANSLATING_SHARE * bool(options.max_minutes))
    by_time_or_steps = dataclasses.replace(recipes.with_shape(last, work, vocab_size), epochs=None)
    real_epochs = recipes.expected_epochs(by_time_or_steps, work, reverse.batch_tokens)
    usable = math.ceil(min(real_epochs * work.pairs * (1 - REAL_SHARE), len(lines)))

    pairs = usable + real_repeats(work.pairs, usable) * work.pairs
    mixed = dataclasses.replace(work, tokens=round(pairs * work.tokens / work.pairs))
    chosen = recipes.choose(last, mixed, vocab_size, is_pretrained)
    chosen = recipes.for_last_stage(last, chosen, work)
    budget = {name: getattr(options, name) for name in ("epochs", "max_steps", "max_minutes")}
    return dataclasses.replace(chosen, **budget), BackTranslation(reverse, list(lines[:usable]))
