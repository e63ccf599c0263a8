"""`--report`: the comparison as a page, or its sentences as a table."""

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

from transformer.console import count
from transformer.installing import require
from transformer.localisation.formats.catalogues.sheets import as_text
from transformer.pipeline.evaluation import wording
from transformer.pipeline.evaluation.scored import Scored
from transformer.pipeline.evaluation.scores import Row
from transformer.pipeline.evaluation.systems import System
from transformer.text.metrics import Metric

MOST_SENTENCES = 20_000  # on a page, which a browser must be able to sort
LENGTH_GROUPS = 5
GREY = "#808080"  # which can be read on a light page and on a dark one


def sentences_as_tsv(systems: Sequence[System], scored: Scored) -> str:
    header, *rows = _sentence_table(systems, scored)
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    for row in header, *rows:
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def page(
    systems: Sequence[System], scored: Scored, report: Row, metrics: Sequence[Metric], data: str
) -> str:
    """Return one HTML file that needs nothing else. `data` names what was scored."""
    header, *rows = _sentence_table(systems, scored)
    if len(systems) > 1:
        rows.sort(key=lambda row: -row[header.index("chrF gap")])
    cut = ""
    if len(rows) > MOST_SENTENCES:
        cut = f" These are {MOST_SENTENCES:,} of {len(rows):,}; a .tsv report has all of them."
    lead, (source, target) = metrics[0], scored.languages
    alone = f"{systems[0].name} has {lead.title} {lead.shown(report['systems'][0][lead.name])}."
    languages = f", {source or 'its source'} to {target}" if target else ""
    template = string.Template(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.substitute(
        verdicts=_paragraphs(list(wording.verdicts(report, metrics)) or [alone]),
        data=html.escape(f"Tested on {data}{languages}: {count(len(rows), 'sentence')}."),
        notes=_paragraphs(wording.notes(report, metrics)),
        comparison=_html_table(wording.comparison_table(report, metrics)),
        curves=_curves(systems, f"valid_{lead.name}", f"validation {lead.title}")
        + _curves(systems, "valid_loss", "validation loss")
        or "<p>None of these has a record of its training.</p>",
        lead=html.escape(lead.title),
        lengths=_html_table(_by_length(systems, scored, lead)),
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
    if any(system.seen.any() for system in systems):
        table[0].append("in the training data of")
        for i, row in enumerate(table[1:]):
            row.append(", ".join(system.name for system in systems if system.seen[i]))
    return table


def _by_length(systems: Sequence[System], scored: Scored, metric: Metric) -> list[list[Any]]:
    """Score the compared sentences in groups of about equal size. Characters measure any script."""
    texts = scored.sources if any(scored.sources) else [r[0] for r in scored.references]
    lengths, is_fair = np.array(list(map(len, texts))), ~np.any([s.seen for s in systems], 0)
    is_fair |= not is_fair.any()
    edges = np.unique(np.quantile(lengths[is_fair], np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS))
    groups = np.searchsorted(edges, lengths)
    scorers = [metric.measure(system.outputs, scored.references) for system in systems]
    table: list[list[Any]] = [["characters", "sentences", *(system.name for system in systems)]]
    for group in np.unique(groups[is_fair]):
        rows = np.flatnonzero(is_fair & (groups == group))
        span = f"{lengths[rows].min()} to {lengths[rows].max()}"
        table.append([span, len(rows), *(metric.shown(scorer(rows)) for scorer in scorers)])
    return table


def _curves(systems: Sequence[System], column: str, title: str) -> str:
    curves = {number: system.curve(column) for number, system in enumerate(systems)}
    if not (curves := {number: points for number, points in curves.items() if points}):
        return ""
    require("matplotlib", "A report with learning curves")
    import matplotlib.figure

    colours = "text.color axes.labelcolor axes.edgecolor xtick.color ytick.color"
    style: Any = {**dict.fromkeys(colours.split(), GREY), "text.parse_math": False}
    with matplotlib.rc_context(style):
        figure = matplotlib.figure.Figure(figsize=(5, 3.6), layout="constrained")
        axes = figure.subplots()
        for number, points in curves.items():
            axes.plot(*zip(*points, strict=True), marker=".", color=f"C{number}", label="name")
        axes.set(title=title, xlabel="minutes of training")
        axes.grid(alpha=0.3)
        # Names are set afterwards, or a leading underscore would hide one.
        for label, number in zip(axes.legend(frameon=False).get_texts(), curves, strict=True):
            label.set_text(systems[number].name[-40:])
        figure.savefig(png := io.BytesIO(), format="png", dpi=150, transparent=True)
    address = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return f'<img src="{address}" alt="{html.escape(title)} against minutes of training">'


def _paragraphs(sentences: Iterable[str]) -> str:
    return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)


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
