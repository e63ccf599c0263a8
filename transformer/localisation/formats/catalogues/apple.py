"""Apple's .strings: `"key" = "value";`, with comments as in C."""

import re

from transformer.errors import InputError
from transformer.localisation.formats.catalogues.keyed import (
    Catalogue,
    Kind,
    Node,
    kind_of,
    whole_characters,
)
from transformer.localisation.formats.inline import Inline, Message
from transformer.localisation.formats.units import Document, marked_as_utf16, opened, read_bytes

_ASIDE = r"(?:[\s\ufeff]|//[^\r\n]*(?![^\r\n])|/\*(?:[^*]|\*(?!/))*\*/)*"
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"|[\w$/:.-]+'
_ENTRY = re.compile(
    rf"(?P<key>{_STRING}){_ASIDE}(?:={_ASIDE}(?P<value>{_STRING}){_ASIDE})?;", re.DOTALL
)
_ESCAPE = re.compile(r"\\U([\da-fA-F]{1,4})|\\([0-7]{1,3})|\\(.)", re.DOTALL)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', **{c: f"\\{e}" for e, c in _LETTERS.items()}})


class AppleCatalogue(Catalogue):
    def parse(self) -> tuple[Document, Node | None]:
        content = read_bytes(self.file)
        document = opened(self.file, content, marked_as_utf16(content))
        text, aside = document.text, re.compile(_ASIDE)
        root = Node("", Kind.GROUP, 0, len(text), (0, len(text)), inside=len(text.rstrip()))
        position = 0
        while (skipped := aside.match(text, position)) and skipped.end() < len(text):
            if not (entry := _ENTRY.match(text, skipped.end())):
                line = text.count("\n", 0, skipped.end()) + 1
                raise InputError(
                    f'{self.file}, line {line} is not of the form "key" = "value";. Repair it.'
                )
            node = Node(_unquoted(entry["key"]), Kind.CONSTANT, *entry.span(), entry.span())
            if entry["value"] is not None:
                value = _unquoted(entry["value"])
                node.kind, node.message = kind_of(value), Message(value)
                node.value, node.key_end = entry.span("value"), entry.end("key")
            root.children.append(node)
            position = entry.end()
        return document, root

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        return f'"{message.written(translation, str).translate(_ESCAPES)}"'


def _unquoted(string: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[3]:
            return _LETTERS.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))

    return whole_characters(_ESCAPE.sub(character, string[1:-1])) if string[0] == '"' else string
