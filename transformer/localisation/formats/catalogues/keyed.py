"""Files that keep an app's strings by key, one language in each, as trees of nodes.

A format only parses such a file and spells a value. Pairing two files is done here, and writing a
translation in `keyed_writing.py`, for all formats alike.
"""

import enum
import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from transformer.errors import InputError
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.units import Document, Edit, Status, Unit
from transformer.localisation.protection.plurals import (
    CATEGORIES,
    ENGLISH_PLURALS,
    Plurals,
    cldr_plurals,
    gettext_rule,
)
from transformer.reading.packing import File
from transformer.reading.request import Request
from transformer.text.languages import Language
from transformer.text.segments import Entry

MAX_DEPTH = 64
# Colours and paths. One word after a slash, as in "/month", is text.
_NO_PROSE = re.compile(r"#[\da-fA-F]{3,8}|\.{1,2}/\S+|/[^\s/.]+[/.]\S+|[\w-]+/[\w/-]+\.\w+")
Key = tuple[str, ...]  # an entry's own, after those of the groups around it


class Kind(enum.Enum):
    TEXT = enum.auto()
    GROUP = enum.auto()  # its children have keys
    LIST = enum.auto()  # its children go by their place, so none may be left out
    EMPTY = enum.auto()  # a blank string, or no value
    CONSTANT = enum.auto()  # every language needs it, as it is
    METADATA = enum.auto()  # it is copied with what it describes, but never added by itself
    FORBIDDEN = enum.auto()  # a translation must not have it


class Form(NamedTuple):
    """Says which plural form a node is. Its key is the stem and the category."""

    stem: str
    category: str
    scheme: str = "cardinal"  # or "ordinal"; or "numbered", for i18next's older key_0, key_1


@dataclass(eq=False)
class Node:
    key: str
    kind: Kind
    start: int  # of the whole entry, without a comma after it
    end: int
    value: tuple[int, int]  # where its literal stands
    message: Inline | None = None  # of a text
    form: Form | None = None
    key_end: int | None = None  # if a file may choose what it writes between key and value
    style: str = ""  # how its literal is quoted, in the format's own terms
    children: list["Node"] = field(default_factory=list)
    separator: str = ""  # between its children
    inside: int | None = None  # where a first child would go
    inherited: Set[str] = frozenset()  # the keys that it takes from elsewhere, as by YAML's <<
    is_left_alone: bool = False  # whether an update must add nothing to it

    @property
    def text(self) -> str:
        return self.message.shown() if self.message and self.kind is Kind.TEXT else ""

    def clear(self) -> None:
        """Treat this entry as an empty one, which an update replaces and no memory holds."""
        self.kind, self.children = Kind.EMPTY, []

    def texts(self, key: Key = ()) -> Iterator[tuple[Key, "Node"]]:
        if self.kind is Kind.TEXT:
            yield key, self
        for child in self.children:
            yield from child.texts((*key, child.key))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def by_key(self) -> dict[str, "Node"]:
        """Return the children. Of two with one key the last counts, as on every platform."""
        return {child.key: child for child in self.children}

    def forms(self) -> dict[tuple[str, str], dict[str, "Node"]]:
        """Return the plurals among the children, by stem and scheme, each with its categories."""
        plurals: dict[tuple[str, str], dict[str, Node]] = {}
        for child in self.children:
            if form := child.form:
                plurals.setdefault((form.stem, form.scheme), {})[form.category] = child
        return plurals


class Catalogue:
    """A parsed file. Each format is a subclass with its own `parse` and `literal`."""

    language: str | None = None  # if the file itself names it
    falls_back = True  # whether the app shows the source's text for a key that is left out
    zero_is_exact = False  # whether a `zero` form serves 0 in every language

    def __init__(self, file: File) -> None:
        self.file = file
        self.document, self.root = self.parse()

    def parse(self) -> tuple[Document, Node | None]:
        """Return the file's text and its tree; None for a file that holds nothing yet."""
        raise NotImplementedError

    def texts(self) -> dict[Key, Node]:
        return dict(self.root.texts()) if self.root else {}

    def as_source(self) -> "Catalogue":
        """Return this file as the one that is translated from."""
        return self

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        """Return the translation of `message`, spelled as this file would, for a source's node."""
        raise NotImplementedError

    def with_language(self, language: str) -> list[Edit]:
        """Return the edits by which this file names another language."""
        return []

    def ready_for(self, source: "Catalogue") -> list[Edit]:
        """Return the edits that this file needs before it can take the source's entries."""
        return []

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{self.file} is nested deeper than the limit of {MAX_DEPTH} levels.")


def kind_of(text: str) -> Kind:
    if not text.strip():
        return Kind.EMPTY
    return Kind.CONSTANT if _NO_PROSE.fullmatch(text) else Kind.TEXT


def whole_characters(text: str) -> str:
    """Join the halves of characters that were escaped as UTF-16."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plural_keys(language: str | None, stem: str, scheme: str) -> tuple[Plurals, list[str]] | None:
    """Return a language's plural rule with the key of each form, or None if it is not known."""
    if scheme != "numbered":
        plurals = cldr_plurals(language, scheme == "ordinal")
        return (plurals, [stem + category for category in plurals.categories]) if plurals else None
    if not (plurals := Plurals.of_gettext(gettext_rule(Language(language or "")) or "")):
        return None
    if len(plurals.numbers) == 2:
        return plurals, [stem, f"{stem}_plural"]
    return plurals, [f"{stem}_{form}" for form in range(len(plurals.numbers))]


def joined(source: Catalogue, target: Catalogue, request: Request) -> Document:
    """Return a document with a unit for each of the source's strings, and its translation."""

    def units(source_node: Node, target_node: Node | None) -> Iterator[Unit]:
        targets = target_node.by_key() if target_node else {}
        if source_node.kind is Kind.LIST and len(targets) != len(source_node.children):
            targets = {}  # nothing tells which items belong together
        plurals = source_node.forms()
        for node in source_node.by_key().values():
            if node.kind in (Kind.GROUP, Kind.LIST):
                yield from units(node, targets.get(node.key))
                continue
            if node.kind is not Kind.TEXT:
                continue
            entries = [Entry(_shown(node), _shown(targets.get(node.key)))]
            if (
                (form := node.form)
                and form.category in ("one", "other")
                and form.scheme != "ordinal"
            ):
                forms = plurals[form.stem, form.scheme]
                if node is not forms["other"]:
                    continue
                entries = _plural_entries(forms, targets, request.target_lang)
            entries = [
                request.entry(target.file, e, False) for e in entries if e.source and e.target
            ]
            yield Unit(node.key, Status.REVIEWED if entries else Status.EMPTY, entries=entries)

    found = units(source.root, target.root) if source.root else ()
    return Document(target.document.text, target.document.encode, found)


def _plural_entries(
    forms: dict[str, Node], targets: dict[str, Node], language: str | None
) -> list[Entry]:
    form = forms["other"].form
    assert form
    usual = ENGLISH_PLURALS, [forms.get(name, forms["other"]).key for name in ("one", "other")]
    plurals, keys = plural_keys(language, form.stem, form.scheme) or usual
    texts = {number: _shown(targets[key]) for number, key in enumerate(keys) if key in targets}
    plural = _shown(forms["other"])
    if other := _shown(targets.get(forms["other"].key)):  # it serves where a form is missing
        needed = [number for number in plurals.everyday_forms if number != plurals.singular]
        if not texts.keys() & needed:
            return [
                Entry(_shown(forms.get("one")), texts.get(plurals.singular, "")),
                Entry(plural, other),
            ]
    return plurals.entries(_shown(forms.get("one")), plural, texts)


def mark_plural(node: Node) -> None:
    """Mark a group's children as the forms of a plural, if their keys are its categories."""
    keys = {child.key for child in node.children}
    are_texts = all(child.kind in (Kind.TEXT, Kind.EMPTY) for child in node.children)
    if are_texts and "other" in keys and keys <= set(CATEGORIES):
        for child in node.children:
            child.form = Form("", child.key)


def _shown(node: Node | None) -> str:
    return node.text if node else ""
