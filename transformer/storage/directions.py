"""Which of a model's directions serves the languages that a user asks for."""

import dataclasses

from transformer.errors import InputError
from transformer.storage.record import ANY_LANGUAGE, Record, Tags
from transformer.text.languages import Language


def toward(record: Record, source: str | None, target: str | None, name: object) -> Record:
    """Return the record with that direction chosen. A missing language means the usual one."""
    as_asked = dataclasses.replace(
        record, source_lang=source or record.source_lang, target_lang=target or record.target_lang
    )
    is_usual = source in (None, record.source_lang) and target in (None, record.target_lang)
    if record.tags is not None and is_usual:
        return as_asked
    found = _ways(record, source or record.source_lang, target or record.target_lang)
    usual_serves = (
        record.tags is not None
        and _is_served(source, record.source_lang, to_read=True)
        and _is_served(target, record.target_lang, to_read=False)
    )
    if not found and not usual_serves:  # as when --target-lang alone asks for the way back
        found = _ways(record, source, target)
    if len(found) == 1:
        a, b, tags = found[0]
        return dataclasses.replace(record, source_lang=a, target_lang=b, tags=tags)
    if usual_serves:
        return as_asked
    usual = f"{record.source_lang or 'its source'} to {record.target_lang or 'its target'}"
    has = "; ".join(map(str, record.directions)) or usual
    if found:
        raise InputError(f"{name} translates {has}. Choose with --source-lang and --target-lang.")
    asked = "".join(f" {w} {c}" for w, c in (("from", source), ("into", target)) if c)
    raise InputError(f"{name} does not translate{asked}. It translates {has}.")


def _ways(
    record: Record, source: str | None, target: str | None
) -> list[tuple[str | None, str | None, Tags]]:
    return [
        (a, b, first + second)
        for group in record.directions
        for a, first in _serving(source, group.sources, to_read=True)
        for b, second in _serving(target, group.targets, to_read=False)
    ]


def _serving(
    wanted: str | None, offered: dict[str, Tags], to_read: bool
) -> list[tuple[str | None, Tags]]:
    """Return the languages that could be meant, with their tags. The user's spelling is kept."""
    if ANY_LANGUAGE in offered:
        return [(wanted, offered[ANY_LANGUAGE])]
    if wanted is None:
        return list(offered.items())
    code = Language(wanted).closest(offered, to_read)
    return [(wanted, offered[code])] if code else []


def _is_served(wanted: str | None, offered: str | None, to_read: bool) -> bool:
    return not (wanted and offered) or Language(wanted).closest([offered], to_read) is not None
