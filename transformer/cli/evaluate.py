"""`transformer evaluate`."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

from transformer.cli.flags import parse, with_data
from transformer.config.options import DEFAULT_FOLDER
from transformer.config.translation_options import EvaluateOptions
from transformer.console import count, say
from transformer.errors import InputError
from transformer.pipeline.data import overlap
from transformer.pipeline.data.alignment import check_languages
from transformer.pipeline.data.corpus import JUDGED, Corpus
from transformer.pipeline.evaluation import scored
from transformer.pipeline.evaluation.report import (
    METRIC_NAMES,
    SEEDS,
    as_plain_text,
    comparison_table,
    page,
    sentences_as_tsv,
)
from transformer.pipeline.evaluation.scored import Scored
from transformer.pipeline.evaluation.scores import evaluate
from transformer.pipeline.evaluation.systems import System
from transformer.pipeline.translation import opening
from transformer.pipeline.translation.opening import model_of
from transformer.reading.tables.delimited import OneColumn
from transformer.storage.outputs import Output, check_outputs
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.languages import Languages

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
        raise InputError(f"{name} is a run, not data. Did you mean --checkpoint-folder {name}?")
    lists = options.data, options.source, options.target, options.reference
    files = [path for paths in lists for path in paths or []]
    output = Output("--output", options.output, options.overwrite)
    report_file = Output("--report", options.report, options.overwrite)
    translations = [*filter(None, [options.hypotheses]), *options.against_files]
    check_outputs(
        [output, report_file] if options.report else [output],
        [*files, *options.lookups, *translations],
    )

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
    seen = overlap.seen(models, data.sources, options.keep_overlap)
    if is_data_named and models:
        _check_languages(data, models[0])

    systems = _systems(models, data, options)
    if options.output:
        outputs = systems[0].outputs
        with output.open_text() as stream:
            stream.writelines("\n" if i is None else f"{outputs[i]}\n" for i in data.places)
    report = evaluate(systems, data, seen, options)
    print(json.dumps(report) if options.json else _in_words(report, options))
    if options.report:
        is_page = options.report.lower().endswith(".html")
        text = page(systems, data, report) if is_page else sentences_as_tsv(systems, data)
        report_file.write_bytes(text.encode())
    return 0


def _systems(models: list[StoredModel], data: Scored, options: EvaluateOptions) -> list[System]:
    """Return what is scored, and then what it is compared with, in the order of the flags."""
    remaining = iter(models)

    def system(file: str | None, translations: list[str] | None) -> System:
        if file and translations is not None:
            return System.of_file(file, data.sources, translations)
        return System.of_model(next(remaining), data.sources, options)

    first = system(options.hypotheses, data.hypotheses)
    return [first, *(system(name, data.against.get(name)) for name in options.against or [])]


def _check_languages(data: Scored, model: StoredModel) -> None:
    if model.record.task == "translation":
        pairs = [
            (s, references[0]) for s, references in zip(data.sources, data.references, strict=True)
        ]
        languages = model.record.source_lang, model.record.target_lang
        check_languages(pairs[:: len(pairs) // JUDGED + 1], languages, "data")


def _directed(model: StoredModel, data: Scored) -> StoredModel:
    """Return the model in the direction of the data's languages, if it has several directions."""
    if model.record.directions:
        model = model.toward(*data.languages)
        say(f"{model.folder} translates {model.record.source_lang} to {model.record.target_lang}.")
    return model


def _read(options: EvaluateOptions, models: list[StoredModel]) -> Scored:
    """Read the data in the first model's direction, unless flags or file names choose another."""
    by_names = models and models[0].record.directions and options.source
    if models and not (options.source_lang or options.target_lang or by_names):
        source, target = models[0].record.source_lang, models[0].record.target_lang
        options = dataclasses.replace(options, source_lang=source, target_lang=target)
    try:
        return scored.read(options)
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
    return scored.of_pairs(pairs, options, languages)


def _in_words(report: dict[str, Any], options: EvaluateOptions) -> str:
    lines = [
        "{} {:.2f} (95% interval {:.1f} to {:.1f})  {}".format(
            name, report[key], *report[f"{key}_interval"], report[f"{key}_signature"]
        )
        for key, name in METRIC_NAMES.items()
    ]
    speed = ", beam {beam}, {sentences_per_second:,.0f} sentences a second"
    lines += [
        f"Word error rate {report['wer']:.1%}, character error rate {report['cer']:.1%}",
        f"Exact match {report['exact_match']:.1%} of {count(report['sentences'], 'sentence')}"
        + ("" if options.hypotheses else speed.format_map(report)),
    ]
    if report["overlap"]:
        line = (
            f"Trained on: {report['overlap']:,} of these sources, so the scores above are too high."
        )
        if unseen := report["unseen"]:
            line += (
                f" On the other {unseen['sentences']:,}: BLEU {unseen['bleu']:.2f}, chrF "
                f"{unseen['chrf']:.2f}, exact match {unseen['exact_match']:.1%}"
            )
        lines.append(line)
    if report["coded_lines"] or report["last_resort"]:
        lines.append(
            f"Placeholders intact in {report['placeholders']:.1%} of the "
            f"{count(report['coded_lines'], 'line')} with any; the last resort was needed for "
            f"{count(report['last_resort'], 'line')}"
        )
    for name, scores in report["baselines"].items():
        what = {"copy": "Copying the source", "memory": "The memory alone"}[name]
        verdict = ". The model does not beat that." if report["chrf"] <= scores["chrf"] else ""
        lines.append(f"{what} has BLEU {scores['bleu']:.2f}, chrF {scores['chrf']:.2f}{verdict}")
    for row in report["worst"]:
        lines.append(f"\nAmong the worst, at chrF {row['chrf']:.0f}:")
        lines += [
            f"  {key:13}{row[key]}"
            for key in ("source", "translation", "reference")
            if row[key] or key != "source"
        ]
    if len(report["systems"]) > 1:
        lines += ["", as_plain_text(comparison_table(report["systems"])), ""]
        lines += [*_verdicts(report["systems"]), SEEDS]
    return "\n".join(lines)


def _verdicts(rows: list[dict[str, Any]]) -> Iterator[str]:
    first, *others = rows
    for other in others:
        for key, name in METRIC_NAMES.items():
            better = max(first, other, key=lambda row: row[key])["name"]
            is_real = other[f"{key}_significant"]
            verdict = f"Yes, {better} is better" if is_real else "No, it may be chance"
            yield f"Is the difference in {name} from {other['name']} real? {verdict}."
