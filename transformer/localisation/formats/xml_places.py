"""XML that is changed in place. lxml tells what the elements are, and a scan where they stand."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from transformer.errors import InputError
from transformer.localisation.formats.units import (
    Document,
    Edit,
    marked_as_utf16,
    opened,
    read_bytes,
)
from transformer.reading.packing import File
from transformer.reading.xml_stream import CONTROL_REFERENCE, Element

Attributes = Mapping[str, str | None]  # None removes one
_TAG = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>"
    r"""|<![A-Z](?:[^<>"']+|"[^"]*"|'[^']*')*"""  # a DTD's own parts follow one by one
    r"""|<(/?)([^\s/>]+)(?:[^>"']+|"[^"]*"|'[^']*')*>""",
    re.DOTALL,
)
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Place(NamedTuple):
    name: str  # with its prefix
    start: int
    inner: int
    inner_end: int
    end: int


class Places(dict[Element, Place]):
    def __init__(self, text: str, root: Element) -> None:
        self.text, elements, opened = text, root.iter("*"), []
        for tag in _TAG.finditer(text):
            if tag[2] and not tag[1]:
                opened.append((next(elements), tag))
            if tag[1] or (tag[2] and tag[0].endswith("/>")):
                element, first = opened.pop()
                inner_end = tag.start() if tag[1] else tag.end()
                self[element] = Place(first[2], *first.span(), inner_end, tag.end())

    def with_attributes(self, element: Element, attributes: Attributes) -> Edit:
        place = self[element]
        return place.start, place.inner, _set(self.text[place.start : place.inner], attributes)

    def with_content(self, element: Element, attributes: Attributes, content: str) -> Edit:
        place = self[element]
        tag = re.sub(r"\s*/>$", ">", self.with_attributes(element, attributes)[2])
        return place.start, place.end, f"{tag}{content}</{place.name}>"

    def after(self, element: Element, name: str, attributes: Attributes, content: str) -> Edit:
        """Return the edit that adds an element after that one, indented like it."""
        end = self[element].end
        return end, end, self.line_start(element) + self.sibling(element, name, attributes, content)

    def line_start(self, element: Element) -> str:
        """Return the line break and the indentation before an element, if it starts a line."""
        start = self[element].start
        found = re.search(r"(\r\n|\r|\n)[ \t]*\Z", self.text[max(start - 200, 0) : start])
        return found[0] if found else ""

    def sibling(self, element: Element, name: str, attributes: Attributes, content: str) -> str:
        name = "".join(self[element].name.rpartition(":")[:2]) + name
        return f"{_set(f'<{name}>', attributes)}{content}</{name}>"


def open_xml(file: File) -> tuple[Document, Element, Places]:
    content = read_bytes(file)
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", content)
    encoding = declared[1].decode() if declared else marked_as_utf16(content)
    document = opened(file, content, encoding, "xmlcharrefreplace")
    return document, *parsed(document.text, file)


def parsed(text: str, where: object) -> tuple[Element, Places]:
    from lxml import etree

    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        content = CONTROL_REFERENCE.sub(b" ", text.lstrip("\ufeff \t\r\n").encode())
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{where} is not valid XML: {error.msg}. Repair it there.") from None
    return root, Places(text, root)


def escaped(text: str) -> str:
    return escape(_ILLEGAL.sub(" ", text), {"\r": "&#13;"})


def _set(tag: str, attributes: Attributes) -> str:
    for name, value in attributes.items():
        new = "" if value is None else f" {name}={quoteattr(value)}"
        found = re.finditer(r"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')|(?=\s*/?>$)""", tag)
        old = next(match for match in found if match[1] in (name, None))
        tag = tag[: old.start()] + new + tag[old.end() :]
    return tag
