"""Scoring a model on pairs, with confidence intervals, and comparing it with others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from transformer.config.translation_options import EvaluateOptions
from transformer.localisation.protection.codes import find_codes, intact
from transformer.pipeline.evaluation.scored import Scored
from transformer.pipeline.evaluation.systems import System, differing_settings
from transformer.text.metrics import SEED, Metric, resampled
from transformer.text.results import Origin, Problem, Result

SIGNIFICANCE = 0.05
WORST = 3
_LAST_RESORT = {Problem.IN_PIECES, Problem.UNTRANSLATED}
Row = dict[str, Any]


def evaluate(
    systems: Sequence[System], scored: Scored, metrics: Sequence[Metric], options: EvaluateOptions
) -> Row:
    """Score the first system on all pairs, and compare all on those that none was trained on."""
    sources, references, first = scored.sources, scored.references, systems[0]
    every = np.arange(len(sources))
    unseen = np.flatnonzero(~np.any([system.seen for system in systems], 0))
    judged = unseen if len(unseen) else every
    report: Row = {"sentences": len(sources), "compared_sentences": len(judged)}
    if first.stored:
        report |= {"beam": options.beam, "sentences_per_second": len(sources) / first.seconds}
    rows = list(map(_facts, systems, differing_settings(systems)))
    groups = _by_seed(systems)
    group_rows = [{"name": " + ".join(rows[i]["name"] for i in g), "runs": len(g)} for g in groups]
    for metric in metrics:
        scorers = [metric.measure(system.outputs, references) for system in systems]
        scores, draws = np.array([one(judged) for one in scorers]), resampled(scorers, judged)
        _compare(rows, [[i] for i in range(len(rows))], metric, scores, draws, len(judged))
        _compare(group_rows, groups, metric, scores, draws, len(judged))
        own_draws = draws[:, 0] if len(judged) == len(every) else resampled(scorers[:1], every)
        report[metric.name] = score = scorers[0](every)
        report[f"{metric.name}_interval"] = metric.interval(score, own_draws, len(every))
        if metric.signature:
            report[f"{metric.name}_signature"] = str(metric.signature())

    report["overlap"] = len(every) - len(unseen)
    if report["overlap"]:
        on_unseen = {"sentences": len(unseen), **{one.name: rows[0][one.name] for one in metrics}}
        report["unseen"] = on_unseen if len(unseen) else None
    for key, problem in ("too_long", Problem.TOO_LONG), ("truncated", Problem.TRUNCATED):
        report[key] = sum(problem in result.problems for result in first.results)
    report["worst"] = _worst(sources, first.outputs, references)
    is_text = first.stored and first.stored.record.task == "text"
    report |= _protection([] if is_text else [result for result in first.results if result.source])

    baselines = {"copy": sources} if any(sources) else {}
    if options.memory and first.stored:  # what the memory does not know stays untranslated
        baselines["memory"] = [
            output if result.origin is Origin.MEMORY else result.source
            for output, result in zip(first.outputs, first.results, strict=True)
        ]
    report["baselines"] = {
        baseline: {metric.name: metric(texts, references) for metric in metrics}
        for baseline, texts in baselines.items()
    }
    report["systems"] = rows
    if len(groups) < len(systems):
        report["groups"] = group_rows
    return {**report, "against": rows[1]} if len(rows) > 1 else report


def _facts(system: System, settings: Row) -> Row:
    return {
        "name": system.name,
        "settings": settings,
        "weights": system.weights,
        "training_seconds": system.training_seconds,
        "trained_on": int(system.seen.sum()),
    }


def _by_seed(systems: Sequence[System]) -> list[list[int]]:
    """Return the systems' places, with those together that differ only in their seed."""
    groups: list[list[int]] = []
    for place, system in enumerate(systems):
        for group in groups:
            if all(system.differs_only_in_seed(systems[other]) for other in group):
                group.append(place)
                break
        else:
            groups.append([place])
    return groups


def _compare(
    rows: list[Row],
    groups: list[list[int]],
    metric: Metric,
    scores: np.ndarray,
    draws: np.ndarray,
    sentences: int,
) -> None:
    """Give each group's row its mean score, its interval, and its p-value against the first.

    `draws [resamples, systems]` show the chance in the choice of sentences, as in sacrebleu's
    paired bootstrap. Several seeds add the chance in their mean, by Student's t distribution.
    """
    freedom = sum(len(group) - 1 for group in groups)
    squares = sum(scores[group].var() * len(group) for group in groups)
    pooled_deviation = np.sqrt(squares / max(freedom, 1))
    by_seed = np.random.default_rng(SEED).standard_t(max(freedom, 1), len(draws)) * pooled_deviation
    first, name = groups[0], metric.name
    for row, group in zip(rows, groups, strict=True):
        row[name] = score = float(scores[group].mean())
        own = draws[:, group].mean(1)
        row[f"{name}_interval"] = metric.interval(
            score, own + by_seed / np.sqrt(len(group)), sentences
        )
        if len(group) > 1:
            row[f"{name}_deviation"] = float(scores[group].std(ddof=1))
        if group is not first:
            gap, gaps = score - scores[first].mean(), own - draws[:, first].mean(1)
            if freedom:
                seeds = by_seed * np.sqrt(1 / len(group) + 1 / len(first))
                by_chance = abs(gaps - gaps.mean() + seeds)
            else:  # exactly sacrebleu's test, so that the figure compares with those of papers
                by_chance = abs(gaps) - abs(gaps).mean()
            p_value = (int((by_chance >= abs(gap)).sum()) + 1) / (len(draws) + 1)
            row |= {f"{name}_p_value": p_value, f"{name}_significant": p_value < SIGNIFICANCE}


def _protection(results: list[Result]) -> Row:
    """Measure how many lines with placeholders or tags have kept them."""
    coded = [r for r in results if find_codes(r.source) or find_codes(r.translation)]
    kept = sum(r.origin is Origin.MEMORY or intact(r.source, r.translation) for r in coded)
    return {
        "coded_lines": len(coded),
        "placeholders": kept / len(coded) if coded else 1.0,
        "last_resort": sum(not _LAST_RESORT.isdisjoint(result.problems) for result in results),
    }


def _worst(sources: list[str], outputs: Sequence[str], references: list[list[str]]) -> list[Row]:
    metric = CHRF()
    rows: list[Row] = [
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
