"""A keyed file beside its translation: the state of each entry, and the document that follows."""

import fnmatch
from collections.abc import Iterator, Sequence

from transformer.localisation.formats import origins
from transformer.localisation.formats.catalogues.keyed import Catalogue, Key, Kind, Node, joined
from transformer.localisation.formats.catalogues.keyed_slots import Slot, by_plural, slot_for
from transformer.localisation.formats.catalogues.keyed_writing import Writer, checked_result
from transformer.localisation.formats.origins import Origins
from transformer.localisation.formats.units import Document, Edit, Filled, Status, Unit, judged
from transformer.reading.request import Request
from transformer.text.segments import Entry

_TO_TRANSLATE = Status.EMPTY, Status.OURS_OUTDATED
_WORST_FIRST = Status.UNFIT, Status.OUTDATED, *_TO_TRANSLATE, Status.COPIED, Status.OURS


def translation_of(source: Catalogue, target: Catalogue | None, request: Request) -> Document:
    """Return the document of a new file, or of the existing `target` with what it lacks."""
    request.check_declared(source.file, source.language, target.language if target else None)
    base = target or source
    document = Document(base.document.text, base.document.encode)
    if source.root is None:
        return document
    survey = _Survey(source.as_source(), target, request)
    renaming = source.with_language(request.target_lang) if request.target_lang else []
    document.units, document.origins = list(survey.units), survey.origins(survey.before)
    document.approved_origins = survey.approved_origins

    def finish(filled: Filled) -> Sequence[Edit]:
        for unit, translations in filled.items():
            for slot, translation in zip(survey.units[unit], translations, strict=True):
                assert translation and slot.message and slot.node.message
                slot.literal = base.literal(slot.node, slot.message, translation.text)
                as_spelled = source.document.text[slice(*slot.node.value)]
                is_same = translation.text == slot.node.message.segment().text
                if is_same and not target and as_spelled != '""':
                    slot.literal = as_spelled
        edits = Writer(source, target, renaming).file_edits(survey.root)
        if edits or not target:
            document.origins = survey.origins(checked_result(base, edits, bool(target)).texts())
        return edits

    document.finish = finish
    return document


def reviewed_entries(source: Catalogue, target: Catalogue, request: Request) -> Iterator[Entry]:
    """Yield the translations that a person made of the present source, to learn from or reuse."""
    if source.root and request.edition > 1:
        survey = _Survey(source.as_source(), target, request)
        for node in survey.untrusted:
            node.clear()
        what = "translations that are machine output, out of date or faulty"
        request.left_out(target.file, len(survey.untrusted), what)
    return joined(source, target, request).entries(target.file, request)


class _Survey:
    """Gives each entry its state. Those that are to be translated again are cleared in the tree."""

    def __init__(self, source: Catalogue, target: Catalogue | None, request: Request) -> None:
        assert source.root
        self._request, self._known = request, origins.read(target.file) if target else {}
        self.root = slot_for(source.root, source, request.target_lang)
        self.before = target.texts() if target else {}
        self.untrusted: list[Node] = []
        self._slots: dict[Key, Slot] = {}  # of each text that the translation should have
        self._stand_ins: set[Key] = set()
        self.units: dict[Unit, list[Slot]] = {}  # each with the slots that it is to fill
        if self.root.segment:  # the file is one string
            self.units[Unit(0, sources=[self.root.segment])] = [self.root]
        self._add_units(self.root, target.root if target else None, ())

    def origins(self, texts: dict[Key, Node]) -> Origins:
        """Return the record for a translation with these texts."""
        record = {key: self._known[key] for key in texts.keys() & self._known.keys()}
        for key in texts.keys() & self._slots.keys():
            slot, text = self._slots[key], texts[key].text
            if slot.literal is not None:
                record[key] = origins.of_output(_source_of(slot), text)
            elif key not in self.before or text != _text_of(self.before[key]):
                record[key] = origins.of_stand_in(_source_of(slot), text)
            else:
                record.setdefault(key, origins.of_person(_source_of(slot)))
        return record

    def approved_origins(self) -> Origins:
        record = self.origins(self.before)
        for key in record.keys() & self._slots.keys() - self._stand_ins:
            if not self._is_ignored(key):
                record[key] = origins.of_person(_source_of(self._slots[key]))
        return record

    def _add_units(self, parent: Slot, existing: Node | None, path: Key) -> None:
        if existing and parent.node.kind is Kind.LIST and not self._fits(parent, existing, path):
            return
        targets = existing.by_key() if existing else {}
        for slots in by_plural(parent.children):
            slot, found = slots[0], targets.get(slots[0].key)
            key, is_missing = (*path, slot.key), found is None or found.kind is Kind.EMPTY
            if existing and found is None and slot.key in existing.inherited:
                continue
            if slot.children and (is_missing or (found and found.kind in (Kind.GROUP, Kind.LIST))):
                self._add_units(slot, found or None, key)
            elif any(one.segment for one in slots):
                self._add_unit([one for one in slots if one.segment], existing, targets, path)
            elif slot.node.kind is Kind.CONSTANT and slot.node.message and found is None:
                self.units[Unit(".".join(key), Status.CONSTANT)] = []
        wanted = {slot.key for slot in parent.children} | parent.node.by_key().keys()
        for node in targets.values():
            # Translators add forms that a rule does not ask for, such as one for zero.
            if not (node.key in wanted or node.key in parent.node.inherited or node.form):
                for key, text in node.texts((*path, node.key)):
                    self.units[Unit(".".join(key), Status.GONE, offset=text.start)] = []

    def _add_unit(
        self, slots: list[Slot], parent: Node | None, targets: dict[str, Node], path: Key
    ) -> None:
        """Add the unit of one string, or of all the forms of a plural."""
        self._slots |= {(*path, slot.key): slot for slot in slots}
        if self._is_ignored((*path, slots[0].key)):
            return
        gaps, found = [], []
        for slot in slots:
            node = targets.get(slot.key)
            state, fault = self._state(slot, node, (*path, slot.key))
            if node and node.kind is Kind.TEXT and state is not Status.REVIEWED:
                self.untrusted.append(node)
            if state in _TO_TRANSLATE:
                gaps.append(slot)
                if node:
                    node.clear()
            if not (slot.is_rare and state is Status.EMPTY):
                found.append((state, fault, slot.key, node or parent))
        order = {state: rank for rank, state in enumerate(_WORST_FIRST)}
        state, fault, name, node = min(found, key=lambda one: order.get(one[0], len(order)))
        unit = Unit(
            ".".join((*path, name)),
            state,
            [slot.segment for slot in gaps if slot.segment],
            lambda all_forms: () if all(all_forms) else None,
            fault=fault,
            offset=node.start if node else 0,
        )
        self.units[unit] = gaps

    def _state(self, slot: Slot, node: Node | None, key: Key) -> tuple[Status, str]:
        if node is None or node.kind is Kind.EMPTY:
            return Status.EMPTY, ""
        if node.kind is not Kind.TEXT:
            return Status.REVIEWED, ""
        state = origins.state_of(self._known.get(key), _source_of(slot), node.text)
        if state is Status.EMPTY:
            self._stand_ins.add(key)
        sources = [form.text for form in slot.plural] or [slot.node.text]
        return judged(state, sources, [node.text], self._request)

    def _fits(self, parent: Slot, existing: Node, path: Key) -> bool:
        """Return whether a list's items can be told by their places. If not, say so in a unit."""
        items, wanted = existing.children, parent.children
        if len(items) in (0, len(wanted)) or self._is_ignored(path):
            return True
        texts = dict(existing.texts(path))
        if all(origins.is_ours(self._known.get(key), node.text) for key, node in texts.items()):
            existing.clear()  # so it is written anew
            return True
        sources = {(*path, slot.key): _source_of(slot) for slot in wanted if slot.segment}
        if len(items) < len(wanted) and all(
            origins.is_current(self._known.get(key), sources.get(key, "")) for key in texts
        ):
            return True  # the source has only grown at its end
        existing.is_left_alone = True
        fault = f"the list has {len(items)} items, and its source {len(wanted)}"
        self.units[Unit(".".join(path), Status.UNFIT, fault=fault, offset=existing.start)] = []
        return False

    def _is_ignored(self, key: Key) -> bool:
        """Return whether a pattern matches the key, or that of a group around it."""
        if not self._request.ignored_keys:
            return False
        parts = [part.removeprefix("plurals ").removeprefix("string-array ") for part in key]
        names = [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
        return any(fnmatch.filter(names, pattern) for pattern in self._request.ignored_keys)


def _source_of(slot: Slot) -> str:
    return slot.message.shown() if slot.message else ""


def _text_of(node: Node) -> str:
    """Return an entry's text, also if it has been cleared."""
    return node.message.shown() if node.message else ""
