"""All that localisation is told of a model and of its user's wishes. Every stage may read it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from transformer.localisation.protection.codes import Code, find_codes
from transformer.localisation.protection.glossary import Glossary
from transformer.localisation.protection.spelling import Spelling
from transformer.localisation.translating.memory import Memory
from transformer.storage.record import Task
from transformer.text.languages import Language, Languages
from transformer.text.results import Candidate
from transformer.text.scripts import Alphabet


@dataclass(frozen=True)
class Model:
    """A model as two functions, with one call's way of searching."""

    # search(texts, least beam) gives all of the beam's candidates for each text, best first.
    search: Callable[[Sequence[str], int], list[list[Candidate]]]
    # align(pairs, tags) gives each pair's attention, [target words, source words], if it can.
    align: Callable[[Sequence[tuple[str, str]], Sequence[str]], list[np.ndarray | None]] | None
    n_best: int
    length_penalty: float
    is_sampling: bool


@dataclass(frozen=True)
class Rules:
    task: Task
    protect: bool  # without it, only a file's own codes and the glossary's terms are masked
    verbatim: bool  # whether the model reads text as it is written
    languages: Languages
    alphabet: Alphabet  # of the source
    spelling: Spelling  # of the target
    glossary: Glossary
    memory: Memory

    def codes(self, text: str) -> list[Code]:
        return find_codes(text, only_marks=not self.protect)

    @property
    def changes_language(self) -> bool:
        source, target = self.languages
        return bool(target) and not Language(source or "en").is_same_language(target or "")
