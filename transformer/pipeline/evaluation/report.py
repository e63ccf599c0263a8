"""The comparison of several systems: as a table, as a page, and sentence by sentence."""

import base64
import csv
import html
import io
import itertools
import string
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF

from transformer.console import duration
from transformer.localisation.formats.catalogues.sheets import as_text
from transformer.pipeline.evaluation.scored import Scored
from transformer.pipeline.evaluation.scores import reference_streams
from transformer.pipeline.evaluation.systems import System

METRIC_NAMES = {"bleu": "BLEU", "chrf": "chrF"}
SEEDS = (
    "Intervals and p-values cover the choice of test sentences, not of seeds: the same settings "
    "with another --seed can differ by as much. Train each with two or three seeds to be sure."
)
MOST_SENTENCES = 20_000  # on a page, which a browser must be able to sort
LENGTH_GROUPS = 5


def comparison_table(rows: Sequence[dict[str, Any]]) -> list[list[str]]:
    """Return a column for each system, and a row for each differing setting and each figure."""
    table = [["", *(row["name"] for row in rows)]]
    for name in rows[0]["settings"]:
        table.append([name, *(_shown(row["settings"][name]) for row in rows)])
    table.append(["weights", *(f"{row['weights']:,}" if row["weights"] else "-" for row in rows)])
    times = (row["training_seconds"] for row in rows)
    table.append(["training time", *(duration(seconds) if seconds else "-" for seconds in times)])
    for key, name in METRIC_NAMES.items():
        scores = ("{:.2f} ({:.1f} to {:.1f})".format(r[key], *r[f"{key}_interval"]) for r in rows)
        table.append([f"{name} (95% interval)", *scores])
        if len(rows) > 1:
            p_values = (f"{row[f'{key}_p_value']:.3f}" for row in rows[1:])
            table.append(["  p, against the first", "", *p_values])
    return table


def as_plain_text(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def sentences_as_tsv(systems: Sequence[System], scored: Scored) -> str:
    header, *rows = _sentence_table(systems, scored)
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    for row in header, *rows:
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def page(systems: Sequence[System], scored: Scored, report: dict[str, Any]) -> str:
    """Return one HTML file that needs nothing else."""
    header, *rows = _sentence_table(systems, scored)
    if len(systems) > 1:
        rows.sort(key=lambda row: -row[-1])
    notes = [SEEDS]
    if report["overlap"]:
        notes.append(f"A model was trained on {report['overlap']:,} of these sources.")
    cut = ""
    if len(rows) > MOST_SENTENCES:
        cut = f" These are {MOST_SENTENCES:,} of {len(rows):,}; a .tsv report has all of them."
    template = string.Template(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.substitute(
        comparison=_html_table(comparison_table(report["systems"])),
        notes=html.escape(" ".join(notes)),
        curves=_curves(systems),
        lengths=_html_table(_by_length(systems, scored)),
        sentences=_html_table([header, *rows[:MOST_SENTENCES]], sortable=True),
        cut=cut,
    )


def _sentence_table(systems: Sequence[System], scored: Scored) -> list[list[Any]]:
    """Return a header, and a row for each sentence with each system's output and chrF."""
    metric = CHRF()
    header = ["number", "source", "reference"]
    for system in systems:
        header += [system.name, f"chrF of {system.name}"]
    table: list[list[Any]] = [[*header, "chrF gap"] if len(systems) > 1 else header]
    outputs = zip(*(system.outputs for system in systems), strict=True)
    for i, (references, texts) in enumerate(zip(scored.references, outputs, strict=True)):
        scores = [round(metric.sentence_score(text, references).score, 1) for text in texts]
        cells = itertools.chain(*zip(texts, scores, strict=True))
        row = [i + 1, scored.sources[i], " | ".join(references), *cells]
        table.append([*row, round(max(scores) - min(scores), 1)] if len(systems) > 1 else row)
    return table


def _by_length(systems: Sequence[System], scored: Scored) -> list[list[Any]]:
    """Return chrF for groups of about equal size. Characters measure any script."""
    texts = scored.sources if any(scored.sources) else [r[0] for r in scored.references]
    lengths, outputs = np.array(list(map(len, texts))), [system.outputs for system in systems]
    edges = np.unique(np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS))
    groups = np.searchsorted(edges, lengths)
    table: list[list[Any]] = [["characters", "sentences", *(system.name for system in systems)]]
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        streams = reference_streams([scored.references[i] for i in rows])
        scores = [CHRF().corpus_score([own[i] for i in rows], streams).score for own in outputs]
        span = f"{lengths[rows].min()} to {lengths[rows].max()}"
        table.append([span, len(rows), *(round(score, 1) for score in scores)])
    return table


def _curves(systems: Sequence[System]) -> str:
    from matplotlib.figure import Figure

    if not any(system.curve("valid_loss") for system in systems):
        return "<p>None of these has a record of its training.</p>"
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panels = {"valid_chrf": "validation chrF", "valid_loss": "validation loss"}
    for axes, (column, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        lines, names = [], []
        for number, system in enumerate(systems):
            if points := system.curve(column):
                lines += axes.plot(*zip(*points, strict=True), marker=".", color=f"C{number}")
                names.append(system.name)
        axes.set(title=title, xlabel="minutes of training")
        axes.grid(alpha=0.3)
        # Names are set afterwards, or a leading underscore or two dollar signs would be markup.
        for label, name in zip(
            axes.legend(lines, ["name"] * len(lines)).get_texts(), names, strict=False
        ):
            label.set(text=name, parse_math=False)
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    address = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return f'<img src="{address}" alt="Validation chrF and loss against minutes of training">'


def _html_table(table: Sequence[Sequence[Any]], sortable: bool = False) -> str:
    def cells(row: Iterable[Any]) -> str:
        return "".join(
            f'<td dir="auto">{html.escape(cell)}</td>'
            if isinstance(cell, str)
            else f'<td class="number">{cell}</td>'
            for cell in row
        )

    names = [html.escape(name) for name in table[0]]
    head = "".join(f"<th><button>{n}</button></th>" if sortable else f"<th>{n}</th>" for n in names)
    body = "\n".join(f"<tr>{cells(row)}</tr>" for row in table[1:])
    return f"<table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table>"


def _shown(value: Any) -> str:
    if value is None or value == ():
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
