"""Rails' locale files: YAML whose one top key is the language.

PyYAML's events tell where each value stands. Libraries that load and save YAML restyle it.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from transformer.errors import InputError
from transformer.localisation.formats.catalogues.keyed import (
    Catalogue,
    Kind,
    Node,
    kind_of,
    mark_plural,
    whole_characters,
)
from transformer.localisation.formats.inline import Inline, Message
from transformer.localisation.formats.units import Document, Edit, opened, read_bytes
from transformer.text.languages import Language

_PROPERTIES = re.compile(r"(?:[&!]\S+\s+)*")  # an anchor or a tag before a value
# Ruby reads `[:day, :month]`, and PyYAML does not. So it gets to see `[_day, _month]`.
_SYMBOL_IN_BRACKETS = re.compile(
    r"((?<=: )\[ *|(?<=\w), *):(?=\w+(?:, *:\w+)* *\][ \t]*\r?$)", re.M
)
_DATE_FORMAT = re.compile(r"%[-_0^]?[A-Za-z](?![A-Za-z])")
_STRING_TAG, _NULL_TAG = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"
_IN_BRACKETS = "flow"  # the style of a value in [...] or {...}, where a comma would end it


class YamlCatalogue(Catalogue):
    zero_is_exact = True

    def parse(self) -> tuple[Document, Node | None]:
        import yaml

        document = opened(self.file, read_bytes(self.file))
        self._text, self._resolver = document.text, yaml.resolver.Resolver()
        self._aliases: list[Node] = []
        self._anchors: dict[str, Node] = {}
        tops = []
        try:
            events: Any = yaml.parse(
                _SYMBOL_IN_BRACKETS.sub(r"\1_", document.text), yaml.SafeLoader
            )
            for event in events:
                if isinstance(event, yaml.NodeEvent) and event.start_mark:
                    tops.append(self._node("", event.start_mark.index, event, events, (), False))
        except yaml.YAMLError as error:
            cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
            raise InputError(f"{self.file} is not valid YAML: {cause} Repair it there.") from None
        tops = [top for top in tops if top.kind is not Kind.EMPTY]
        if not tops:
            return document, None
        roots = [root for top in tops for root in top.children]
        is_locale = len(roots) == 1 and re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", roots[0].key)
        if not (is_locale and Language(roots[0].key).tag and roots[0].kind is not Kind.TEXT):
            raise InputError(
                f"{self.file} is YAML, but not a locale file as Rails has them, whose one top key "
                "is its language, such as en. Other YAML is not translated."
            )
        self.language = roots[0].key
        styles = Counter(node.style for node in roots[0].walk() if node.kind is Kind.TEXT)
        self._usual_style = styles.most_common(1)[0][0] if styles else None
        self._own_nodes = set(roots[0].walk())
        return document, roots[0]

    def with_language(self, language: str) -> list[Edit]:
        assert self.root
        key = re.compile(r"""["']?[\w-]+["']?""").match(self._text, self.root.start)
        spelled = (
            language if re.fullmatch(r"[a-z]{2,3}(-\w+)*", language) else Language(language).tag
        )
        return [(*key.span(), _spelled(spelled or language, ""))] if key else []

    def ready_for(self, source: Catalogue) -> list[Edit]:
        """Prepare the entries to be copied into another file.

        An alias cannot be copied into a file whose own entry lacks the anchor.
        """
        assert isinstance(source, YamlCatalogue)
        for alias in source._aliases:
            if "&" + source._text[alias.value[0] + 1 : alias.value[1]] not in self._text:
                alias.kind = Kind.FORBIDDEN
        return []

    def literal(self, node: Node, message: Inline, translation: str) -> str:
        style = node.style
        if self.root and node not in self._own_nodes and style != _IN_BRACKETS:
            style = style if self._usual_style is None else self._usual_style
        return _spelled(message.written(translation, str), style)

    def _node(
        self,
        key: str,
        start: int,
        event: Any,
        events: Iterator[Any],
        path: tuple[str, ...],
        in_brackets: bool,
    ) -> Node:
        """Return the node of the value that starts with `event`."""
        import yaml

        self.check_depth(len(path))
        first, last = event.start_mark.index, event.end_mark.index
        last = first + len(self._text[first:last].rstrip())  # a block's lines end with theirs
        node = Node(key, Kind.CONSTANT, start, last, (first, last))
        if isinstance(event, yaml.AliasEvent):
            self._aliases.append(node)
        elif isinstance(event, yaml.ScalarEvent):
            properties = _PROPERTIES.match(self._text, first, last)
            node.value = properties.end() if properties else first, last
            node.style = event.style or (_IN_BRACKETS if in_brackets else "")
            node.message = Message(whole_characters(event.value))
            node.kind = self._kind(event, (*path, key))
        else:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            node.kind = Kind.GROUP if is_mapping else Kind.LIST
            node.separator = "," if event.flow_style else ""
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                child_key, child_start = str(len(node.children)), child.start_mark.index
                if is_mapping:
                    if not isinstance(child, yaml.ScalarEvent):
                        line = child.start_mark.line + 1
                        raise InputError(f"{self.file}, line {line}: a key must be plain text.")
                    child_key, child = child.value, next(events)
                elif not event.flow_style:
                    child_start = self._text.rindex("-", 0, child_start)
                arguments = child, events, (*path, key), bool(event.flow_style)
                node.children.append(self._node(child_key, child_start, *arguments))
            closing: Any = child.end_mark
            node.end = closing.index if event.flow_style else node.children[-1].end
            node.value = first, node.end
            if len(node.children) > 1 or "%{count}" in self._text[first : node.end][:1000]:
                mark_plural(node)
            if merge := node.by_key().get("<<"):
                names = re.findall(r"\*([^\s,\[\]{}]+)", self._text[slice(*merge.value)])
                merged = [merge, *(self._anchors[name] for name in names if name in self._anchors)]
                node.inherited = {key for one in merged for key in {*one.by_key(), *one.inherited}}
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = node
        return node

    def _kind(self, event: Any, path: tuple[str, ...]) -> Kind:
        import yaml

        tag = event.tag or self._resolver.resolve(yaml.ScalarNode, event.value, event.implicit)
        is_symbol = not event.style and self._text.startswith(":", event.start_mark.index)
        is_format = not {"formats", "format"}.isdisjoint(path) and _DATE_FORMAT.search(event.value)
        if tag == _NULL_TAG:
            return Kind.EMPTY
        if tag not in (_STRING_TAG, "!") or is_symbol or is_format:
            return Kind.CONSTANT
        return kind_of(event.value)


def _spelled(text: str, style: str) -> str:
    """Return a scalar in that style or, if the text cannot be written so, in double quotes."""
    import yaml

    is_one_line = re.sub("[\u00a0\u202f]", " ", text).isprintable()
    if style == "'" and is_one_line:
        return "'" + text.replace("'", "''") + "'"
    is_plain = is_one_line and text[:1].isalpha() and not re.search(r":( |$)| #| $", text)
    if style == _IN_BRACKETS:
        is_plain = is_plain and not re.search(r"[,:?\[\]{}]", text)
    if style in ("", _IN_BRACKETS) and is_plain and text.lower() not in ("y", "n"):
        tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text.lower(), (True, False))
        if tag == _STRING_TAG:  # and not such a word as "no"
            return text
    quoted = json.dumps(text, ensure_ascii=False)
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda c: f"\\u{ord(c[0]):04x}", quoted
    )
