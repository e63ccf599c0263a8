"""Scoring a model on pairs, with confidence intervals, and comparing two models."""

import itertools
import operator
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF
from sacrebleu.significance import PairedTest

from transformer.config.options import EvaluateOptions
from transformer.data.scored import Scored
from transformer.errors import require_private
from transformer.text import scoring
from transformer.text.codes import find_codes, intact
from transformer.text.normalizing import normalize
from transformer.translation.choosing import COPIED, LAST_RESORT
from transformer.translation.results import Result
from transformer.translation.translator import Translator

SIGNIFICANCE = 0.05
WORST = 3
MOST_UNITS = 2000  # that the bootstrap draws from


def evaluate(
    translators: Sequence[Translator],
    scored: Scored,
    seen: Sequence[bool],
    options: EvaluateOptions,
) -> tuple[dict[str, Any], list[str]]:
    """Score the hypotheses, or else the first translator, and compare with what follows, if any.

    `seen` says of each source whether a model was trained on it. Also returns the translations
    that were scored.
    """
    sources, references = scored.sources, scored.references
    # sacrebleu takes a list for each reference, with None where a sentence has fewer.
    streams = [list(stream) for stream in itertools.zip_longest(*references)]
    tokenize = options.tokenize or scoring.choose_tokenizer(scored.languages[1], streams[0])
    metrics = {"bleu": scoring.bleu_metric(tokenize), "chrf": CHRF()}
    timed = [_translate(translator, sources, options) for translator in translators]
    outputs = [[normalize(result.translation) for result in results] for results, _ in timed]
    report: dict[str, Any] = {"sentences": len(sources)}
    if scored.hypotheses is None:
        results = timed[0][0]
        report |= {"beam": options.beam, "sentences_per_second": len(sources) / timed[0][1]}
    else:
        outputs.insert(0, scored.hypotheses)
        pairs = zip(sources, scored.hypotheses, strict=True)
        results = [Result(source, text, None, None, "model", ()) for source, text in pairs]
    outputs += [scored.against] if scored.against else []

    against: dict[str, Any] = {}
    for name, metric in metrics.items():
        ours, *others = bootstrap(metric, outputs, streams)
        report |= {
            name: ours.score,
            f"{name}_interval": [
                max(ours.score - float(ours.ci), 0),
                min(ours.score + float(ours.ci), 100),
            ],
        }
        report[f"{name}_signature"] = str(metric.get_signature())
        for other in others:
            # sacrebleu finds p = 0.001 where there is no difference at all.
            p_value = 1.0 if other.score == ours.score else float(other.p_value)
            against |= {
                name: other.score,
                f"{name}_p_value": p_value,
                f"{name}_significant": p_value < SIGNIFICANCE,
            }
    report["exact_match"] = sum(map(operator.contains, references, outputs[0])) / len(sources)
    report |= scoring.error_rates(outputs[0], references)
    report["overlap"] = sum(seen)
    if any(seen):
        unseen = [i for i, is_seen in enumerate(seen) if not is_seen]
        report["unseen"] = _scores_on(unseen, outputs[0], references, metrics) if unseen else None
    report["worst"] = _worst(sources, outputs[0], references)
    is_text = scored.hypotheses is None and translators[0].task == "text"
    report |= _protection([] if is_text else [result for result in results if result.source])
    baselines = {"copy": sources} if any(sources) else {}
    if options.memory and scored.hypotheses is None:  # what it does not know stays untranslated
        known = [result.origin == "memory" for result in results]
        baselines["memory"] = [
            o if k else s for s, o, k in zip(sources, outputs[0], known, strict=True)
        ]
    report["baselines"] = {
        baseline: {name: m.corpus_score(texts, streams).score for name, m in metrics.items()}
        for baseline, texts in baselines.items()
    }
    return {**report, "against": against} if against else report, outputs[0]


def _scores_on(
    rows: list[int], outputs: list[str], references: list[list[str]], metrics: dict[str, Any]
) -> dict[str, float]:
    outputs, references = [outputs[i] for i in rows], [references[i] for i in rows]
    streams = [list(stream) for stream in itertools.zip_longest(*references)]
    return {
        "sentences": len(rows),
        **{name: metric.corpus_score(outputs, streams).score for name, metric in metrics.items()},
        "exact_match": sum(map(operator.contains, references, outputs)) / len(rows),
    }


def _protection(results: list[Result]) -> dict[str, Any]:
    """Of the lines that have codes on either side, the share in which these are the same."""
    coded = [r for r in results if find_codes(r.source) or find_codes(r.translation)]
    kept = sum(r.origin == "memory" or intact(r.source, r.translation) for r in coded)
    return {
        "coded_lines": len(coded),
        "placeholders": kept / len(coded) if coded else 1.0,
        "last_resort": sum(bool({LAST_RESORT, COPIED} & {*result.warnings}) for result in results),
    }


def bootstrap(metric: Any, outputs: Sequence[list[str]], references: list[list[Any]]) -> list[Any]:
    """sacrebleu's paired bootstrap: a result for each system, the first being the baseline.

    It holds all resamples at once, gigabytes for a large set. There we deal the sentences into
    groups and draw those, which leaves the score and its variance as they are.
    """
    per_sentence = require_private(metric, "_extract_corpus_statistics")

    def per_group(hypotheses: list[str], references: Any) -> list[list[int]]:
        counts = np.array(per_sentence(hypotheses, references))
        return [counts[i::MOST_UNITS].sum(0).tolist() for i in range(min(len(counts), MOST_UNITS))]

    metric._extract_corpus_statistics = per_group
    try:
        systems: list[Any] = [(str(i), texts) for i, texts in enumerate(outputs)]
        _, results = PairedTest(systems, {"metric": metric}, references, test_type="bs")()
    finally:
        del metric._extract_corpus_statistics
    return next(found for name, found in results.items() if name != "System")


def _translate(
    translator: Translator, sources: list[str], options: EvaluateOptions
) -> tuple[list[Result], float]:
    settings: dict[str, Any] = {
        "beam": options.beam,
        "length_penalty": options.length_penalty,
        "split": options.split,
    }
    translator.results(sources[0], **settings)  # it may trace a graph, which is not translating
    began = time.perf_counter()
    results = translator.results(sources, **settings)
    return results, time.perf_counter() - began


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
