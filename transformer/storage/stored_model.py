"""What translating needs of a run, opened at once, so that training may replace the files."""

import dataclasses
import functools
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from transformer.config.architecture import Architecture
from transformer.errors import InputError
from transformer.storage.directions import toward
from transformer.storage.probe import Probe
from transformer.storage.record import BareRecord, Record, Sides, Tags
from transformer.storage.run_folder import RunFolder, digest
from transformer.storage.weights import Weights
from transformer.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class StoredModel:
    folder: RunFolder
    record: Record
    tokenizers: Sides[Tokenizer]
    _weights: Weights | None  # a CTranslate2 export has only its own form of them
    builder: Callable[..., Any] | None = None  # the user's function, for a custom model

    @classmethod
    def read(cls, folder: RunFolder) -> "StoredModel":
        for name in (
            () if folder.is_converted() else ("model.bin", "saved_model.pb", "model.tflite")
        ):
            if (folder.path / name).exists() and not folder.weights.exists():
                raise InputError(
                    f"{folder} holds a {name}: it is an export for another program to open. "
                    "Name the run itself, or export it again in the default format or ctranslate2."
                )
        record = folder.read_record()
        if isinstance(record, BareRecord):
            raise InputError(
                f"{folder} was written by a bare Trainer, so it has no tokenizer and cannot "
                "translate text. Use Trainer.predict with your own tokenizer."
            )
        weights = None if folder.is_converted() else folder.read_weights(lazily=True)
        if record is None:
            raise InputError(f"{folder} has weights but no config.json. Copy the whole folder.")
        return cls(folder, record, folder.read_tokenizers(record), weights)

    def toward(self, source_lang: str | None, target_lang: str | None) -> "StoredModel":
        """Return the model with one direction chosen, as translating needs it."""
        record = toward(self.record, source_lang, target_lang, self.folder)
        return dataclasses.replace(self, record=record)

    def with_prefix(self, prefix: str | None) -> "StoredModel":
        """Return a T5 for the task that those words ask for, which gets each input whole."""
        if prefix is None:
            return self
        if not (self.record.origin and self.record.origin.family == "T5"):
            raise InputError(f"--prefix tells a T5 its task, and {self.folder} is no T5.")
        (ids,) = self.tokenizers.source.encode([prefix.strip()])
        task: dict[str, Any] = {"task": "text", "protect": False, "split": False, "directions": ()}
        record = dataclasses.replace(
            self.record, source_lang=None, target_lang=None, tags=Tags(tuple(ids)), **task
        )
        return dataclasses.replace(self, record=record)

    def is_like(self, other: "StoredModel") -> bool:
        """Return whether the two are directions of one opened model."""
        return self.tokenizers is other.tokenizers

    @property
    def weights(self) -> Weights:
        if self._weights is None:
            raise InputError(
                f"{self.folder} is a CTranslate2 export, which only that engine can translate and "
                "score with. Name the run itself, or an export in the default format."
            )
        return self._weights

    @property
    def probe(self) -> Probe | None:
        """What an engine must reproduce. Imported models and runs of format 1 or 2 have none."""
        return None if self._weights is None else self._weights.probe

    @property
    def architecture(self) -> Architecture:
        if self.record.architecture is None:
            raise InputError(f"The model in {self.folder} is not a Transformer of ours.")
        return self.record.architecture

    @property
    def tags(self) -> Tags:
        return self.record.chosen_tags

    @property
    def source_limit(self) -> int:
        """The most tokens that are translated in one piece."""
        return min(usual_limits(self.record.longest).source, self._room.source)

    @property
    def target_limit(self) -> int:
        """The most tokens in a translation. It is fixed, so no sentence depends on its batch."""
        return min(usual_limits(self.record.longest).target, self._room.target + 1)

    def output_limit(self, least: int, most: int | None) -> int:
        """Return the most ids of an output, with its tags, for --min-tokens and --max-tokens."""
        if most:
            return most + len(self.tags.target)
        return max(self.target_limit, min(self.target_limit + least, self.position_limit))

    @property
    def position_limit(self) -> int:
        """The most tokens that can be scored: CTranslate2 holds its positions in a table."""
        usual = max(1024, *usual_limits(self.record.longest).both())
        return min(usual, *self._room.both())

    @property
    def _room(self) -> Sides[int]:
        """The tokens for which a user's model has positions, beside its tags and start or end."""
        custom, tags = self.record.custom, self.record.tags or Tags()
        source, target = custom.max_lengths.both() if custom else (None, None)
        return Sides(
            source - len(tags.source) - 1 if source else sys.maxsize,
            target - len(tags.target) - 1 if target else sys.maxsize,
        )

    @functools.cached_property
    def identity(self) -> str:
        """A hash of all that a converted copy follows from."""
        facts = [dataclasses.asdict(x) for x in (self.architecture, self.record.tokenizers)]
        return digest(json.dumps([self.weights.checksum, facts, self.position_limit]).encode())


def usual_limits(longest: Sides[int]) -> Sides[int]:
    """Return how many tokens translating allows, given the most that training saw."""
    return Sides(longest.source * 3 // 2 + 10, longest.target * 3 // 2 + 20)
