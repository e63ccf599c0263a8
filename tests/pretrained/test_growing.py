"""New pieces in the real t5-small."""

import numpy as np
import pytest

from transformer import Transformer, pretrained
from transformer.pretrained.growing import grow
from transformer.storage.record import Sides
from transformer.storage.variables import assign_weights

pytestmark = pytest.mark.slow


def test_a_new_letter_starts_ahead_of_new_symbols_and_behind_the_letters_that_were_right():
    stored = pretrained.open_model("google-t5/t5-small").toward("en", "de")
    grown = grow(stored, Sides({*"ÄÖ<{}∅"}, set()), verbatim=False)
    model, tokenizer = Transformer(**vars(grown.architecture)), grown.tokenizers.target
    assign_weights(model, grown.weights, "t5-small")

    def chance_of_a_new_letter(source, target):
        source, target = tokenizer.encode([source, target])
        source = [*stored.tags.source, *source, tokenizer.special.end]
        logits = model(np.array([source]), np.array([[tokenizer.special.start, *target]]))
        chances = np.exp(logits[0] - np.max(logits[0], 1, keepdims=True))
        chances[:, tokenizer.banned] = 0
        return (chances[:, tokenizer.ids("ÄÖ")].sum(1) / chances.sum(1)).max()

    assert chance_of_a_new_letter("Delete 3 pages?", "Löschen Sie 3 Seiten?") < 0.2
    assert chance_of_a_new_letter("Open the file.", "Öffnen Sie die Datei.") > 0.5
