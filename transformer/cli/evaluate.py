"""`transformer evaluate`."""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from transformer.cli.flags import parse, with_data
from transformer.config.options import DEFAULT_FOLDER
from transformer.config.translation_options import EvaluateOptions
from transformer.console import command, say
from transformer.errors import InputError
from transformer.pipeline.corpora.records import is_json_lines
from transformer.pipeline.data import overlap
from transformer.pipeline.data.alignment import check_languages
from transformer.pipeline.data.corpus import JUDGED, Corpus
from transformer.pipeline.evaluation.report import page, sentences_as_tsv
from transformer.pipeline.evaluation.scored import Reading, Scored
from transformer.pipeline.evaluation.scores import evaluate
from transformer.pipeline.evaluation.systems import System
from transformer.pipeline.evaluation.wording import in_words
from transformer.pipeline.translation import opening
from transformer.pipeline.translation.opening import model_of
from transformer.reading.tables.columns import NoSuchColumn
from transformer.reading.tables.delimited import OneColumn
from transformer.storage.outputs import Output, check_outputs
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text import metrics
from transformer.text.languages import Languages
from transformer.text.letters import kind_of
from transformer.text.results import as_json

ABOUT = """Score a model on pairs; with no data named, on its run's validation data.

examples:
  transformer evaluate --source test.en --target test.de
  transformer evaluate test.tsv --model runs/idea --against runs/base --report report.html
  transformer evaluate --hypotheses theirs.de --reference first.de --reference second.de"""


def run(arguments: Sequence[str]) -> int:
    options = EvaluateOptions.of(
        with_data(*parse(EvaluateOptions, arguments, "[FILE] [flags]", ABOUT))
    )
    if options.data and RunFolder(name := options.data[0]).weights.exists():
        raise InputError(f"{name} is a run, not data. Did you mean {command('--model', name)}?")
    lists = options.data, options.source, options.target, options.reference
    files = [path for paths in lists for path in paths or []]
    output = Output("--output", options.output, options.overwrite)
    report_file = Output("--report", options.report, options.overwrite)
    translations = [*filter(None, [options.hypotheses]), *options.against_files]
    check_outputs(
        [output, report_file] if options.report else [output],
        [*files, *options.lookups, *translations],
    )
    asked = metrics.with_asked([], options.text_metrics)

    is_data_named = bool(files or options.dataset)
    is_model_named = options.model or options.checkpoint_folder != DEFAULT_FOLDER
    needs_model = is_model_named or not (options.hypotheses and is_data_named)

    def declared() -> Languages:
        return _read(options, []).languages if is_data_named else (None, None)

    own = [model_of(options, declared)] if needs_model else []
    record = own[0].record if own else None
    languages = (
        options.source_lang or (record.source_lang if record else None),
        options.target_lang or (record.target_lang if record else None),
    )
    rivals = [opening.open_model(name, languages) for name in options.against_models]
    data = _read(options, [*own, *rivals]) if is_data_named else _validation_data(options, own[0])
    models = [_directed(model, data) for model in (rivals if options.hypotheses else own + rivals)]
    if is_data_named and models:
        _check_languages(data, models[0])

    systems = _systems(models, data, options)
    shown = _metrics(models, data, asked, options)
    bleu = metrics.bleu(options.tokenize, data.languages[1])
    measured = [bleu if one.name == "bleu" else one for one in metrics.with_recorded(shown)]
    report = evaluate(systems, data, measured, options) | {"metrics": [one.name for one in shown]}
    print(json.dumps(report) if options.json else in_words(report, shown))
    if options.report and options.report.lower().endswith(".html"):
        name = ", ".join(Path(file).name for file in files) or options.dataset
        text = page(systems, data, report, shown, name or "the run's validation data")
        report_file.write_bytes(text.encode())
    elif options.report:
        report_file.write_bytes(sentences_as_tsv(systems, data).encode())
    if options.output:
        _write_outputs(systems[0], data, output, is_json_lines(options.output))
    return 0


def _systems(models: list[StoredModel], data: Scored, options: EvaluateOptions) -> list[System]:
    """Return what is scored, and then what it is compared with, in the order of the flags."""
    seen = [overlap.seen(model, data.sources, options.keep_overlap) for model in models]
    remaining = zip(models, seen, strict=True)

    def system(file: str | None, translations: list[str] | None) -> System:
        if file and translations is not None:
            return System.of_file(file, data.sources, translations)
        model, its_seen = next(remaining)
        return System.of_model(model, data.sources, its_seen, options)

    first = system(options.hypotheses, data.hypotheses)
    return [first, *(system(name, data.against.get(name)) for name in options.against or [])]


def _metrics(
    models: list[StoredModel], data: Scored, asked: list[metrics.Metric], options: EvaluateOptions
) -> list[metrics.Metric]:
    """Return the task's metrics, by the model or else by the references, and those asked for."""
    task = models[0].record.task if models else "translation"
    targets = models[0].record.targets if models else None
    if not targets and not (task == "translation" and (models or any(data.languages))):
        targets = kind_of([own[0] for own in data.references[:JUDGED]])
    usual = metrics.usual_metrics(task, targets or "sentences")
    usual += [metrics.exact_match(options.n_best)] if options.n_best > 1 else []
    return usual + [one for one in asked if one.name not in {other.name for other in usual}]


def _write_outputs(system: System, data: Scored, output: Output, in_json: bool) -> None:
    """Write a line for each that was read."""
    if not in_json and any("\n" in text or "\r" in text for text in system.outputs):
        raise InputError(
            "An output holds a line break, so lines would not match the data. Give --output a "
            "name that ends in .jsonl."
        )
    lines = list(map(as_json, system.results)) if in_json else system.outputs
    blank = '""' if in_json else ""
    with output.open_text() as stream:
        stream.writelines(f"{blank if i is None else lines[i]}\n" for i in data.places)


def _check_languages(data: Scored, model: StoredModel) -> None:
    if model.record.task == "translation":
        pairs = [
            (s, references[0]) for s, references in zip(data.sources, data.references, strict=True)
        ]
        languages = model.record.source_lang, model.record.target_lang
        check_languages(pairs[:: len(pairs) // JUDGED + 1], languages, "data")


def _directed(model: StoredModel, data: Scored) -> StoredModel:
    """Return the model in the direction of the data's languages, if it has several directions."""
    if model.record.directions and (model.record.task == "translation" or any(data.languages)):
        model = model.toward(*data.languages)
        say(f"{model.folder} translates {model.record.source_lang} to {model.record.target_lang}.")
    return model


def _read(options: EvaluateOptions, models: list[StoredModel]) -> Scored:
    """Read the data in the first model's direction, unless flags or file names choose another."""
    by_names = models and models[0].record.directions and options.source
    if models and not (options.source_lang or options.target_lang or by_names):
        source, target = models[0].record.source_lang, models[0].record.target_lang
        options = dataclasses.replace(options, source_lang=source, target_lang=target)
    verbatim = any(model.record.verbatim for model in models)
    try:
        if models and options.data and not options.columns and (own := models[0].record.columns):
            with contextlib.suppress(NoSuchColumn):  # this file has another layout
                return Reading(dataclasses.replace(options, columns=own), verbatim).read()
        return Reading(options, verbatim).read()
    except OneColumn as error:
        more = " Each further reference needs its own --reference." if options.reference else ""
        raise InputError(f"{error}{more}") from None


def _validation_data(options: EvaluateOptions, model: StoredModel) -> Scored:
    record = model.record
    cache = record.run and model.folder.data_cache(record.run)
    if not cache or not (corpus := Corpus.load(cache, model.tokenizers, ["valid"])):
        raise InputError("Name the pairs to score: --data, --source and --target, or --dataset.")
    say("No data was named, so this is the run's own validation data.")
    pairs, languages = corpus.pairs("valid"), (record.source_lang, record.target_lang)
    if record.run and record.run.settings["both_directions"]:
        asked = model.toward(options.source_lang, options.target_lang).record
        if asked.tags != record.tags:
            pairs, languages = [(b, a) for a, b in pairs], languages[::-1]
    sources, targets = [source for source, _ in pairs], [[target] for _, target in pairs]
    return Reading(options, record.verbatim).joined(sources, targets, languages)
