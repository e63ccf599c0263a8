"""What one translator knows of its model and its user's wishes. Every stage may read it."""

from dataclasses import dataclass

from transformer.storage.record import Task
from transformer.text.codes import Code, find_codes
from transformer.text.languages import Language, Languages
from transformer.text.scripts import Alphabet
from transformer.translation.glossary import Glossary
from transformer.translation.memory import Memory
from transformer.translation.spelling import Spelling


@dataclass(frozen=True)
class Rules:
    task: Task
    protect: bool  # without it, only a file's own codes and the glossary's terms are masked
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
