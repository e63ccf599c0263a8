"""What `evaluate` found, in words and in a table. The terminal and the page both show these."""

from collections.abc import Iterator, Sequence
from typing import Any

from transformer.console import count, duration
from transformer.pipeline.evaluation.scores import Row
from transformer.text.metrics import Metric

SEEDS = (
    "Intervals and p-values cover the choice of test sentences, not of seeds: the same settings "
    "with another --seed can differ by as much. Train each with two or three seeds to be sure."
)


def in_words(report: Row, metrics: Sequence[Metric]) -> str:
    lines = []
    for metric in metrics:
        signature = report.get(f"{metric.name}_signature", "")
        score = _with_interval(report, metric, "95% interval ")
        lines.append(f"{_capital(metric.title)} {score}  {signature}".rstrip())
    speed = ", beam {beam}, {sentences_per_second:,.0f} sentences a second"
    speed = speed.format_map(report) if "beam" in report else ""
    lines += [f"Scored {count(report['sentences'], 'sentence')}{speed}", *notes(report, metrics)]
    if report["coded_lines"]:
        coded = count(report["coded_lines"], "line")
        lines.append(f"Placeholders intact in {report['placeholders']:.1%} of the {coded} with any")
    if report["last_resort"]:
        lines.append(
            f"Translated in pieces, as a last resort: {count(report['last_resort'], 'line')}"
        )
    for name, scores in report["baselines"].items():
        what = {"copy": "Copying the source", "memory": "The memory alone"}[name]
        is_beaten = report[metrics[0].name] > scores[metrics[0].name]
        verdict = "" if is_beaten else ". The model does not beat that."
        lines.append(f"{what} has {_listed(scores, metrics[:2])}{verdict}")
    for row in report["worst"]:
        lines.append(f"\nAmong the worst, at chrF {row['chrf']:.0f}:")
        for key in ("source", "translation", "reference") if row["source"] else list(row)[1:3]:
            lines.append(f"  {key:13}" + row[key][:500].replace("\n", "\n" + " " * 15))
    if len(report["systems"]) > 1:
        table = comparison_table(report, metrics)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["", *("   ".join(map(str.ljust, row, widths)).rstrip() for row in table), ""]
        lines += verdicts(report, metrics)
    return "\n".join(lines)


def notes(report: Row, metrics: Sequence[Metric]) -> Iterator[str]:
    """Yield what a reader must know beside the scores."""
    if any(metric.title == "symbol error rate" for metric in metrics):
        yield "The error rate counts symbols, and exact match counts whole words."
    if report["too_long"]:
        sources = count(report["too_long"], "source")
        yield f"Too long for the model, and so counted as wrong: {sources}. --truncate cuts them."
    if report["truncated"]:
        yield f"Cut to the model's length: {count(report['truncated'], 'source')}."
    for row in report["systems"]:
        if row["trained_on"]:
            yield f"{row['name']} was trained on {row['trained_on']:,} of these sources."
    if unseen := report.get("unseen"):
        yield (
            f"On the other {unseen['sentences']:,}, {report['systems'][0]['name']} has "
            f"{_listed(unseen, metrics)}. Only those are a fair test, so any comparison is on them."
        )
    elif report["overlap"]:
        yield "No other source is left, so the scores are too high."


def verdicts(report: Row, metrics: Sequence[Metric]) -> Iterator[str]:
    """Yield for each metric whether the first system really differs from each of the others."""
    first, *others = groups = report["groups" if "groups" in report else "systems"]
    for row in (group for group in groups if group.get("runs", 1) > 1):
        spreads = (
            f"{m.title} {m.shown(row[m.name])} ± {m.shown(row[f'{m.name}_deviation'])}"
            for m in metrics
        )
        yield f"{row['name']} differ only in their seed: {', '.join(spreads)}."
    for other in others:
        for metric in metrics:
            lower, higher = sorted([first, other], key=lambda row: row[metric.name])
            better = f"{(lower if metric.mode == 'min' else higher)['name']} is better"
            verdict = f"Yes, {better if metric.mode else higher['name'] + ' scores higher'}"
            verdict = verdict if other[f"{metric.name}_significant"] else "No, it may be chance"
            yield f"Is the difference in {metric.title} from {other['name']} real? {verdict}."
    if others:
        yield "These verdicts allow for the spread between seeds." if "groups" in report else SEEDS


def comparison_table(report: Row, metrics: Sequence[Metric]) -> list[list[str]]:
    """Return a column for each system, and a row for each differing setting and each figure."""
    rows = report["systems"]
    table = [["", *(row["name"] for row in rows)]]
    for name in rows[0]["settings"]:
        table.append([name, *(_shown(row["settings"][name]) for row in rows)])
    table.append(["weights", *(f"{row['weights']:,}" if row["weights"] else "-" for row in rows)])
    times = (row["training_seconds"] for row in rows)
    table.append(["training time", *(duration(seconds) if seconds else "-" for seconds in times)])
    if report["overlap"]:
        table.append(["test sources trained on", *(f"{row['trained_on']:,}" for row in rows)])
        table.append(["sentences compared", *[f"{report['compared_sentences']:,}"] * len(rows)])
    for metric in metrics:
        table.append([f"{metric.title} (95% interval)", *(_with_interval(r, metric) for r in rows)])
        if len(rows) > 1:
            p_values = (f"{row[f'{metric.name}_p_value']:.3f}" for row in rows[1:])
            table.append(["  p, against the first", "", *p_values])
    return table


def _with_interval(row: Row, metric: Metric, label: str = "") -> str:
    low, high = map(metric.shown, row[f"{metric.name}_interval"])
    return f"{metric.shown(row[metric.name])} ({label}{low} to {high})"


def _listed(scores: Row, metrics: Sequence[Metric]) -> str:
    return ", ".join(f"{metric.title} {metric.shown(scores[metric.name])}" for metric in metrics)


def _capital(title: str) -> str:
    return title.capitalize() if " " in title else title


def _shown(value: Any) -> str:
    if value is None or value == ():
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
