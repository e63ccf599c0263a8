"""JSON as apps use it: i18next's, ICU messages, Flutter's ARB, and browser extensions' messages."""

import json
import re
from collections.abc import Iterator

from transformer.errors import InputError
from transformer.localisation.formats.catalogues.keyed import (
    Catalogue,
    Form,
    Kind,
    Node,
    kind_of,
    whole_characters,
)
from transformer.localisation.formats.inline import Inline, Message, Syntax
from transformer.localisation.formats.units import Document, Edit, opened, read_bytes
from transformer.localisation.protection import icu
from transformer.localisation.protection.plurals import CATEGORIES
from transformer.text.languages import Language

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]|[^\s\ufeff,:\[\]{}"]+')
_PLURAL_KEY = re.compile(rf"(.*?_(ordinal_)?)({'|'.join(CATEGORIES)})", re.DOTALL)
_I18NEXT = re.compile(r"(?<!{){{-? ?[\w.]+ ?(,[^{}]*)?}}(?!})|\$t\(")
_ICU = re.compile(r"(?<!{){\s*\w+\s*,\s*(plural|select|selectordinal|number|date|time)\b|''{|'{'")
_SINGLE_BRACES = re.compile(r"(?<!{){\w+}")
# Beside a message, these tell translators and tools about it.
_MESSAGE_KEYS = "message", "defaultMessage", "string"
_ABOUT_MESSAGE = {"description", "placeholders", "id", "meaning", "context", "developer_comment"}


class JsonCatalogue(Catalogue):
    falls_back = False  # it may hold any data, in which a program needs every key
    zero_is_exact = True
    _syntax = Syntax.PLAIN

    def parse(self) -> tuple[Document, Node | None]:
        document = opened(self.file, read_bytes(self.file))
        self._text = text = document.text
        self._is_ascii = text[1:].isascii() and "\\u" in text  # then it is meant to stay so
        self._is_ascii |= not (self.file.encoding or "utf").lower().startswith("utf")
        if not text.strip("\ufeff \t\r\n"):
            return document, None
        try:
            json.loads(text.removeprefix("\ufeff"), parse_int=str)
        except RecursionError:
            pass  # building the tree names the limit
        except ValueError as error:
            raise InputError(f"{self.file} is not valid JSON: {error}. Repair it there.") from None
        else:
            self._syntax = self.syntax_of(text)
        tokens = _TOKEN.finditer(text)
        root = self._node("", None, next(tokens), tokens, 1)
        self.mark_metadata(root)
        return document, root

    def syntax_of(self, text: str) -> Syntax:
        """Return the syntax that most of the file's placeholders have."""
        in_icu, in_i18next = len(_ICU.findall(text)), len(_I18NEXT.findall(text))
        if in_icu and in_icu + len(_SINGLE_BRACES.findall(text)) >= in_i18next:
            return Syntax.ICU
        return Syntax.PLAIN if in_i18next else Syntax.UNKNOWN

    def as_source(self) -> Catalogue:
        """Take the keys for the texts, if most values are empty and their keys read as text."""
        strings = [node for node in self.root.walk() if node.message] if self.root else []
        empty = [node for node in strings if self._text[slice(*node.value)] == '""']
        are_texts = sum(" " in node.key or node.key[:1].isupper() for node in empty)
        if are_texts > len(strings) / 2 and any(" " in node.key for node in empty):
            for node in empty:
                node.kind, node.message = kind_of(node.key), Message(node.key, self._syntax)
        return self

    def mark_metadata(self, root: Node) -> None:
        for node in root.walk():
            if node.key in ("$schema", "@metadata", "_comment", "smartling"):
                node.kind, node.children = Kind.METADATA, []
        entries = [node for node in root.children if node.kind is not Kind.METADATA]
        with_message = [node for node in entries if "message" in node.by_key()]
        is_extension = self.file.name == "messages.json" and len(with_message) > len(entries) / 2
        if is_extension or sum(map(_describes_a_message, entries)) > len(entries) / 2:
            self.falls_back = True
            described = [node for node in entries if node.by_key().keys() & set(_MESSAGE_KEYS)]
            for child in (child for node in described for child in node.children):
                if child.key in _ABOUT_MESSAGE or (is_extension and child.key != "message"):
                    # An extension does not load without its placeholders.
                    child.kind = Kind.CONSTANT if child.key == "placeholders" else Kind.METADATA
                    child.children = []
                elif (
                    child.key == "message"
                    and child.kind is Kind.TEXT
                    and self._syntax is not Syntax.ICU
                ):
                    child.message = Message(self._value(*child.value), Syntax.DOLLAR)
        for node in root.walk():
            _mark_plurals(node)

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        assert isinstance(message, Message)
        return json.dumps(message.spelled(translation), ensure_ascii=self._is_ascii)

    def _value(self, start: int, end: int) -> str:
        return whole_characters(json.loads(self._text[start:end]))

    def _node(
        self,
        key: str,
        key_token: re.Match[str] | None,
        token: re.Match[str],
        tokens: Iterator[re.Match[str]],
        depth: int,
    ) -> Node:
        """Return the node of the value that starts with `token`."""
        node = Node(key, Kind.CONSTANT, (key_token or token).start(), token.end(), token.span())
        node.key_end = key_token.end() if key_token else None
        if token[0].startswith('"'):
            value = self._value(*token.span())
            node.kind, node.message = kind_of(value), Message(value, self._syntax)
        elif token[0] == "null":
            node.kind = Kind.EMPTY
        elif token[0] in "[{":
            self.check_depth(depth)
            node.kind = Kind.GROUP if token[0] == "{" else Kind.LIST
            node.separator, node.inside = ",", token.end()
            while (first := next(tokens))[0] not in "]}":
                if node.kind is Kind.GROUP:
                    child = self._node(json.loads(first[0]), first, next(tokens), tokens, depth + 1)
                else:
                    child = self._node(str(len(node.children)), None, first, tokens, depth + 1)
                node.children.append(child)
            node.end, node.value = first.end(), (token.start(), first.end())
        return node


class ArbCatalogue(JsonCatalogue):
    """Flutter's application resource bundle."""

    falls_back = True

    def syntax_of(self, text: str) -> Syntax:
        """Return the syntax of the file's messages.

        Apostrophes are plain, unless the project has use-escaping, and so doubles them all.
        """
        entries = json.loads(text.removeprefix("\ufeff"), parse_int=str)
        messages = entries.items() if isinstance(entries, dict) else ()
        every = " ".join(str(value) for key, value in messages if not key.startswith("@"))
        lone = re.findall(r"\w'\w", every)
        return Syntax.JAVA if every.count("''") > len(lone) else Syntax.PLAIN

    def mark_metadata(self, root: Node) -> None:
        for node in root.children:
            if node.key == "@@locale" and node.message:
                self.language = node.message.shown() or None
            if node.key.startswith("@"):
                node.kind, node.children = Kind.METADATA, []

    def with_language(self, language: str) -> list[Edit]:
        locale = self.root.by_key().get("@@locale") if self.root else None
        return [(*locale.value, json.dumps(Language(language).for_gettext))] if locale else []

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        return super().literal(node, message, icu.without_shared_slots(translation))


def _describes_a_message(node: Node) -> bool:
    keys = {child.key for child in node.children}
    return len(keys - _ABOUT_MESSAGE) == 1 and not keys.isdisjoint(_MESSAGE_KEYS)


def _mark_plurals(parent: Node) -> None:
    """Mark the children that are plural forms.

    i18next has key_one and key_other as siblings or, up to its version 3, key and key_plural.
    """
    texts = {child.key: child for child in parent.children if child.kind is Kind.TEXT}
    for key, node in texts.items():
        if (found := _PLURAL_KEY.fullmatch(key)) and f"{found[1]}other" in texts:
            # Alone, "gender_other" is an ordinary key.
            siblings = sum(found[1] + category in texts for category in CATEGORIES)
            if siblings > 1 or (node.message and "count" in node.message.shown()):
                node.form = Form(found[1], found[3], "ordinal" if found[2] else "cardinal")
        elif key.endswith("_plural") and (stem := key.removesuffix("_plural")) in texts:
            texts[stem].form = Form(stem, "one", "numbered")
            node.form = Form(stem, "other", "numbered")
