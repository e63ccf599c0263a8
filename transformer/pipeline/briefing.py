"""What `train` tells of its plan before it starts, and of its model afterwards."""

import shlex
import sys
import warnings
from pathlib import Path

import numpy as np

from transformer import console
from transformer.config.options import DEFAULT_FOLDER, tokenizer_kinds
from transformer.console import Say
from transformer.pipeline.new_run import Plan
from transformer.storage.run_folder import RunFolder
from transformer.translation.translator import Translator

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
    elif not record.protect:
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


def conclude(plan: Plan, folder: RunFolder, say: Say) -> None:
    data = plan.record.data
    if not plan.options.quiet:
        _show_samples(plan, folder)
    spelling = "char" in tokenizer_kinds(plan.options.tokenizer or "")
    if not (plan.options.init_from or data.starter or spelling) and (data.pairs or 0) < LITTLE_DATA:
        say(
            "For translation, so few pairs go much further from a pretrained model: "
            "try --init-from auto, with another --checkpoint-folder."
        )
    say(f"Next: {_next_command(folder, plan.corpus.pairs('valid', 1)[0][0])}")


def _show_samples(plan: Plan, folder: RunFolder) -> None:
    pairs = list(dict(plan.corpus.pairs("valid", 20)).items())[:SAMPLES]
    with warnings.catch_warnings():  # the samples speak for themselves
        warnings.simplefilter("ignore")
        outputs = Translator.load(folder.path).translate([pair[0] for pair in pairs], split=False)
    console.say("Samples from the validation data:")
    for (source, target), output in zip(pairs, outputs, strict=True):
        for name, text in ("source", source), ("model", output), ("reference", target):
            console.say(f"  {name:11}{text[:200]}{'...' if text[200:] else ''}")
        console.say("")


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
