"""`train`: text in, run folder out."""

import shlex
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from transformer import console, defaults, devices, files
from transformer.config import DEFAULT_FOLDER, TrainerOptions
from transformer.conversion import write_ctranslate2
from transformer.data.batching import Batches
from transformer.errors import InputError
from transformer.plan import Plan, Say, data_key, make_plan
from transformer.run_folder import RunFolder
from transformer.tokenizer import END
from transformer.translation.translator import Translator

SAMPLES = 3


def train(
    data: Any = None,
    *,
    losses: Mapping[str, Callable] | None = None,
    loss_weights: Mapping[str, float] | None = None,
    metrics: Mapping[str, Callable] | None = None,
    callbacks: Sequence[Any] = (),
    **options: Any,
) -> list[dict[str, Any]]:
    """Train a translator, or go on with the one in `checkpoint_folder`. Returns the history.

    `data` is a file of pairs, a list of such files, or a list of (source, target) strings. The
    named keywords are those of `Trainer`; the others are `train.py`'s flags, with underscores.
    """
    folder = RunFolder(options.get("checkpoint_folder") or DEFAULT_FOLDER)
    say = console.silent if options.get("quiet") else console.say
    plan = make_plan({**options, "data": data}, folder, say)
    _introduce(plan, say)
    if plan.options.dry_run:
        _describe_in_full(plan, say)
        return []
    extras = {"losses": losses, "loss_weights": loss_weights, "metrics": metrics}
    history, trained = _fit(plan, folder, {**extras, "callbacks": callbacks}, say)
    if devices.is_chief(devices.get_strategy(plan.options.device, quiet=True)):
        _convert(folder)
        if trained and not plan.options.quiet:
            _show_samples(plan, folder)
        say(f"Next: {_next_command(folder, plan.corpus.pairs('valid', 1)[0][0])}")
    return history


def _fit(plan: Plan, folder: RunFolder, extras: dict[str, Any], say: Say) -> tuple[list, bool]:
    """Returns the history, and whether this call added to it."""
    options, corpus = plan.options, plan.corpus
    strategy = devices.get_strategy(options.device, quiet=True)
    # Only now, for TensorFlow takes seconds to load, and a mistake should be answered at once.
    from transformer.model import Transformer
    from transformer.training.trainer import Trainer

    class TextTrainer(Trainer):
        def _take_folder(self) -> None:
            _install(plan, folder, say)

    with strategy.scope():
        shape = vars(defaults.architecture(options, len(corpus.tokenizer)))
        model = Transformer(**shape, dropout=options.dropout or 0.0, seed=options.seed)
    say(f"The model has {model.count_params():,} weights.")
    trainer = TextTrainer(
        model,
        options.optimizer,
        checkpoint_folder=folder,
        end_token=END,
        detokenize=corpus.tokenizer.decode,
        **extras,
        **{name: getattr(options, name) for name in TrainerOptions.declared()},
    )
    assert options.batch_tokens
    fixed = trainer._parts.placement.fixed
    # Held-out batches are all computed on one device, and at once.
    held_out = max(
        options.batch_tokens // (strategy.num_replicas_in_sync * options.micro_batches), 1
    )
    batches = {
        split: Batches(
            *sides, options.batch_tokens if split == "train" else held_out, options.seed, fixed
        )
        for split, sides in corpus.splits.items()
    }
    history = trainer.fit(batches["train"], batches["valid"], test_data=batches.get("test"))
    return history, trainer._session is not None


def _install(plan: Plan, folder: RunFolder, say: Say) -> None:
    """Write the plan into the folder. The configuration comes first, and marks the rest as ours."""
    if folder.read_config() != plan.found:
        raise InputError(f"Another training changed {folder} while this one prepared. Run again.")
    if not plan.resumed:
        folder.clear(say if plan.options.overwrite else console.silent)
    folder.write_config(plan.config)
    if not plan.resumed:
        files.write_bytes(folder.tokenizer, plan.corpus.tokenizer.model)
    if not plan.cached:
        with folder.caching(folder.data_cache(data_key(plan.config))) as draft:
            plan.corpus.save(draft)


def _convert(folder: RunFolder) -> None:
    """Leave a CTranslate2 copy of the best weights, so that translating starts at once."""
    stored = folder.read_model()
    if not stored.ctranslate2_copy().is_dir():
        try:
            with folder.caching(stored.ctranslate2_copy()) as draft:
                write_ctranslate2(stored, draft)
        except InputError as error:
            warnings.warn(f"{error} Translating works, but starts slowly.", stacklevel=3)


def _introduce(plan: Plan, say: Say) -> None:
    options, config = plan.options, plan.config
    source, target = plan.corpus.pairs("train", 1)[0]
    direction = f"{config['source_lang'] or 'source'} to {config['target_lang'] or 'target'}"
    say(f"Direction: {direction}. First pair: {source!r} -> {target!r}")
    say(
        f"Settings: size {options.size} ({options.num_layers}+{options.num_decoder_layers} layers, "
        f"width {options.d_model}, feed-forward {options.d_ff}, {options.num_heads} heads), "
        f"vocabulary {len(plan.corpus.tokenizer):,}, batches of {options.batch_tokens:,} tokens, "
        f"dropout {options.dropout:g}, {options.optimizer} at {options.learning_rate:g}."
    )
    if not (options.epochs or options.max_steps or options.max_minutes):
        say("No budget was given, so training goes on until validation stops improving.")


def _describe_in_full(plan: Plan, say: Say) -> None:
    for name, side in zip(("Source", "Target"), plan.corpus.splits["train"], strict=True):
        median, most, longest = np.percentile(side.lengths, [50, 95, 100])
        say(f"{name} tokens: median {median:.0f}, 95% within {most:.0f}, longest {longest:.0f}.")
    say(f"The first of {console.count(plan.config['data']['pairs'], 'training pair')}:")
    for source, target in plan.corpus.pairs("train", 5):
        say(f"  {source!r} -> {target!r}")
    settings = plan.options.with_role("identity", "budget").items()
    say("All settings: " + ", ".join(f"{k}={v}" for k, v in settings if v not in (None, ())))
    say("This was a dry run: nothing was trained or written.")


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
