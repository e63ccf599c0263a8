"""Scoring a model on held-out data: by teacher forcing on all of it, by decoding on a sample."""

import dataclasses
import math
import operator
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import tensorflow as tf

from transformer import machine
from transformer.config.options import TrainerOptions
from transformer.model import TARGET
from transformer.storage.variables import swapped
from transformer.text.ids import pad
from transformer.training.adapter import ModelAdapter
from transformer.training.average import AVERAGE_EVERY, Average
from transformer.training.feed import HeldOut
from transformer.training.placement import Placement, explained_errors
from transformer.training.prediction import Predictor
from transformer.training.shapes import Batch
from transformer.training.state import Row
from transformer.training.step import losses
from transformer.training.step.objective import Criteria, Sums

SAMPLE = 500  # sentences to decode, unless `valid_sample` says
DECODED_TOGETHER = 128
LARGE_GROUP_TOKENS = 400
GROUP_ATTENTION = 2**22  # pairs of source positions in a group, which bounds its memory
RESAMPLES = 200
TRIAL_TOKENS = 4000  # few will do, for the weights and their average read the same ones
_IdPair = tuple[list[int], list[int]]


class Validator:
    def __init__(
        self,
        adapter: ModelAdapter,
        criteria: Criteria,
        options: TrainerOptions,
        placement: Placement,
        predictor: Predictor,
    ) -> None:
        self._adapter, self._model, self._placement = adapter, adapter.model, placement
        self._sample, self._predict = options.valid_sample or SAMPLE, predictor
        top_k = {f"top_{k}_accuracy": partial(losses.in_top_k, k) for k in options.top_k}
        criteria = dataclasses.replace(
            criteria, smoothing=0.0, metrics={**top_k, **criteria.metrics}
        )
        if placement.is_plain_cpu and not criteria.has_own_loss:
            criteria = dataclasses.replace(criteria, loss=losses.cross_entropy)
        self._shapes = placement.shapes()
        self.graphs: dict[np.dtype, Callable] = {}
        self._criteria = criteria
        self.intervals: Row = {}  # of the latest scores of text, with their number of "sentences"

    def names(self, data: HeldOut) -> list[str]:
        """Return the figures that a validation on `data` gives."""
        names = ["loss", "perplexity", "accuracy", *self._criteria.extras]
        if data.detokenize:
            names += ["bleu", "chrf", "wer", "cer", *(metric.name for metric in data.metrics)]
        if data.end_token is not None:
            names += ["exact_match", "precision", "recall", "f1"]
        return list(dict.fromkeys(names))

    def row(self, data: HeldOut, average: Average | None, step: int) -> Row:
        """Return the figures of the weights or, if that has a lower loss, of their average."""
        chosen: Mapping[str, tf.Variable] = {}
        sums, rest = [], data.batches
        if average and step >= AVERAGE_EVERY:
            trial, rest = _trial_and_rest(data.batches)
            sums = self._sums(trial)
            with swapped(self._model, average.variables):
                others = self._sums(trial)
            if self._means(others)["loss"] < self._means(sums)["loss"]:
                sums, chosen = others, average.variables
        with swapped(self._model, chosen):
            scores = self._means([*sums, *self._sums(rest)]) | self.decoded(data, self._sample)
        chiefs = self._placement.agree(*(v * self._placement.chief for v in scores.values()))
        row = {f"valid_{name}": value for name, value in zip(scores, chiefs, strict=True)}
        return {**row, "averaged": int(bool(chosen))} if average else row

    def decoded(self, data: HeldOut, most: int | None = None) -> dict[str, float]:
        """Score greedy output, on at most `most` sentences spread evenly over the data."""
        if data.end_token is None:
            return {}
        self._predict.choose_decoder()
        rows = [
            row for batch in data.batches for row in zip(*batch, strict=True) if row[1][1:].any()
        ]
        # In an order that no batching changes, so that every validation gets the same sample.
        rows.sort(key=lambda row: [(len(ids := side[side != 0]), ids.tolist()) for side in row])
        chosen = np.linspace(0, len(rows) - 1, min(most or len(rows), len(rows))).astype(int)
        sample = [tuple(np.trim_zeros(ids, "b").tolist() or [0] for ids in rows[i]) for i in chosen]
        sample.sort(key=lambda row: -len(row[0]))  # the longest first, so that cores end together
        groups = self._groups(sample)
        # With XLA, all groups are padded as the whole would be, so that one compilation serves.
        sizes = [max(map(len, side)) for side in zip(*sample, strict=True)]
        least = sizes if self._placement.fixed_shapes else [0, 0]
        self._adapter.longest(TARGET, sizes[1] * 5 // 4 + 2 + data.given)  # before threads ask
        decoded = self._placement.map(
            partial(self._decode, data.given, data.end_token, least), groups
        )
        outputs = [
            _content(ids[data.given :], data.end_token) for group in decoded for ids in group
        ]
        references = [
            _content(target[data.given :], data.end_token)
            for group in groups
            for _, target in group
        ]
        if not data.detokenize:
            exact = sum(map(operator.eq, outputs, references)) / len(references)
            return {"exact_match": exact, **token_scores(outputs, references)}
        unfit = () if most else data.unfit_targets
        texts = [_text(data.detokenize(ids)) for ids in outputs] + [""] * len(unfit)
        right = [_text(data.detokenize(ids)) for ids in references] + list(unfit)
        return self._text_scores(data, texts, right) | token_scores(outputs, references)

    def _text_scores(self, data: HeldOut, texts: list[str], right: list[str]) -> dict[str, float]:
        from transformer.text.metrics import resampled, with_recorded

        references, every = [[text] for text in right], np.arange(len(texts))
        scorers = {one.name: one.measure(texts, references) for one in with_recorded(data.metrics)}
        scores = {name: scorer(every) for name, scorer in scorers.items()}
        self.intervals = {"sentences": len(texts)}
        for metric in data.metrics[:2]:
            draws = resampled([scorers[metric.name]], every, RESAMPLES)
            self.intervals[metric.name] = metric.interval(scores[metric.name], draws, len(texts))
        return scores

    def evaluate(self, data: HeldOut) -> dict[str, float]:
        """Return every figure, on all of the data, and the time that a sentence took."""
        began = time.perf_counter()
        scores = self._means(self._sums(data.batches))
        if data.end_token is not None:
            self.decoded(data, 1)  # so that the time is of decoding, and not of tracing
            began = time.perf_counter()
        scores |= self.decoded(data)
        sentences = sum(int(target[:, 1:].any(1).sum()) for _, target in data.batches)
        return {**scores, "seconds_per_sentence": (time.perf_counter() - began) / sentences}

    def _groups(self, sample: list) -> list[list]:
        """Group the sentences for decoding.

        A group runs until its longest output ends. For a large model on a CPU that is slow, so its
        groups are small, and have targets of like length.
        """
        is_slow = self._placement.is_plain_cpu and machine.is_large(self._model.count_params())
        rest, groups = sorted(sample, key=lambda row: -len(row[1])) if is_slow else sample, []
        while rest:
            size = max(LARGE_GROUP_TOKENS // len(rest[0][1]), 8) if is_slow else DECODED_TOGETHER
            longest = max(len(source) for source, _ in rest[:size])
            size = min(size, max(GROUP_ATTENTION // longest**2, 1))
            groups.append(rest[:size])
            rest = rest[size:]
        return groups

    def _sums(self, batches: Sequence[Batch]) -> list[Sums]:
        """Return each batch's figures, with the right ids fed in."""
        if not batches:
            return []
        padded = [self._shapes(batch) for batch in batches]
        dtype = padded[0][1].dtype
        if dtype not in self.graphs:
            self.graphs[dtype] = self._placement.inference(
                self._criteria.measure,
                [tf.TensorSpec([None, None], dtype)] * 2,
            )

        def run(batch: Batch) -> Sums:
            with self._placement.compiling("validation", *batch):
                return self.graphs[dtype](*(tf.constant(x.astype(dtype)) for x in batch))

        with explained_errors():
            return self._placement.map(run, padded)

    def _means(self, sums: Sequence[Sums]) -> dict[str, float]:
        """Return the loss, the perplexity, the accuracies and the user's figures."""
        tokens = sum(float(s["tokens"]) for s in sums)
        names = "loss", "accuracy", *self._criteria.summed
        means = {name: sum(float(s[name]) for s in sums) / tokens for name in names}
        means = self._criteria.reported(means, tokens)
        return {"loss": means["loss"], "perplexity": math.exp(min(means["loss"], 700)), **means}

    def _decode(
        self, given: int, end_token: int, least: list[int], rows: Sequence[_IdPair]
    ) -> list[list[int]]:
        sources, targets = map(pad, zip(*rows, strict=True), least)
        longest = targets.shape[1] * 5 // 4 + 2
        return self._predict(sources, targets[:, :given], longest, end_token).tolist()


def token_scores(outputs: list[list[int]], references: list[list[int]]) -> dict[str, float]:
    """Return the precision, recall and F1 of the tokens in each sentence, in any order."""
    pairs = zip(outputs, references, strict=True)
    shared = sum((Counter(output) & Counter(right)).total() for output, right in pairs)
    written, wanted = sum(map(len, outputs)), sum(map(len, references))
    return {
        "precision": shared / max(written, 1),
        "recall": shared / max(wanted, 1),
        "f1": 2 * shared / max(written + wanted, 1),
    }


def _content(ids: list[int], end_token: int) -> list[int]:
    """Return the ids before the end."""
    return [i for i in (ids[: ids.index(end_token)] if end_token in ids else ids) if i]


def _trial_and_rest(batches: Sequence[Batch]) -> tuple[Sequence[Batch], Sequence[Batch]]:
    """Split the batches into a spread sample of about `TRIAL_TOKENS`, and the others."""
    tokens = sum(int(np.count_nonzero(target[:, 1:])) for _, target in batches)
    every = max(tokens // TRIAL_TOKENS, 1)
    return batches[::every], [batch for i, batch in enumerate(batches) if i % every]


def _text(value: object) -> str:
    """Return a tokenizer's output as a string; TensorFlow's own give tensors of bytes."""
    return tf.compat.as_text(value.numpy() if isinstance(value, tf.Tensor) else value)
