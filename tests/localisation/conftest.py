import dataclasses

import numpy as np
import pytest

from tests import toys
from transformer import Translator
from transformer.config.translation_options import LoadOptions
from transformer.localisation.protection.projection import words_of
from transformer.storage.run_folder import RunFolder
from transformer.storage.stored_model import StoredModel
from transformer.text.results import Candidate


def aligned_by_dictionary(source, target):
    """Each target word attends to the source words that it translates, or else to all."""
    sources, targets = ([text[a:b].lower() for a, b in words_of(text)] for text in (source, target))
    rows = [[t in (s, toys.WORDS.get(s, s).lower()) for s in sources] for t in targets]
    attention = np.array(rows, float).reshape(len(targets), len(sources)) + 1e-3
    return attention / attention.sum(1, keepdims=True)


@pytest.fixture
def scripted(trained, monkeypatch):
    """A translator whose model is a function from a sentence to its candidates."""

    def make(model, language=None, **options):
        def search(stored, engine, texts, settings, n_best):
            translator.seen += texts
            found = [[one] if isinstance(one := model(text), str) else one for text in texts]
            return [
                [
                    Candidate(t, -1 - i / 4, (), 1) if isinstance(t, str) else t
                    for i, t in enumerate(f[:n_best])
                ]
                for f in found
            ]

        def align(stored, engine, pairs, tags):
            return [aligned_by_dictionary(*pair) for pair in pairs]

        monkeypatch.setattr("transformer.pipeline.translation.plain.translate", search)
        monkeypatch.setattr("transformer.pipeline.translation.wrapping.align", align)
        stored = StoredModel.read(RunFolder(trained))
        record = dataclasses.replace(stored.record, target_lang=language or "de")
        translator = Translator(dataclasses.replace(stored, record=record), LoadOptions.of(options))
        translator.seen = []
        return translator

    return make
