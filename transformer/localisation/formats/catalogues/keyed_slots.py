"""The entries that a keyed file's translation should have, with its language's plural forms."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from transformer.localisation.formats.catalogues.keyed import Catalogue, Kind, Node, plural_keys
from transformer.localisation.formats.inline import Inline
from transformer.text.segments import Segment


@dataclass(eq=False)
class Slot:
    """An entry that the translation should have."""

    key: str
    node: Node  # the source's entry that it is made from
    message: Inline | None = None
    segment: Segment | None = None
    plural: tuple[Node, ...] = ()  # the source's forms, if it is one form of the translation
    is_rare: bool = False  # a form for millions or fractions, which apps do without
    children: list["Slot"] = field(default_factory=list)
    literal: str | None = None  # once it is translated

    def texts(self) -> Iterator["Slot"]:
        if self.segment:
            yield self
        for child in self.children:
            yield from child.texts()


def slot_for(node: Node, source: Catalogue, language: str | None) -> Slot:
    """Return what the translation should have for a node, with the target's plural forms."""
    if node.kind is Kind.TEXT and node.message:
        return Slot(node.key, node, node.message, node.message.segment())
    slot = Slot(node.key, node)
    if node.kind not in (Kind.GROUP, Kind.LIST):
        return slot
    plurals = node.forms()
    for child in node.children:
        forms = plurals[child.form.stem, child.form.scheme] if child.form else {}
        if child not in forms.values() or forms["other"].kind is not Kind.TEXT:
            slot.children.append(slot_for(child, source, language))
        elif child is next(iter(forms.values())):
            slot.children += _plural_slots(forms, source, language)
    return slot


def _plural_slots(forms: dict[str, Node], source: Catalogue, language: str | None) -> list[Slot]:
    other, members = forms["other"], tuple(forms.values())
    assert other.form and other.message
    rule = plural_keys(language, other.form.stem, other.form.scheme)
    unchanged = list(members) if rule is None else []
    if rule and source.zero_is_exact and "zero" in forms:
        unchanged = [forms["zero"]]
    slots = [
        dataclasses.replace(slot_for(node, source, None), plural=members) for node in unchanged
    ]
    if rule is None:
        return slots
    plurals, keys = rule
    one = forms.get("one") if other.form.scheme != "ordinal" else None
    singular = one.message if one and one.kind is Kind.TEXT else None
    by_key = {node.key: node for node in members}
    for form, key in enumerate(keys):
        if all(slot.key != key for slot in slots):
            segment = plurals.segment(
                form, singular.segment() if singular else None, other.message.segment()
            )
            message = (
                singular if singular and segment.text == singular.segment().text else other.message
            )
            slots.append(Slot(key, by_key.get(key, other), message, segment, members))
            slots[-1].is_rare = form not in plurals.everyday_forms
    return slots


def by_plural(slots: list[Slot]) -> Iterator[list[Slot]]:
    """Yield each slot by itself, but the forms of a plural together."""
    for _, group in itertools.groupby(slots, lambda slot: slot.plural or slot):
        yield list(group)
