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


@dataclass(frozen=True)
class System:
    name: str
    results: Sequence[Result]
    stored: StoredModel | None = None
    seconds: float = 0.0  # that translating took

    @classmethod
    def of_model(
        cls, stored: StoredModel, sources: list[str], options: EvaluateOptions
    ) -> "System":
        """Translate the sources just as `translate.py` would."""
        directed = dataclasses.replace(options, source_lang=None, target_lang=None)
        translator = Translator(stored, directed)
        search = {name: getattr(options, name) for name in ("beam", "length_penalty", "split")}
        translator.results(sources[0], **search)  # it may trace a graph, which is not translating
        began = time.perf_counter()
        results = translator.results(sources, **search)
        return cls(stored.folder.name, results, stored, time.perf_counter() - began)

    @classmethod
    def of_file(cls, name: str, sources: list[str], translations: list[str]) -> "System":
        pairs = zip(sources, translations, strict=True)
        return cls(
            name, [Result(source, text, None, None, Origin.MODEL, ()) for source, text in pairs]
        )

    @property
    def outputs(self) -> list[str]:
        return [normalize(result.translation) for result in self.results]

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
