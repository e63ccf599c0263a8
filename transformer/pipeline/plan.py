"""What `train` is going to do: a new run or the folder's own, on which data, with what settings.

Making a plan checks everything and writes nothing.
"""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

from transformer import console, devices
from transformer.config.options import DataOptions, TrainOptions
from transformer.console import Say, flag, silent
from transformer.errors import InputError
from transformer.pipeline import recipes, remembering, tokenizers
from transformer.pipeline.corpora.sources import SPLIT_NAMES, Sources, file_options
from transformer.pipeline.data import monolingual, overlap
from transformer.pipeline.data.corpus import Corpus, Text
from transformer.pipeline.data.prepared import TextSetup
from transformer.pipeline.engines.custom import builder_for, needs_code
from transformer.pipeline.new_run import STARTER_NOTICE, Plan, plan_new_run
from transformer.pipeline.start import fingerprint, open_start
from transformer.storage.files import for_tensorflow
from transformer.storage.record import BareRecord, Record, Run
from transformer.storage.run_folder import RunFolder


def checked_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave, each checked and in its declared type."""
    given = {name: value for name, value in keywords.items() if value is not None}
    given |= {name: _listed(given[name]) for name in given.keys() & remembering.FILES}
    options = TrainOptions.of(given)
    if options.task == "auto":  # which leaves the choice open, on a resume too
        given.pop("task", None)
    return {name: getattr(options, name) for name in given}


def make_plan(keywords: Mapping[str, Any]) -> Plan:
    """Return the plan for `train`'s keywords: to go on with the folder's run, or to begin one."""
    given = checked_options(keywords)
    options = TrainOptions.of(given)
    folder, say = RunFolder(options.checkpoint_folder), silent if options.quiet else console.say
    devices.check_device(options.device)
    folder.check_path(options.init_from)
    if not options.dry_run:
        folder.check_writable()
        for_tensorflow(folder.path)  # refuses a path that Windows cannot give it
        if not devices.in_cluster():  # where the others would find the chief's own lock
            folder.check_free()
    found = _own_record(folder, options.overwrite)
    if found is None or found.run is None:
        return plan_new_run(given, found, say)
    if found.data.starter and remembering.names_data(given):
        say(f"The starter run in {folder} gives way to your data.")
        given = {**given, "overwrite": True}
    elif folder.has_progress() and not options.overwrite:
        return _resumed(given, folder, found, found.run, say)
    elif not remembering.names_data(given) or (folder.has_stages() and not options.overwrite):
        # A new start on the run's own data. One that never saved also keeps what was asked of it.
        before = found.run.settings
        stored = TrainOptions.of(before).with_role("data") | {"init_from": None}
        if not options.overwrite:
            stored |= {name: before.get(name) for name in found.run.given}
        given = remembering.combined(stored, given)
        _check_data_is_known(found, given)
        if folder.has_stages() and not options.overwrite:  # refuse what does not go on with them
            _resumed(given, folder, found, found.run, silent)
    return plan_new_run(given, found, say)


def _own_record(folder: RunFolder, overwrite: bool) -> Record | None:
    """Return the folder's record, if it has one and `train` may go on with it or replace it."""
    found = folder.read_record()
    if isinstance(found, BareRecord) or (
        not found and (folder.has_progress() or folder.checkpoint_files())
    ):
        raise InputError(
            f"{folder} holds the checkpoints of a bare Trainer or of another program, which train "
            "cannot take over. Choose another --checkpoint-folder."
        )
    if folder.is_converted():
        raise InputError(
            f"{folder} holds a CTranslate2 export. Choose another --checkpoint-folder."
        )
    if found and not found.run and not overwrite:
        raise InputError(
            f"{folder} holds an exported model, or a Trainer's. To train it further, give "
            f"--init-from {folder} and another --checkpoint-folder."
        )
    return found


def _resumed(given: dict[str, Any], folder: RunFolder, found: Record, run: Run, say: Say) -> Plan:
    differences, builder = [], builder_for(given)
    if tokenizers.is_file(given.get("tokenizer")) and "tokenizer" in found.data.content:
        # Like data, it is compared by content. One that is gone is not needed: the run has a copy.
        if tokenizers.fingerprint(given["tokenizer"]) not in (
            None,
            found.data.content["tokenizer"],
        ):
            differences.append("--tokenizer (another file's content)")
        given = {**given, "tokenizer": run.settings["tokenizer"]}
    options = TrainOptions.of(remembering.combined(run.settings, given))
    stored = remembering.storable(options)
    content, sides = found.data.content, folder.read_tokenizers(found)
    differences += remembering.conflicts(run.settings, given)
    # The run has long had its starting weights, so their folder may have changed or gone.
    if options.init_from and stored["init_from"] != run.settings["init_from"]:
        start = open_start(options.init_from, (found.source_lang, found.target_lang), say)
        differences += [] if fingerprint(start) == content.get("weights") else ["--init-from"]
    if "monolingual" in given and monolingual.fingerprint(options) != content.get("monolingual"):
        differences.append("the monolingual text")
    if options.rejected:
        say(
            "--rejected is written only when a run begins. Add --dry-run and --overwrite to get it."
        )
        options = dataclasses.replace(options, rejected=None)
    if found.data.starter:
        say(STARTER_NOTICE)

    splits = ["train", "valid", *(["test"] if "test" in content else [])]
    corpus = cached = Corpus.load(folder.data_cache(run), sides, splits)
    # With a cache, only the data that the user names is read, so held-out files may have moved.
    read = [split for split in SPLIT_NAMES if not cached or remembering.names_data(given, split)]
    if "train" not in read and (read or given.keys() & DataOptions.declared()):
        read.insert(0, "train")  # it settles the direction, and the flags may change its pairs
    if read:
        _check_data_is_known(found, vars(options))
        unread = [name for split in {"valid", "test"} - {*read} for name in file_options(split)]
        sources = Sources(
            TrainOptions.of({**vars(options), **dict.fromkeys(unread)}),
            found.verbatim,
            run.cleaning_edition,
        )
        if options.dataset and found.architecture:  # reading a dataset starts TensorFlow
            devices.strategy_for(options.device, found.architecture.weight_count)
        for split in read:
            if (sources.fingerprint(split) if split in sources else None) != content.get(split):
                differences.append(f"the {SPLIT_NAMES[split]}")
        if not cached and not differences:
            with contextlib.ExitStack() as stack:
                text = Text(sources, options, stack, run)
                text.leave_out_of_validation(overlap.listed(folder))
                corpus = text.tokenized(sides, say)
    if differences or corpus is None:
        raise InputError(
            f"{folder} holds a run that differs in {'; '.join(differences)}. Choose another "
            "--checkpoint-folder, or replace that run with --overwrite."
        )
    if found.custom and not builder:
        raise needs_code(folder, found.custom.name)
    if builder and not found.custom:
        raise InputError(
            f"{folder} holds a run of the stock model. For --architecture, choose another "
            "--checkpoint-folder, or replace that run with --overwrite."
        )
    if given.keys() & remembering.LIMITS:
        _explain_new_budget(options, found, run, corpus, say)
    trained_on = None if folder.trained_on.exists() else overlap.of_corpus(corpus)
    run = dataclasses.replace(
        run, settings=stored, is_finished=run.is_finished and stored == run.settings
    )
    record = dataclasses.replace(found, run=run)
    setup = TextSetup(record, corpus, trained_on, found, is_cached=cached is not None)
    return Plan(options, setup, run, builder, is_resumed=True)


def _explain_new_budget(
    options: TrainOptions, found: Record, run: Run, corpus: Corpus, say: Say
) -> None:
    before = TrainOptions.of(run.settings)
    for name in ("stop_at", "patience"):
        if getattr(before, name) is not None and getattr(options, name) is None:
            say(f"The new budget replaces the old one, and so its {flag(name)}.")
    changed = any(getattr(before, name) != getattr(options, name) for name in remembering.LIMITS)
    is_chosen = "dropout" not in run.given and not found.origin and options.recipe == "auto"
    if changed and is_chosen:
        work = recipes.Workload.of(corpus, options, found)
        work = dataclasses.replace(work, speed=run.tokens_per_second)
        epochs = recipes.expected_epochs(options, work)
        suited = recipes.dropouts(epochs, work.tokens, is_new=not options.init_from)
        if sum(suited) > (options.dropout or 0) + (options.word_dropout or 0):
            say(
                f"This run keeps the dropout of {before.dropout:g} that suited its first "
                "budget. A new run would get more, and may end up better: to start one, choose "
                "another --checkpoint-folder."
            )


def _check_data_is_known(found: Record, options: Mapping[str, Any]) -> None:
    if not found.data.starter and not remembering.names_data(options):
        raise InputError("This run's data was a Python list, which is not stored. Give it again.")


def _listed(value: Any) -> Any:
    """Return pairs or paths as a list, because they are read more than once."""
    one = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    return value if one else list(value)
