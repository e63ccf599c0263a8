"""Metrics of text. Validation, `evaluate`, the comparison and the model card all use these."""

import functools
import itertools
import re
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU, CHRF

from transformer.config.code import NamedFunction
from transformer.console import command
from transformer.errors import InputError, require_private
from transformer.text.languages import Language

Outputs = Sequence[str]
References = Sequence[Sequence[str]]  # one or more for each output
Scorer = Callable[[np.ndarray], float]  # the score of the outputs in these places, which may repeat
RESAMPLES, SEED = 1000, 12345  # as in sacrebleu

_HAN = re.compile("[\u3400-\u9fff]")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Hangul
_BY_CHARACTER = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af]")
_WORD = regex.compile(
    rf"(?V1){_HAN.pattern}|(?={_BY_CHARACTER.pattern})(?=\p{{L}})\X"
    rf"|[[\p{{L}}\p{{M}}\p{{N}}]--{_HAN.pattern}--{_BY_CHARACTER.pattern}]+"
)
_SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？])")


@dataclass(frozen=True)
class Metric:
    """`measure` does the slow work once, so that any resample of the outputs is scored quickly."""

    name: str  # its key in history.csv and in JSON
    title: str
    mode: str | None  # whether it is best at its "min" or its "max"; unknown for a user's
    measure: Callable[[Outputs, References], Scorer]
    layout: str = "{:.4g}"
    top: float = np.inf
    signature: Callable[[], object] | None = None  # sacrebleu's, once it has measured

    def __call__(self, outputs: Outputs, references: References) -> float:
        return self.measure(outputs, references)(np.arange(len(outputs)))

    def shown(self, value: float) -> str:
        return self.layout.format(value)

    def interval(self, score: float, resampled: np.ndarray, outputs: int) -> list[float]:
        """Return the 95% interval around a score, from its values on resamples."""
        margin = float(np.ptp(np.quantile(resampled, [0.025, 0.975]))) / 2
        if self.top == 1 and score in (0, 1):  # every resample of such a share is alike
            margin = 1 - 0.025 ** (1 / outputs)  # Clopper and Pearson's
        return [max(score - margin, 0 if self.mode else -np.inf), min(score + margin, self.top)]


def resampled(scorers: Sequence[Scorer], places: np.ndarray, times: int = RESAMPLES) -> np.ndarray:
    """Return a paired bootstrap's `[times, scorers]` scores: a row for each draw of places."""
    random = np.random.default_rng(SEED)
    draws = (random.choice(places, len(places)) for _ in range(times))
    return np.array([[scorer(draw) for scorer in scorers] for draw in draws])


def _from_sums(statistics: Iterable[Any], score: Callable[[np.ndarray], float]) -> Scorer:
    """Return the scorer of a metric that needs only the sums of each output's `statistics`."""
    table = np.array(list(statistics), float)
    return lambda places: float(score(np.bincount(places, minlength=len(table)) @ table))


def _ratio(sums: np.ndarray) -> float:
    return sums[0] / max(sums[1], 1)


def choose_tokenizer(language: str | None, references: Sequence[str]) -> str:
    """Return sacrebleu's tokenizer for a target. Spaces mark no words in some scripts."""
    text = "".join(references[:1000])
    language = Language(language or "").base
    if language in ("ja", "ko") or len(_BY_CHARACTER.findall(text)) > len(text) / 5:
        return "char"  # sacrebleu's own for Japanese and Korean need extras
    return "zh" if language == "zh" or len(_HAN.findall(text)) > len(text) / 4 else "13a"


def _of_sacrebleu(name: str, title: str, make: Callable[[References], Any]) -> Metric:
    """Its own bootstrap holds all resamples at once, so we take each sentence's statistics."""
    latest: list[Any] = []

    def measure(outputs: Outputs, references: References) -> Scorer:
        latest[:] = [metric := make(references)]
        streams = [list(stream) for stream in itertools.zip_longest(*references)]
        statistics = require_private(metric, "_extract_corpus_statistics")(outputs, streams)
        score_of = require_private(metric, "_compute_score_from_stats")
        return _from_sums(statistics, lambda sums: score_of(sums).score)

    return Metric(name, title, "max", measure, "{:.2f}", 100, lambda: latest[0].get_signature())


def bleu(tokenize: str | None = None, language: str | None = None) -> Metric:
    def make(references: References) -> BLEU:
        name = tokenize or choose_tokenizer(language, [own[0] for own in references])
        try:
            return BLEU(tokenize=name, force=True)
        except RuntimeError:
            extra = command("pip", "install", f"sacrebleu[{name[:2]}]")
            raise InputError(f"--tokenize {name} needs `{extra}`; char needs nothing.") from None

    return _of_sacrebleu("bleu", "BLEU", make)


def _error_rate(name: str, title: str, units: Callable[[str], Sequence[str]]) -> Metric:
    def measure(outputs: Outputs, references: References) -> Scorer:
        nearest = (
            min(
                (Levenshtein.distance(units(output), right), len(right))
                for right in map(units, own)
            )
            for output, own in zip(outputs, references, strict=True)
        )
        return _from_sums(nearest, _ratio)

    return Metric(name, title, "min", measure, "{:.1%}")


def exact_match(among: int = 1) -> Metric:
    """Return the share of right outputs, or of those with a right one `among` their best texts."""

    def measure(outputs: Outputs, references: References) -> Scorer:
        best = (getattr(output, "texts", [output])[:among] for output in outputs)
        rows = zip(best, references, strict=True)
        return _from_sums(((any(t in own for t in texts), 1) for texts, own in rows), _ratio)

    if among == 1:
        return Metric("exact_match", "exact match", "max", measure, "{:.1%}", 1)
    name, title = f"top_{among}_exact_match", f"exact match in the best {among}"
    return Metric(name, title, "max", measure, "{:.1%}", 1)


def _rouge(name: str, title: str) -> Metric:
    """Return a mean F-measure of rouge-score's, without stemming, on the words of any script."""

    def by_lines(text: str) -> str:  # ROUGE-Lsum takes each line for a sentence
        return text if "\n" in text else _SENTENCE_END.sub("\n", text)

    def measure(outputs: Outputs, references: References) -> Scorer:
        from rouge_score.rouge_scorer import RougeScorer

        words = types.SimpleNamespace(tokenize=lambda text: _WORD.findall(text.lower()))
        score = RougeScorer([name], tokenizer=words).score_multi
        rows = zip(map(by_lines, outputs), references, strict=True)
        found = (score(list(map(by_lines, own)), output)[name].fmeasure for output, own in rows)
        return _from_sums(((100 * value, 1) for value in found), _ratio)

    return Metric(name, title, "max", measure, "{:.2f}", 100)


BUILT_IN = {
    metric.name: metric
    for metric in (
        bleu(),
        _of_sacrebleu("chrf", "chrF", lambda _: CHRF()),
        _error_rate("wer", "word error rate", str.split),
        _error_rate("cer", "character error rate", lambda text: " ".join(text.split())),
        exact_match(),
        _rouge("rouge1", "ROUGE-1"),
        _rouge("rouge2", "ROUGE-2"),
        _rouge("rougeLsum", "ROUGE-Lsum"),
    )
}
ROUGE = [metric for name, metric in BUILT_IN.items() if name.startswith("rouge")]


def usual_metrics(task: str, targets: str) -> list[Metric]:
    """Return the metrics by which a task is judged. The first picks the best weights."""
    if targets == "words":
        return [BUILT_IN["exact_match"], BUILT_IN["cer"]]
    if targets == "symbols":
        return [BUILT_IN["exact_match"], replace(BUILT_IN["wer"], title="symbol error rate")]
    first = [BUILT_IN[name] for name in ("chrf", "bleu", "exact_match")]
    return first if task == "translation" else [*first, *ROUGE]


def with_recorded(metrics: Sequence[Metric]) -> list[Metric]:
    """Return the metrics, and those that history.csv and JSON have for every task."""
    always = {name: metric for name, metric in BUILT_IN.items() if metric not in ROUGE}
    return list((always | {metric.name: metric for metric in metrics}).values())


def with_asked(metrics: Sequence[Metric], asked: Any, monitor: str | None = None) -> list[Metric]:
    """Add what --metrics names: built-in metrics, or functions of outputs and references."""
    added = [metric for name, metric in BUILT_IN.items() if name.lower() == (monitor or "").lower()]
    if isinstance(asked, Mapping):
        added += itertools.starmap(_of_function, asked.items())
    else:
        for item in asked if isinstance(asked, list | tuple) else filter(None, [asked]):
            for one in item.split(",") if isinstance(item, str) else [item]:
                added += _named(one.strip()) if isinstance(one, str) else [_of_function(None, one)]
    by_name = {metric.name: metric for metric in metrics}
    return [*metrics, *{one.name: one for one in added if one.name not in by_name}.values()]


def _named(name: str) -> list[Metric]:
    if ":" in name:
        function = NamedFunction.of(name, "--metrics")
        return [_of_function(function.name, function.load())]
    key = name.lower().replace("-", "")
    found = ROUGE if key == "rouge" else [m for m in BUILT_IN.values() if m.name.lower() == key]
    if not found:
        names = ", ".join(BUILT_IN)
        raise InputError(f"--metrics takes {names}, rouge or FILE.py:NAME, not {name!r}.")
    return found


def _of_function(name: str | None, function: Any) -> Metric:
    """Return a user's function of outputs and first references as a metric."""
    name = name or getattr(function, "__name__", "")
    if not callable(function) or name in (*BUILT_IN, "loss", "accuracy", "name", "sentences"):
        raise InputError(f"The metric {name!r} must be a function, with a name of its own.")

    def score(outputs: Outputs, references: References, places: np.ndarray) -> float:
        value = function([str(outputs[i]) for i in places], [references[i][0] for i in places])
        try:
            return float(value)
        except (TypeError, ValueError):
            raise InputError(
                f"The metric {name} must return a number, not {value!r:.80}."
            ) from None

    return Metric(name, name, None, lambda *texts: functools.partial(score, *texts))
