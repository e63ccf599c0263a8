"""Scoring a model on pairs, with confidence intervals, and comparing it with others."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from transformer.config.translation_options import EvaluateOptions
from transformer.errors import require_private
from transformer.localisation.protection.codes import find_codes, intact
from transformer.pipeline.evaluation.scored import Scored
from transformer.pipeline.evaluation.systems import System, differing_settings
from transformer.text import scoring
from transformer.text.results import Origin, Problem, Result

SIGNIFICANCE = 0.05
WORST = 3
_LAST_RESORT = {Problem.IN_PIECES, Problem.UNTRANSLATED}
RESAMPLES, SEED = 1000, 12345  # as in sacrebleu


def evaluate(
    systems: Sequence[System], scored: Scored, seen: Sequence[bool], options: EvaluateOptions
) -> dict[str, Any]:
    """Score the first system in full, and compare it with each of the others.

    `seen` says of each source whether a model was trained on it.
    """
    sources, references, first = scored.sources, scored.references, systems[0]
    outputs, streams = first.outputs, reference_streams(references)
    tokenize = options.tokenize or scoring.choose_tokenizer(scored.languages[1], streams[0])
    metrics = {"bleu": scoring.bleu_metric(tokenize), "chrf": CHRF()}
    rows = _compared(systems, metrics, streams)

    report: dict[str, Any] = {"sentences": len(sources)}
    if first.stored:
        report |= {"beam": options.beam, "sentences_per_second": len(sources) / first.seconds}
    for name, metric in metrics.items():
        report |= {key: rows[0][key] for key in (name, f"{name}_interval")}
        report[f"{name}_signature"] = str(metric.get_signature())
    report["exact_match"] = sum(map(operator.contains, references, outputs)) / len(sources)
    report |= scoring.error_rates(outputs, references)
    report["overlap"] = sum(seen)
    if any(seen):
        unseen = [i for i, is_seen in enumerate(seen) if not is_seen]
        report["unseen"] = _scores_on(unseen, outputs, references, metrics) if unseen else None
    report["worst"] = _worst(sources, outputs, references)
    is_text = first.stored and first.stored.record.task == "text"
    report |= _protection([] if is_text else [result for result in first.results if result.source])

    baselines = {"copy": sources} if any(sources) else {}
    if options.memory and first.stored:  # what the memory does not know stays untranslated
        baselines["memory"] = [
            output if result.origin is Origin.MEMORY else result.source
            for output, result in zip(outputs, first.results, strict=True)
        ]
    report["baselines"] = {
        baseline: {name: m.corpus_score(texts, streams).score for name, m in metrics.items()}
        for baseline, texts in baselines.items()
    }
    report["systems"] = rows
    return {**report, "against": rows[1]} if len(rows) > 1 else report


def reference_streams(references: Sequence[Sequence[str]]) -> list[list[Any]]:
    """Return a list for each reference, with None where a sentence has fewer, for sacrebleu."""
    return [list(stream) for stream in itertools.zip_longest(*references)]


def _compared(
    systems: Sequence[System], metrics: dict[str, Any], streams: list[list[Any]]
) -> list[dict[str, Any]]:
    """Return each system's facts and scores, and whether it really differs from the first."""
    rows: list[dict[str, Any]] = [
        {
            "name": system.name,
            "settings": settings,
            "weights": system.weights,
            "training_seconds": system.training_seconds,
        }
        for system, settings in zip(systems, differing_settings(systems), strict=True)
    ]
    for name, metric in metrics.items():
        outputs = [system.outputs for system in systems]
        for row, (score, margin, p_value) in zip(
            rows, bootstrap(metric, outputs, streams), strict=True
        ):
            row[name] = score
            row[f"{name}_interval"] = [max(score - margin, 0), min(score + margin, 100)]
            if row is not rows[0]:
                row |= {f"{name}_p_value": p_value, f"{name}_significant": p_value < SIGNIFICANCE}
    return rows


def _scores_on(
    rows: list[int], outputs: list[str], references: list[list[str]], metrics: dict[str, Any]
) -> dict[str, float]:
    outputs, references = [outputs[i] for i in rows], [references[i] for i in rows]
    streams = reference_streams(references)
    return {
        "sentences": len(rows),
        **{name: metric.corpus_score(outputs, streams).score for name, metric in metrics.items()},
        "exact_match": sum(map(operator.contains, references, outputs)) / len(rows),
    }


def _protection(results: list[Result]) -> dict[str, Any]:
    """Measure how many lines with placeholders or tags have kept them."""
    coded = [r for r in results if find_codes(r.source) or find_codes(r.translation)]
    kept = sum(r.origin is Origin.MEMORY or intact(r.source, r.translation) for r in coded)
    return {
        "coded_lines": len(coded),
        "placeholders": kept / len(coded) if coded else 1.0,
        "last_resort": sum(not _LAST_RESORT.isdisjoint(result.problems) for result in results),
    }


def bootstrap(
    metric: Any, outputs: Sequence[list[str]], references: list[list[Any]]
) -> list[tuple[float, float, float]]:
    """Return each system's score, half its 95% interval, and its p-value against the first.

    This is the paired bootstrap with sacrebleu's draws. Its own holds all resamples at once, which
    takes gigabytes for a large set.
    """
    statistics_of = require_private(metric, "_extract_corpus_statistics")
    score_of = require_private(metric, "_compute_score_from_stats")
    statistics = [np.array(statistics_of(texts, references), float) for texts in outputs]
    scores = np.array([score_of(one.sum(0)).score for one in statistics])
    random, sentences = np.random.default_rng(SEED), len(outputs[0])
    resampled = np.zeros((RESAMPLES, len(outputs)))
    for row in resampled:
        times_drawn = np.bincount(random.choice(sentences, sentences), minlength=sentences)
        row[:] = [score_of(times_drawn @ one).score for one in statistics]
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    gaps = np.abs(resampled - resampled[:, :1])
    by_chance = (gaps - gaps.mean(0) >= np.abs(scores - scores[0])).sum(0)
    p_values = np.where(scores == scores[0], 1.0, (by_chance + 1) / (RESAMPLES + 1))
    return list(zip(scores.tolist(), ((high - low) / 2).tolist(), p_values.tolist(), strict=True))


def _worst(
    sources: list[str], outputs: list[str], references: list[list[str]]
) -> list[dict[str, Any]]:
    metric = CHRF()
    rows = [
        {
            "source": s,
            "translation": o,
            "reference": r[0],
            "chrf": metric.sentence_score(o, r).score,
        }
        for s, o, r in zip(sources, outputs, references, strict=True)
        if o not in r
    ]
    return sorted(rows, key=lambda row: row["chrf"])[:WORST]
