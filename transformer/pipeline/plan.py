"""What `train` is going to do: a new run or the folder's own, on which data, with what settings.

Making a plan checks everything and writes nothing.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

from transformer import devices
from transformer.config.declaring import flag
from transformer.config.options import DataOptions, TrainOptions
from transformer.console import Say
from transformer.data import overlap
from transformer.data.corpus import Corpus, Text
from transformer.data.sources import SPLIT_NAMES, Sources, file_options
from transformer.errors import InputError
from transformer.pipeline import defaults, settings, tokenizers
from transformer.pipeline.new_run import STARTER_NOTICE, Plan, plan_new_run
from transformer.pipeline.start import fingerprint, open_start
from transformer.storage.record import BareRecord, Record, Run
from transformer.storage.run_folder import RunFolder


def make_plan(given: Mapping[str, Any], folder: RunFolder, say: Say) -> Plan:
    given = {
        name: _listed(value) if name in settings.FILES else value for name, value in given.items()
    }
    options = TrainOptions.of(given)
    given = {name: getattr(options, name) for name, value in given.items() if value is not None}
    if options.task == "auto":  # which leaves the choice open, on a resume too
        given.pop("task", None)
    devices.check_device(options.device)
    folder.check_path(options.init_from)
    if not options.dry_run:
        folder.check_writable()
        if not devices.in_cluster():  # where the others would find the chief's own lock
            folder.check_free()
    found = _own_record(folder, options.overwrite)
    if found is None or found.run is None:
        return plan_new_run(given, found, say)
    if found.data.starter and settings.names_data(given):
        say(f"The starter run in {folder} gives way to your data.")
    elif folder.has_progress() and not options.overwrite:
        return _resumed(given, folder, found, found.run, say)
    elif not settings.names_data(given):
        # A new start on the run's own data. One that never saved also keeps what was asked of it.
        before = found.run.settings
        stored = TrainOptions.of(before).with_role("data") | {"init_from": None}
        if not options.overwrite:
            stored |= {name: before.get(name) for name in found.run.given}
        given = settings.combined(stored, given)
        _check_data_is_known(found, given)
    return plan_new_run(given, found, say)


def _own_record(folder: RunFolder, overwrite: bool) -> Record | None:
    """The folder's record, if it has one and `train` may go on with it or replace it."""
    found = folder.read_record()
    if isinstance(found, BareRecord) or (
        not found and (folder.has_progress() or folder.save_files())
    ):
        raise InputError(
            f"{folder} holds the saves of a bare Trainer or of another program, which train "
            "cannot take over. Choose another --checkpoint-folder."
        )
    if folder.is_converted():
        raise InputError(
            f"{folder} holds a CTranslate2 export. Choose another --checkpoint-folder."
        )
    if found and not found.run and not overwrite:
        raise InputError(
            f"{folder} holds an exported model. To train it further, give --init-from "
            f"{folder} and another --checkpoint-folder."
        )
    return found


def _resumed(given: dict[str, Any], folder: RunFolder, found: Record, run: Run, say: Say) -> Plan:
    if tokenizers.fingerprint(given.get("tokenizer")) == found.data.content.get("tokenizer", ""):
        given = {**given, "tokenizer": run.settings["tokenizer"]}  # the same file, wherever it is
    options = TrainOptions.of(settings.combined(run.settings, given))
    stored = settings.storable(options)
    record = dataclasses.replace(found, run=dataclasses.replace(run, settings=stored))
    content, sides = found.data.content, folder.read_tokenizers(found)
    differences = settings.conflicts(run.settings, given)
    # The run has long had its starting weights, so their folder may have changed or gone.
    if options.init_from and stored["init_from"] != run.settings["init_from"]:
        start = open_start(options.init_from, (found.source_lang, found.target_lang), say)
        differences += [] if fingerprint(start) == content.get("weights") else ["--init-from"]
    if found.data.starter:
        say(STARTER_NOTICE)

    splits = ["train", "valid", *(["test"] if "test" in content else [])]
    corpus = cached = Corpus.load(folder.data_cache(run), sides, splits)
    # With a cache, only the data that the user names is read, so held-out files may have moved.
    read = [split for split in SPLIT_NAMES if not cached or settings.names_data(given, split)]
    if "train" not in read and (read or given.keys() & DataOptions.declared()):
        read.insert(0, "train")  # it settles the direction, and the flags may change its pairs
    if read:
        _check_data_is_known(found, vars(options))
        unread = [name for split in {"valid", "test"} - {*read} for name in file_options(split)]
        sources = Sources(TrainOptions.of({**vars(options), **dict.fromkeys(unread)}))
        for split in read:
            if (sources.fingerprint(split) if split in sources else None) != content.get(split):
                differences.append(f"the {SPLIT_NAMES[split]}")
        if not cached and not differences:
            with contextlib.ExitStack() as stack:
                corpus = Text(sources, options, stack, run.held_out_by).tokenized(sides, say)
    if differences or corpus is None:
        raise InputError(
            f"{folder} holds a run that differs in {'; '.join(differences)}. Choose another "
            "--checkpoint-folder, or replace that run with --overwrite."
        )
    if given.keys() & settings.LIMITS:
        _explain_new_budget(options, found, run, corpus, say)
    trained_on = None if folder.trained_on.exists() else overlap.of_corpus(corpus)
    return Plan(options, corpus, record, found, trained_on, resumed=True, cached=cached is not None)


def _explain_new_budget(
    options: TrainOptions, found: Record, run: Run, corpus: Corpus, say: Say
) -> None:
    before = TrainOptions.of(run.settings)
    for name in ("stop_at", "patience"):
        if getattr(before, name) is not None and getattr(options, name) is None:
            say(f"The new budget replaces the old one, and so its {flag(name)}.")
    changed = any(getattr(before, name) != getattr(options, name) for name in settings.LIMITS)
    if changed and "dropout" not in run.given and not found.origin:
        tokens = corpus.epoch_tokens(options)
        epochs = defaults.expected_epochs(options, tokens, defaults.hardware(options))
        suited = defaults.dropouts(options, epochs, tokens)
        if sum(suited) > (before.dropout or 0) + (before.word_dropout or 0):
            say(
                f"This run keeps the dropout of {before.dropout:g} that suited its first "
                "budget. A new run would get more, and may end up better: to start one, choose "
                "another --checkpoint-folder."
            )


def _check_data_is_known(found: Record, options: Mapping[str, Any]) -> None:
    if not found.data.starter and not settings.names_data(options):
        raise InputError("This run's data was a Python list, which is not stored. Give it again.")


def _listed(value: Any) -> Any:
    """Pairs or paths as a list, for they are read more than once."""
    one = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    return value if one else list(value)
