"""The edits that write the translation of a keyed file: a new one, or one that exists.

Either way an entry is made from the source's own text, with its value replaced. So whatever else
it has, such as attributes or a description, comes along without a format having to know of it.
"""

import contextlib
import itertools
import re

from transformer.errors import InputError
from transformer.localisation.formats.catalogues.keyed import Catalogue, Key, Kind, Node
from transformer.localisation.formats.catalogues.keyed_slots import Slot, by_plural
from transformer.localisation.formats.units import (
    LINE_END,
    Edit,
    line_end,
    spliced,
)
from transformer.reading.packing import Held

_COMMENT_TO_LINE_END = re.compile(r"[ \t]*(?:(?:#|//).*?|/\*.*?\*/|<!--.*?-->)?[ \t]*(?=[\r\n]|\Z)")


class Writer:
    def __init__(self, source: Catalogue, target: Catalogue | None, renaming: list[Edit]) -> None:
        self._source, self._target, self._renaming = source, target, renaming
        self._source_text = source.document.text
        self._text = (target or source).document.text
        self._line_end = line_end(self._text if LINE_END.search(self._text) else self._source_text)
        self._source_step = _indent_step(source)
        self._step = (_indent_step(target) if target else "") or self._source_step
        self._joint = None
        for node in target.root.walk() if target and target.root else ():
            if node.kind is Kind.TEXT and node.key_end is not None:
                self._joint = self._text[node.key_end : node.value[0]]
                break

    def file_edits(self, root: Slot) -> list[Edit]:
        target = self._target
        if target and target.root and (target.root.children or target.root.inside is not None):
            preparation = target.ready_for(self._source)
            edits = self._additions(root, target.root)
            return [*preparation, *edits] if edits else []
        edits = [*(self._translated(root, must_stay=False, is_root=True) or []), *self._renaming]
        if target is None:
            return edits
        if target.root is None:
            gap = self._line_end if self._text.strip() and self._text[-1] not in "\r\n" else ""
            new = spliced(self._source_text, edits).lstrip("\ufeff")
            return [(len(self._text), len(self._text), gap + new)]
        new = spliced(self._source_text, edits, root.node.start, root.node.end)
        return [(target.root.start, target.root.end, LINE_END.sub(self._line_end, new))]

    def _translated(self, slot: Slot, must_stay: bool, is_root: bool = False) -> list[Edit] | None:
        """Return the edits that turn the source's entry into the slot's; None to leave it out."""
        node = slot.node
        if node.kind is Kind.FORBIDDEN:
            return None
        may_go = not (must_stay or is_root) and (
            self._source.falls_back or self._target is not None
        )
        texts = list(slot.texts())
        if may_go and texts and all(text.literal is None for text in texts):
            return None
        edits: list[Edit] = []
        if slot.key != node.key and node.form:
            old, new = (key[len(node.form.stem) :] for key in (node.key, slot.key))
            start = self._source_text.rfind(old, node.start, node.value[0])
            edits.append((start, start + len(old), new))
        if slot.literal is not None:
            edits.append((*node.value, slot.literal))
            if self._joint is not None and node.key_end is not None:
                edits.append((node.key_end, node.value[0], self._joint))
        must_stay |= node.kind is Kind.LIST
        kept: set[Node] = set()
        for slots in by_plural(slot.children):
            if [one.key for one in slots] == [one.key for one in slots[0].plural or slots]:
                for child in slots:
                    if (child_edits := self._translated(child, must_stay)) is not None:
                        edits += child_edits
                        kept.add(child.node)
            elif entries := list(filter(None, (self._entry(one, must_stay) for one in slots))):
                first = slots[0].plural[0]  # the target's forms take the place of the source's
                between = node.separator + _gap_before(self._source_text, first)
                edits.append((first.start, first.end, between.join(entries)))
                kept.add(first)
        return edits + _removals(self._source_text, node, kept) if slot.children else edits

    def _entry(self, slot: Slot, must_stay: bool) -> str | None:
        edits = self._translated(slot, must_stay)
        if edits is None:
            return None
        return spliced(self._source_text, edits, slot.node.start, slot.node.end)

    def _additions(self, parent: Slot, existing: Node) -> list[Edit]:
        """Return the edits that give an existing group its missing and empty entries."""
        targets, edits = existing.by_key(), []
        following = dict(itertools.pairwise(existing.children))
        must_stay = existing.kind is Kind.LIST
        additions: dict[Node | None, list[Slot]] = {}  # by the entry that they follow
        neighbour = None
        for slot in {slot.key: slot for slot in parent.children}.values():
            found = targets.get(slot.key)
            if slot.node.kind is Kind.METADATA:
                if neighbour and found is following.get(neighbour) and neighbour not in additions:
                    neighbour = found or neighbour
                continue
            if found is None and slot.key in existing.inherited:
                continue
            if found is None:
                additions.setdefault(neighbour, []).append(slot)
                continue
            neighbour = found
            if found.is_left_alone:
                continue
            if found.children:
                edits += self._additions(slot, found) if slot.children else []
            elif slot.literal is not None and found.value[0] < found.value[1]:
                edits.append((*found.value, slot.literal))
            elif any(text.literal is not None for text in slot.texts()):
                entry = self._moved(slot, _indent(self._text, found.start), must_stay)
                edits.append((found.start, found.end, entry or ""))
        for neighbour, slots in additions.items():
            edits += self._insertion(existing, neighbour, slots, must_stay)
        return edits

    def _insertion(
        self, parent: Node, neighbour: Node | None, slots: list[Slot], must_stay: bool
    ) -> list[Edit]:
        """Return the edit that puts entries after `neighbour`, or else before all the others."""
        text = self._text
        sibling = neighbour or (parent.children[0] if parent.children else None)
        indent = _indent(text, sibling.start) if sibling else self._step
        entries = list(filter(None, (self._moved(slot, indent, must_stay) for slot in slots)))
        if not entries:
            return []
        gap = (
            _gap_before(text, sibling) if sibling and parent.separator else self._line_end + indent
        )
        new = (parent.separator + gap).join(entries)
        if neighbour:
            comment = not parent.separator and _COMMENT_TO_LINE_END.match(text, neighbour.end)
            at = comment.end() if comment else neighbour.end
            return [(at, at, parent.separator + gap + new)]
        if sibling:
            return [(sibling.start, sibling.start, new + parent.separator + gap)]
        at = parent.inside or 0
        before = gap if text[:at].strip("\ufeff") else ""
        after = "" if LINE_END.match(text, at) else self._line_end
        return [(at, at, before + new + after)]

    def _moved(self, slot: Slot, indent: str, must_stay: bool) -> str | None:
        """Return a slot's entry with the indentation and the line ends of the existing file."""
        if (entry := self._entry(slot, must_stay)) is None:
            return None
        own_indent = _indent(self._source_text, slot.node.start)
        first, *others = LINE_END.split(entry)
        lines = [first]
        for line in others:
            content = line.lstrip(" \t")
            deeper = line[: len(line) - len(content)].removeprefix(own_indent)
            deeper = deeper.replace(self._source_step, self._step) if self._source_step else deeper
            lines.append(indent + deeper + content if content else "")
        return self._line_end.join(lines)


def _indent(text: str, position: int) -> str:
    """Return the spaces before `position` on its line, if nothing else stands there."""
    start = position
    while start and text[start - 1] in " \t":
        start -= 1
    return text[start:position] if text[start - 1 : start] in "\r\n\ufeff" else ""


def _gap_before(text: str, node: Node) -> str:
    """Return what to write between this entry and a new one: a new line if it starts one."""
    indent = _indent(text, node.start)
    before = text[max(node.start - len(indent) - 2, 0) : node.start - len(indent)]
    if before.endswith(("\r", "\n")):
        return (before if before == "\r\n" else before[-1]) + indent
    return " " if text[node.start - 1] == " " or text[node.end : node.end + 2] == ", " else ""


def _indent_step(catalogue: Catalogue) -> str:
    """Return what a file adds to the indentation for each level."""
    root, text = catalogue.root, catalogue.document.text
    return _indent(text, root.children[0].start) if root and root.children else ""


def _removals(text: str, parent: Node, kept: set[Node]) -> list[Edit]:
    """Return the edits that remove all other children, each with its comma or its line."""
    children, edits = parent.children, []
    last_kept = max((i for i, child in enumerate(children) if child in kept), default=-1)
    for i, child in enumerate(children):
        if child in kept:
            continue
        if not parent.separator:
            gap = _gap_before(text, child)
            edits.append((max(child.start - len(gap), 0), child.end, ""))
        elif i < last_kept:
            edits.append((child.start, children[i + 1].start, ""))
        else:
            edits.append((children[i - 1].end if i else child.start, child.end, ""))
    return edits


def checked_result(catalogue: Catalogue, edits: list[Edit], keeps_texts: bool) -> Catalogue:
    """Parse the result, so that an unusual layout can never cost a file or a translation."""
    file, document = catalogue.file, catalogue.document
    content = document.encode(spliced(document.text, edits))
    with contextlib.suppress(InputError):
        result = type(catalogue)(Held(file.path, file.encoding, content=content))
        if not keeps_texts or _texts(catalogue) <= _texts(result):
            return result
    raise InputError(
        f"The translations cannot be written in the layout of {file}, so nothing was written. "
        "Put each entry on a line of its own, in the source and in the translation."
    )


def _texts(catalogue: Catalogue) -> set[tuple[Key, str]]:
    # A new entry may reveal the file's syntax, and so change how its apostrophes are read.
    return {(key, node.text.replace("'", "")) for key, node in catalogue.texts().items()}
