"""What `train` tells of its plan before it starts, and of its model afterwards."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from transformer import console
from transformer.config.architecture import Style
from transformer.config.options import DEFAULT_FOLDER
from transformer.localisation.protection.masks import NAME
from transformer.pipeline.engines.custom import Builder, builders
from transformer.pipeline.new_run import Plan
from transformer.pipeline.recipes import PAPER_WARMUP
from transformer.reading.request import Pair
from transformer.storage.run_folder import RunFolder

SAMPLES = 3
_WHY = ", for the targets do not keep their sources' codes and digits"
_WHAT_CHRF_MEANS = (
    "chrF goes from 0 to 100. As a rough guide, below 30 is of no use, 45 gives the gist, and from "
    "60 it is good."
)
LITTLE_DATA = 100_000  # pairs


def introduce(plan: Plan) -> None:
    options, record, say = plan.options, plan.record, plan.say
    if record.origin and plan.is_resumed:
        say(f"This run started from {record.origin}.")
    source, target = plan.corpus.pairs("train", 1)[0]
    note = " (X1 stands for a placeholder)" if options.protect and NAME.search(source) else ""
    direction = f"{record.source_lang or 'source'} to {record.target_lang or 'target'}"
    direction += ", and back" if options.both_directions else ""
    direction = f"Direction: {direction}. " if record.source_lang or record.target_lang else ""
    say(f"{direction}First pair: {source!r} -> {target!r}{note}")
    custom = record.custom
    kind = "" if options.tokenizer in (None, "bpe") else f" ({options.tokenizer})"
    source_tokenizer, target_tokenizer = plan.corpus.tokenizers.both()
    is_shared = record.tokenizers.source == record.tokenizers.target
    sizes = [len(target_tokenizer)] if is_shared else [len(source_tokenizer), len(target_tokenizer)]
    parts = [f"the model of {custom.name}"] if custom else []
    if not custom or custom.settings:
        parts.append(_described_model(plan))
    parts += [
        f"vocabulary {' and '.join(f'{size:,}' for size in sizes)}{kind}",
        f"batches of {options.batch_tokens:,} tokens",
    ]
    if not custom or custom.settings:
        parts.append(f"dropout {options.dropout:g}")
        parts += [f"word dropout {options.word_dropout:g}"] if options.word_dropout else []
    parts.append(
        f"optimizer {options.optimizer} with a learning rate of {options.learning_rate:.3g}"
    )
    parts += [f"{', '.join(options.freeze)} frozen"] if options.freeze else []
    say(f"Settings: {', '.join(parts)}.")
    if options.recipe == "paper":
        warmup = f"{options.warmup_steps:,} steps of warm-up"
        if options.warmup_steps != PAPER_WARMUP and "warmup_steps" not in plan.run.given:
            warmup += f": a fifth of this budget, where the paper has {PAPER_WARMUP:,}"
        say(f"This is the paper's recipe, with {warmup}.")
    if options.protect:
        say(
            "Protection is on: tags and placeholders such as %s come through intact. "
            "--no-protect turns it off."
        )
    elif not record.protect and record.task == "translation":
        was_asked = "protect" in plan.run.given or options.recipe == "paper"
        why = "" if was_asked or plan.is_resumed else _WHY
        say(f"Protection is off{why} (--protect).")
    if (speed := plan.run.tokens_per_second) and not plan.is_resumed:
        say(f"This machine trains about {speed:,.0f} tokens a second. The settings allow for that.")
    if not options.budgeted:
        say("No budget was given, so training goes on until validation stops improving.")


def _described_model(plan: Plan) -> str:
    options, stock = plan.options, Style()
    details = [
        f"{options.num_layers}+{options.num_decoder_layers} layers",
        f"width {options.d_model}",
        f"feed-forward {options.d_ff}",
        f"{options.num_heads} heads",
    ]
    if plan.options.init_from:
        return f"the starting model's size ({', '.join(details)})"
    words = {
        "activation": "{}",
        "gated": "gated",
        "norm_kind": "{} norm",
        "positions": "{} positions",
    }
    for name, layout in words.items():
        if getattr(options, name) != getattr(stock, name):
            details.append(layout.format(getattr(options, name)))
    return f"size {options.size} ({', '.join(details)})"


def describe_in_full(plan: Plan) -> None:
    say = plan.say
    for name, side in zip(("Source", "Target"), plan.corpus.splits["train"], strict=True):
        median, most, longest = np.percentile(side.lengths, [50, 95, 100])
        say(f"{name} tokens: median {median:.0f}, 95% within {most:.0f}, longest {longest:.0f}.")
    say(f"The first few of {console.count(plan.record.data.pairs or 0, 'training pair')}:")
    for source, target in plan.corpus.pairs("train", 5):
        say(f"  {source!r} -> {target!r}")
    settings = plan.options.with_role("identity", "budget").items()
    say("All settings: " + ", ".join(f"{k}={v}" for k, v in settings if v not in (None, ())))
    say("This was a dry run: nothing was trained, and the run's folder is unchanged.")


def conclude(plan: Plan, pairs: Sequence[Pair], translations: Sequence[str]) -> None:
    """Show how the model translates some validation pairs, and what to do next."""
    folder, say = plan.folder, plan.say
    say("Samples from the validation data:")
    samples = {pair[0]: (output, pair[1]) for pair, output in zip(pairs, translations, strict=True)}
    for source, (output, reference) in list(samples.items())[:SAMPLES]:
        for name, text in ("source", source), ("model", output), ("reference", reference):
            shown = text[:200].replace("\n", "\n" + " " * 13)
            say(f"  {name:11}{shown}{'...' if len(text) > 200 else ''}")
        say("")
    record = plan.record
    if record.task == "translation":
        say(_WHAT_CHRF_MEANS)
    is_from_nothing = not (plan.options.init_from or record.data.starter)
    if record.task == "translation" and is_from_nothing and (record.data.pairs or 0) < LITTLE_DATA:
        say(
            "For translation, so few pairs go much further from a pretrained model: "
            "try --init-from auto, with another --checkpoint-folder."
        )
    say(f"Next: {_next_command(folder, builders(plan.options.architecture), pairs[0][0])}")


def _next_command(folder: RunFolder, code: Sequence[Builder], sentence: str) -> str:
    """Return the command that translates, spelled in the way that this training was started."""
    program = Path(sys.argv[0])
    if not console.is_command.get():
        names = (repr(one.spelling) if ":" in one.name else one.name for one in code)
        more = "".join(f", architecture={name}" for name in names)
        return f"Translator.load({folder.name!r}{more}).translate({sentence!r})"
    command = ["transformer", "translate"]
    if program.name == "__main__.py":
        command = ["python", "-m", *command]
    elif program.name == "train.py" and program.with_name("translate.py").exists():
        command = ["python", str(program.with_name("translate.py"))]
    command += [] if folder.name == DEFAULT_FOLDER else [f"--model={folder.name}"]
    command += [word for one in code for word in ("--architecture", one.spelling)]
    sentence = sentence if console.fits_a_command(sentence) else "your text"
    return console.command(*command, *(["--"] if sentence.startswith("-") else []), sentence)
