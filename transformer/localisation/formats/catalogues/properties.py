"""Java's .properties."""

import re

from transformer.errors import InputError
from transformer.localisation.formats.catalogues.keyed import (
    Catalogue,
    Kind,
    Node,
    kind_of,
    whole_characters,
)
from transformer.localisation.formats.inline import Inline, Message, Syntax
from transformer.localisation.formats.units import Document, opened, read_bytes

_NEXT_LINE = r"\\(?:\r\n|\r|\n)[ \t\f]*"  # a backslash at the end of a line continues it
_LINE = re.compile(
    r"[\s\ufeff]+|[#!][^\r\n]*"
    rf"|(?P<key>(?:[^\\=: \t\f\r\n]|{_NEXT_LINE}|\\.)*)"
    rf"(?:[ \t\f]|{_NEXT_LINE})*[=:]?(?:[ \t\f]|{_NEXT_LINE})*"
    rf"(?P<value>(?:[^\\\r\n]+|{_NEXT_LINE}|\\.|\\\Z)*)"
)
_ESCAPE = re.compile(rf"{_NEXT_LINE}|\\u(.{{0,4}})|\\(.?)")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
_ESCAPES = str.maketrans({"\\": "\\\\", **{c: f"\\{letter}" for letter, c in _LETTERS.items()}})


class PropertiesCatalogue(Catalogue):
    def parse(self) -> tuple[Document, Node | None]:
        content = read_bytes(self.file)
        # Java reads a bundle as UTF-8 and, if it is not, as Latin-1. Escapes suit both.
        is_utf8 = content.decode(errors="ignore").encode() == content
        document = opened(self.file, content, None if is_utf8 else "latin-1")
        text = document.text
        self._has_letters = is_utf8 and not text.removeprefix("\ufeff").isascii()
        root = Node("", Kind.GROUP, 0, len(text), (0, len(text)), inside=len(text.rstrip()))
        for line in _LINE.finditer(text):
            if line["key"] is None or not line[0]:
                continue
            value = self._unescaped(line["value"])
            # The file does not say which strings go through MessageFormat, but these must.
            syntax = Syntax.JAVA if re.search(r"{\d+[,}]|''", value) else Syntax.PLAIN
            node = Node(
                self._unescaped(line["key"]), kind_of(value), *line.span(), line.span("value")
            )
            node.message, node.key_end = Message(value, syntax), line.end("key")
            root.children.append(node)
        return document, root

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        assert isinstance(message, Message)
        text = re.sub(r"^[ =:]", r"\\\g<0>", message.spelled(translation).translate(_ESCAPES))
        return text if self._has_letters else re.sub(r"[^ -~]", _as_escapes, text)

    def _unescaped(self, text: str) -> str:
        def character(escape: re.Match[str]) -> str:
            if escape[1] is None:
                return _LETTERS.get(escape[2], escape[2] or "")
            if not re.fullmatch(r"[\da-fA-F]{4}", escape[1], re.ASCII):
                raise InputError(
                    f"{self.file}: {escape[0]} is not a valid escape. Repair it there."
                )
            return chr(int(escape[1], 16))

        return whole_characters(_ESCAPE.sub(character, text))


def _as_escapes(character: re.Match[str]) -> str:
    digits = character[0].encode("utf-16-be").hex()
    return "".join(f"\\u{digits[i : i + 4]}" for i in range(0, len(digits), 4))
