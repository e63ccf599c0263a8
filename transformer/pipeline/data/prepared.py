"""Text that is ready to train on: its batches, and what a folder needs to translate with it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from transformer.config.options import TrainOptions
from transformer.console import Say
from transformer.errors import InputError
from transformer.pipeline.data import overlap
from transformer.pipeline.data.corpus import Corpus
from transformer.storage import caches, files
from transformer.storage.probe import Probe
from transformer.storage.record import BareRecord, CustomModel, Record, Sides
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import usual_limits
from transformer.text.ids import pad
from transformer.text.metrics import Metric, usual_metrics
from transformer.text.normalizing import normalize
from transformer.training.batching import Batches

if TYPE_CHECKING:
    from transformer.training.adapter import ModelAdapter


@dataclass(frozen=True, eq=False)
class TextSetup:
    """Everything but the model: the `Description` that prepared batches give a Trainer."""

    record: Record
    corpus: Corpus
    trained_on: np.ndarray | None  # hashes of the sources, unless the folder has them
    # Of a run of `train`, whose record has a `run`:
    found: Record | None = None  # the folder's record when the plan was made
    is_cached: bool = False  # whether the corpus came from the folder's cache

    @property
    def vocab_sizes(self) -> tuple[int, int]:
        return len(self.corpus.tokenizers.source), len(self.corpus.tokenizers.target)

    def probe(self) -> Probe:
        tokenizers = self.corpus.tokenizers.both()
        return Probe.random(
            self.vocab_sizes,
            self.record.longest.both(),
            [tokenizer.special for tokenizer in tokenizers],
            [tokenizer.banned for tokenizer in tokenizers],
        )

    @property
    def metrics(self) -> list[Metric]:
        return usual_metrics(self.record.task, self.record.targets or "sentences")

    @property
    def settings(self) -> dict[str, Any]:
        if not (run := self.record.run):
            return {}
        return TrainOptions.of(run.settings).with_role("identity", "budget")  # and so no paths

    def detokenize(self, ids: list[int]) -> str:
        return self.corpus.tokenizers.target.decode(ids)

    def write(self, folder: RunFolder, adapter: "ModelAdapter", overwrite: bool, say: Say) -> None:
        model: dict[str, Any] = {
            "architecture": adapter.architecture,
            "custom": self._custom_model(adapter),
        }
        self.write_record(dataclasses.replace(self.record, **model), folder, overwrite, say)

    def write_record(self, record: Record, folder: RunFolder, overwrite: bool, say: Say) -> None:
        """Start a run in the folder, or check that its run is on this data. The lock is held."""
        found = folder.read_record()
        if isinstance(found, Record) and found.run and not record.run:
            raise folder.of_another_trainer()
        if record.run and found != self.found:
            raise InputError(
                f"Another training changed {folder} while this one prepared. Run again."
            )
        is_new = overwrite or not folder.has_progress()
        if is_new:
            folder.check_room_for(record)
            folder.clear(say)
            if "monolingual" not in record.data.content:
                folder.clear_stages()
        elif isinstance(found, BareRecord | None) or _text_of(found) != _text_of(record):
            raise InputError(
                f"{folder} holds a run on other data, or with another tokenizer. Choose another "
                "folder, or replace that run with overwrite=True."
            )
        else:  # the stored model is what a resume checks the given one against
            record = dataclasses.replace(record, architecture=found.architecture)
        folder.write_record(record)  # first, because it marks the other files as ours
        if is_new:
            folder.write_tokenizers(self.corpus.tokenizers)
        if self.trained_on is not None:
            overlap.write(folder, self.trained_on)
        if record.run and not self.is_cached:
            with caches.filling(folder.data_cache(record.run)) as draft:
                files.keep_private(draft)
                self.corpus.save(draft)
        elif record.run:
            files.keep_private(folder.data_cache(record.run))

    def _custom_model(self, adapter: "ModelAdapter") -> CustomModel | None:
        """Describe a model that only the user's code can build, and the lengths that it takes."""
        record = self.record
        name = None if record.run else adapter.custom_name  # `train` knows who built it
        if not (custom := record.custom or (name and CustomModel(name))):
            return None
        tags, limits = record.chosen_tags, usual_limits(record.longest)
        wanted = limits.source + len(tags.source) + 1, limits.target + len(tags.target) + 1
        source, target = (
            longest if (longest := adapter.longest(side, length)) < length else None
            for side, length in enumerate(wanted)
        )
        return dataclasses.replace(custom, max_lengths=Sides(source, target))


@dataclass(frozen=True, eq=False)
class PreparedData:
    """What `transformer.prepare` returns. Each split is a re-iterable of `(inp, tar)` batches."""

    train: Batches
    valid: Batches
    test: Batches | None
    _setup: TextSetup = field(repr=False)

    @property
    def source_vocab_size(self) -> int:
        return self._setup.vocab_sizes[0]

    @property
    def target_vocab_size(self) -> int:
        return self._setup.vocab_sizes[1]

    @property
    def start_token(self) -> int:
        return self._setup.corpus.tokenizers.target.special.start

    @property
    def end_token(self) -> int:
        return self._setup.corpus.tokenizers.target.special.end

    def encode(self, text: str | Sequence[str], side: str = "source") -> Any:
        """Return ids as the batches have them: a list for a string, an array for several.

        A source has its end id, and a target its start and end ids.
        """
        tokenizer, tags = self._tokenizer(side), self._setup.record.chosen_tags
        before = tags.source if side == "source" else (self.start_token, *tags.target)
        texts = [text] if isinstance(text, str) else text
        sentences = tokenizer.encode(normalize(one, self._setup.record.verbatim) for one in texts)
        rows = [[*before, *ids, tokenizer.special.end] for ids in sentences]
        if isinstance(text, str):
            return rows[0]
        return pad(rows) if rows else np.zeros((0, 1), np.int32)

    def decode(self, ids: Any, side: str = "target") -> Any:
        """Return the text of a row of ids up to its end id, or a list of texts for a batch."""
        tokenizer = self._tokenizer(side)
        if len(ids) and np.ndim(ids[0]):
            return [self.decode(row, side) for row in ids]
        row = np.asarray(ids, np.int64).tolist()
        end = tokenizer.special.end
        return tokenizer.decode(row[: row.index(end)] if end in row else row)

    def _tokenizer(self, side: str) -> Any:
        if side not in ("source", "target"):
            raise InputError(f"side must be 'source' or 'target', not {side!r}.")
        return getattr(self._setup.corpus.tokenizers, side)


def _text_of(record: Record) -> tuple[Any, ...]:
    """Return what two records must share for one to go on with the other's run."""
    return record.tokenizers, record.data.content.get("train"), record.run is None
