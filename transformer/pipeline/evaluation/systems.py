"""What `evaluate` compares: a model or a file of translations, and the facts of its training."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from transformer.config.options import TrainOptions
from transformer.config.translation_options import EvaluateOptions
from transformer.pipeline.translation.translator import Translator
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize
from transformer.text.results import Origin, Result
from transformer.text.segments import Several


@dataclass(frozen=True)
class System:
    name: str
    results: Sequence[Result]
    outputs: Sequence[Several]  # each with the next best, if they were asked for
    seen: np.ndarray  # for each source, whether it was trained on it
    stored: StoredModel | None = None
    seconds: float = 0.0  # that translating took

    @classmethod
    def of_model(
        cls, stored: StoredModel, sources: list[str], seen: np.ndarray, options: EvaluateOptions
    ) -> "System":
        """Translate the sources just as `translate.py` would."""
        if options.truncate and not stored.record.truncate_at:
            record = dataclasses.replace(stored.record, truncate_at=stored.source_limit)
            stored = dataclasses.replace(stored, record=record)
        directed = dataclasses.replace(options, source_lang=None, target_lang=None)
        translator = Translator(stored, directed)
        search = options.search_keywords
        search["beam"] = max(options.beam, options.n_best)
        translator.results(sources[0], **search)  # it may trace a graph, which is not translating
        began = time.perf_counter()
        results = translator.results(sources, n_best=options.n_best, **search)
        seconds, outputs = time.perf_counter() - began, []
        for result in results:
            texts = [one.text for one in getattr(result, "hypotheses", ())] or [result.translation]
            outputs.append(Several([normalize(text, stored.record.verbatim) for text in texts]))
        return cls(stored.folder.name, results, outputs, seen, stored, seconds)

    @classmethod
    def of_file(cls, name: str, sources: list[str], translations: list[str]) -> "System":
        pairs = zip(sources, translations, strict=True)
        results = [Result(source, text, None, None, Origin.MODEL, ()) for source, text in pairs]
        outputs = [Several([text]) for text in translations]
        return cls(name, results, outputs, np.zeros(len(sources), bool))

    def differs_only_in_seed(self, other: "System") -> bool:
        """Return whether the two had the same command but for --seed.

        What was not given may differ, for a budget in minutes chooses by the measured speed.
        """
        runs = [one.stored and one.stored.record.run for one in (self, other)]
        if not (runs[0] and runs[1]):
            return False
        mine, theirs = self.settings(), other.settings()
        asked = {*runs[0].given, *runs[1].given, "seed", "training data", "architecture"}
        return {name for name in asked if mine.get(name) != theirs.get(name)} == {"seed"}

    @property
    def weights(self) -> int | None:
        if self.stored is None or self.stored.folder.is_converted():
            return None
        return sum(array.size for array in self.stored.weights.values())

    @property
    def training_seconds(self) -> float | None:
        history = self.stored.folder.read_table(self.stored.folder.history) if self.stored else []
        return sum(float(row["seconds"]) for row in history) if history else None

    def settings(self) -> dict[str, Any]:
        """Return what is known of how it was trained. The model's own shape overrides the flags."""
        if self.stored is None:
            return {}
        record, settings = self.stored.record, {}
        if record.run:
            settings = TrainOptions.of(record.run.settings).with_role("identity", "budget")
            settings["init_from"] = record.run.settings["init_from"]
        if record.custom and not record.custom.settings:  # these flags never reached the model
            settings |= dict.fromkeys(("size", "dropout", "word_dropout"))
        shape = record.architecture
        facts = {**vars(shape), **vars(shape.style)} if shape else {}
        for name, (_, declaration) in TrainOptions.declared().items():
            if name in facts or (shape is None and declaration.group == "model"):
                settings[name] = facts.get(name)
        return settings | {
            "tokenizer": record.run and record.run.settings["tokenizer"],
            "vocab_size": len(self.stored.tokenizers.target),
            "architecture": record.custom.name if record.custom else "stock",
            "training data": record.data.content.get("train", "")[:8] or None,  # its hash
        }

    def curve(self, column: str) -> list[tuple[float, float]]:
        """Return a validation figure against the minutes of training."""
        if self.stored is None or not (
            history := self.stored.folder.read_table(self.stored.folder.history)
        ):
            return []
        steps = [0, *(int(row["step"]) for row in history)]
        minutes = np.cumsum([0, *(float(row["seconds"]) / 60 for row in history)])
        return [
            (float(np.interp(int(row["step"]), steps, minutes)), float(row[column]))
            for row in self.stored.folder.read_table(self.stored.folder.validations)
            if row.get(column)
        ]


def differing_settings(systems: Sequence[System]) -> list[dict[str, Any]]:
    """Return for each system those of its settings in which the systems differ."""
    every = [system.settings() for system in systems]
    names = dict.fromkeys(name for settings in every for name in settings)
    differing = [
        name
        for name in names
        if len({repr(settings[name]) for settings in every if name in settings}) > 1
    ]
    return [{name: _shareable(settings.get(name)) for name in differing} for settings in every]


def _shareable(value: Any) -> Any:
    """Return a setting without the folders that a run stores in front of a file's name."""
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
