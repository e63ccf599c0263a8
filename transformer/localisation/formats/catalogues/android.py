"""Android's string resources. XML is decoded first, and then Android's own escapes and quotes."""

import re

from transformer.errors import InputError
from transformer.localisation.formats.catalogues.keyed import (
    Catalogue,
    Kind,
    Node,
    kind_of,
    mark_plural,
    whole_characters,
)
from transformer.localisation.formats.inline import Inline
from transformer.localisation.formats.units import Document, Edit
from transformer.localisation.formats.xml_places import escaped, open_xml
from transformer.reading.xml_stream import Element, local_name

_TOKEN = re.compile(r'\\u[\da-fA-F]{4}|\\.|"|[ \t\r\n]+|[^\\" \t\r\n]+', re.DOTALL)
_UNESCAPED = {"n": "\n", "t": "\t"}
_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\t": "\\t", "\r": ""})
_CONTAINERS = {"plurals": Kind.GROUP, "string-array": Kind.LIST, "array": Kind.LIST}
_CDATA = "<![CDATA["


class AndroidCatalogue(Catalogue):
    def parse(self) -> tuple[Document, Node | None]:
        document, self._resources, self._places = open_xml(self.file)
        if local_name(self._resources) != "resources":
            raise InputError(
                f"{self.file} is XML, but not Android's strings, whose root is <resources>. Other "
                "XML is not translated."
            )
        root = self._node("", self._resources, Kind.GROUP)
        if self._places[self._resources].inner < root.end:
            root.inside = root.value[0]
        is_off = self.file.name.startswith("donottranslate")
        for element in self._resources.iterchildren("*"):
            node = self._resource(element)
            has_text = any(one.kind in (Kind.TEXT, Kind.EMPTY) for one in node.walk())
            is_fixed = is_off or "false" in (
                element.get("translatable"),
                self._resources.get("translatable"),
            )
            if is_fixed or not (has_text or (node.kind is not Kind.CONSTANT and not node.children)):
                node.kind, node.children = Kind.FORBIDDEN, []
            root.children.append(node)
        return document, root

    def ready_for(self, source: Catalogue) -> list[Edit]:
        """Declare the namespaces that the source's entries use, such as xliff."""
        assert isinstance(source, AndroidCatalogue) and source.root
        entries = source.document.text[slice(*source.root.value)]
        missing = {
            f"xmlns:{prefix}": name
            for prefix, name in source._resources.nsmap.items()
            if prefix not in self._resources.nsmap and f"{prefix}:" in entries
        }
        return [self._places.with_attributes(self._resources, missing)] if missing else []

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        text = translation.translate(_ESCAPES)
        text = re.sub(r"^[@?]", r"\\\g<0>", text)
        text = re.sub(r"^ | $|(?<= ) ", r"\\u0020", text)  # or they would be dropped
        if node.style == _CDATA and not message.codes and "]]>" not in text:
            return f"{_CDATA}{text}]]>"
        return message.written(text, escaped)

    def _node(self, key: str, element: Element, kind: Kind) -> Node:
        place = self._places[element]
        return Node(key, kind, place.start, place.end, (place.inner, place.inner_end))

    def _resource(self, element: Element) -> Node:
        name = local_name(element)
        key = " ".join(filter(None, [name, element.get("name"), element.get("product")]))
        if name == "string":
            return self._string(key.removeprefix("string "), element)
        node = self._node(key, element, _CONTAINERS.get(name, Kind.CONSTANT))
        for item in element.iterchildren("item") if name in _CONTAINERS else ():
            node.children.append(self._string(item.get("quantity", str(len(node.children))), item))
        mark_plural(node)
        return node

    def _string(self, key: str, element: Element) -> Node:
        node, message = self._node(key, element, Kind.CONSTANT), Inline()
        content = self._places.text[slice(*node.value)].strip()
        if not content.startswith(("@", "?")):  # which would refer to another resource
            self._add_content(message, element, is_whole=True)
            node.kind, node.message = kind_of(message.shown()), message
            node.style = _CDATA if content.startswith(_CDATA) else ""
            if (
                element.tag == "item"
                and node.kind is Kind.TEXT
                and re.fullmatch(r"[-\d.]+\w{0,2}", content)
            ):
                node.kind = Kind.CONSTANT
        return node

    def _add_content(self, message: Inline, element: Element, is_whole: bool = False) -> None:
        text = self._places.text
        texts = [element.text or "", *(child.tail or "" for child in element)]
        if is_whole:
            texts[0] = texts[0].lstrip(" \t\r\n")
            texts[-1] = (
                re.sub(r"(?<![\\ \t\r\n])[ \t\r\n]+\Z", "", texts[-1], count=1)
                if texts[-1].strip()
                else ""
            )
        decoded, is_quoted = _decoded(texts[0], False)
        message.text(decoded)
        for child, tail in zip(element, texts[1:], strict=True):
            if not local_name(child):  # an entity
                message.code(child.text)
            elif local_name(child) == "g" or not (child.text or len(child)):
                place = self._places[child]
                shown = _decoded(child.text or "", False)[0] or None
                message.code(text[place.start : place.end], shown=shown)
            else:
                place, is_quoted = self._places[child], False  # a styling tag ends the quoting
                message.code(text[place.start : place.inner], "opening")
                self._add_content(message, child)
                message.code(text[place.inner_end : place.end], "closing")
            decoded, is_quoted = _decoded(tail, is_quoted)
            message.text(decoded)


def _decoded(text: str, is_quoted: bool) -> tuple[str, bool]:
    """Return the text as the app sees it, and whether a double quote is still open after it."""
    parts = []
    for token in _TOKEN.findall(text):
        if token == '"':
            is_quoted = not is_quoted
        elif token.startswith("\\"):
            is_number = len(token) == 6
            parts.append(
                chr(int(token[2:], 16)) if is_number else _UNESCAPED.get(token[1], token[1])
            )
        else:
            parts.append(" " if token[0] in " \t\r\n" and not is_quoted else token)
    return whole_characters("".join(parts)), is_quoted
