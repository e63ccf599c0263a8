"""Which sources a model has been trained on, so that no score on them passes for a fair one."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np

from transformer.console import count
from transformer.errors import InputError
from transformer.pipeline.data import cleaning
from transformer.pipeline.data.corpus import Corpus
from transformer.storage import files
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.normalizing import normalize


def trained_on(stored: StoredModel) -> np.ndarray:
    """Return the hashes of a model's training sources, from its own list or else its cache."""
    if len(hashes := listed(stored.folder)):
        return hashes
    run = stored.record.run
    corpus = run and Corpus.load(stored.folder.data_cache(run), stored.tokenizers, ["train"])
    return of_corpus(corpus) if corpus else cleaning.hashes([])


def listed(folder: RunFolder) -> np.ndarray:
    """Return the hashes of the sources that a run lists as trained on; none without a list."""
    with contextlib.suppress(OSError, ValueError, EOFError):
        return np.load(folder.trained_on)
    return cleaning.hashes([])


def of_corpus(corpus: Corpus) -> np.ndarray:
    return cleaning.hashes(source for source, _ in corpus.pairs("train"))


def write(folder: RunFolder, hashes: np.ndarray) -> None:
    np.save(content := io.BytesIO(), np.unique(hashes))
    files.write_bytes(folder.trained_on, content.getvalue())


def seen(model: StoredModel, sources: Sequence[str], keep_overlap: bool) -> np.ndarray:
    """Return for each source whether the model was trained on it. Refuse if most were."""
    hashes = cleaning.hashes(normalize(source, model.record.verbatim) for source in sources)
    found = np.isin(hashes, trained_on(model))
    if found.mean() > 0.5 and not keep_overlap:
        raise InputError(
            f"{warning(model, hashes, 'scored')} Score it on other pairs, or give "
            "--keep-overlap to score these anyway."
        )
    return found


def warning(stored: StoredModel, scored: np.ndarray, what: str) -> str | None:
    if number := int(np.isin(scored, trained_on(stored)).sum()):
        return (
            f"{stored.folder} was trained on the sources of {number:,} of the "
            f"{count(len(scored), 'pair')} {what}, so its scores there are too high."
        )
    return None
