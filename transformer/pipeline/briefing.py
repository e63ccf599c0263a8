"""What `train` tells of its plan before it starts, and of its model afterwards."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from transformer import console
from transformer.config.options import DEFAULT_FOLDER
from transformer.console import Say
from transformer.formats import Pair
from transformer.pipeline.new_run import Plan
from transformer.storage.run_folder import RunFolder

SAMPLES = 3
_WHY = ", for the targets do not keep their sources' codes and digits"
LITTLE_DATA = 100_000  # pairs


def introduce(plan: Plan, say: Say) -> None:
    options, record = plan.options, plan.record
    if record.origin and plan.resumed:
        say(f"This run started from {record.origin}.")
    source, target = plan.corpus.pairs("train", 1)[0]
    direction = f"{record.source_lang or 'source'} to {record.target_lang or 'target'}"
    direction += ", and back" if options.both_directions else ""
    say(f"Direction: {direction}. First pair: {source!r} -> {target!r}")
    words = f", word dropout {options.word_dropout:g}" if options.word_dropout else ""
    size = "the starting model's size" if options.init_from else f"size {options.size}"
    frozen = f", {', '.join(options.freeze)} frozen" if options.freeze else ""
    kind = "" if options.tokenizer in (None, "bpe") else f" ({options.tokenizer})"
    say(
        f"Settings: {size} ({options.num_layers}+{options.num_decoder_layers} layers, "
        f"width {options.d_model}, feed-forward {options.d_ff}, {options.num_heads} heads), "
        f"vocabulary {len(plan.corpus.tokenizers.target):,}{kind}, batches of "
        f"{options.batch_tokens:,} tokens, dropout {options.dropout:g}{words}, "
        f"{options.optimizer} at {options.learning_rate:g}{frozen}."
    )
    if options.protect:
        say("Protection is on: placeholders and tags are masked as X1, X2 (--no-protect).")
    elif not record.protect and record.task == "translation":
        why = "" if "protect" in (record.run.given if record.run else ()) or plan.resumed else _WHY
        say(f"Protection is off{why} (--protect).")
    if not options.budgeted:
        say("No budget was given, so training goes on until validation stops improving.")


def describe_in_full(plan: Plan, say: Say) -> None:
    for name, side in zip(("Source", "Target"), plan.corpus.splits["train"], strict=True):
        median, most, longest = np.percentile(side.lengths, [50, 95, 100])
        say(f"{name} tokens: median {median:.0f}, 95% within {most:.0f}, longest {longest:.0f}.")
    say(f"The first of {console.count(plan.record.data.pairs or 0, 'training pair')}:")
    for source, target in plan.corpus.pairs("train", 5):
        say(f"  {source!r} -> {target!r}")
    settings = plan.options.with_role("identity", "budget").items()
    say("All settings: " + ", ".join(f"{k}={v}" for k, v in settings if v not in (None, ())))
    say("This was a dry run: nothing was trained or written.")


def conclude(
    plan: Plan, folder: RunFolder, pairs: Sequence[Pair], translations: Sequence[str], say: Say
) -> None:
    """Show how the model translates some validation pairs, and what to do next."""
    say("Samples from the validation data:")
    samples = {pair[0]: (output, pair[1]) for pair, output in zip(pairs, translations, strict=True)}
    for source, (output, reference) in list(samples.items())[:SAMPLES]:
        for name, text in ("source", source), ("model", output), ("reference", reference):
            say(f"  {name:11}{text[:200]}{'...' if len(text) > 200 else ''}")
        say("")
    record = plan.record
    is_from_nothing = not (plan.options.init_from or record.data.starter)
    if record.task == "translation" and is_from_nothing and (record.data.pairs or 0) < LITTLE_DATA:
        say(
            "For translation, so few pairs go much further from a pretrained model: "
            "try --init-from auto, with another --checkpoint-folder."
        )
    say(f"Next: {_next_command(folder, pairs[0][0])}")


def _next_command(folder: RunFolder, sentence: str) -> str:
    """How to translate, in the way that this training was started."""
    program = Path(sys.argv[0])
    if "transformer.cli" not in sys.modules:
        return f"Translator.load({folder.name!r}).translate({sentence!r})"
    command = ["transformer", "translate"]
    if program.suffix == ".py":
        command = ["python", str(program.with_name("translate.py"))]
    command += [] if folder.name == DEFAULT_FOLDER else [f"--checkpoint-folder={folder.name}"]
    return shlex.join([*command, *(["--"] if sentence.startswith("-") else []), sentence])
