"""`.NAME.origins`: which source each entry of a keyed file was translated from, and by whom.

After the version, each line has a key, the hash of its source and, if we wrote the entry, the hash
of what we wrote. docs/localisation.md describes the format.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from transformer.errors import InputError
from transformer.localisation.formats.units import Status
from transformer.reading.packing import File
from transformer.storage import files

VERSION = "transformer-origins 1"
_LINE = re.compile(r'(\[(?:".*")?\])\s+([\da-f]{12})((?:\s+[\da-f]{12})*)\s*')


class Origin(NamedTuple):
    source: str
    outputs: frozenset[str] = frozenset()  # two, while the file is being replaced


Origins = dict[tuple[str, ...], Origin]


def of_person(source: str) -> Origin:
    return Origin(_hash(source))


def of_output(source: str, text: str) -> Origin:
    return Origin(_hash(source), frozenset([_hash(text)]))


def of_stand_in(source: str, text: str) -> Origin:
    """Return the origin of source text that was left in a translation's place."""
    return of_output(source, f"\0{text}")


def is_ours(origin: Origin | None, text: str) -> bool:
    return bool(origin and origin.outputs and origin.outputs & {_hash(text), _hash(f"\0{text}")})


def is_current(origin: Origin | None, source: str) -> bool:
    return origin is not None and origin.source == _hash(source)


def state_of(origin: Origin | None, source: str, text: str) -> Status:
    """Return who wrote a text, and whether its source has changed since."""
    if origin is None:
        return Status.REVIEWED
    if not is_ours(origin, text):
        return Status.REVIEWED if is_current(origin, source) else Status.OUTDATED
    if _hash(text) not in origin.outputs:
        return Status.EMPTY
    return Status.OURS if is_current(origin, source) else Status.OURS_OUTDATED


def while_writing(old: Origins, new: Origins) -> Origins:
    """Return a record that is safe with the old file and with the new, if the work ends between."""
    both = {
        key: Origin(old[key].source, old[key].outputs | new[key].outputs)
        for key in old.keys() & new
    }
    return old | new | both


def read(file: File) -> Origins:
    path = _beside(file.path)
    if file.member or not path.is_file():
        return {}
    version, *lines = path.read_text("utf-8-sig", "replace").splitlines() or [""]
    record: Origins = {}
    number = 1
    try:
        if version.strip() != VERSION:
            raise ValueError
        for number, line in enumerate(lines, 2):  # noqa: B007
            if not line.strip():
                continue
            if (
                not (found := _LINE.fullmatch(line))
                or (key := tuple(json.loads(found[1]))) in record
            ):
                raise ValueError
            record[key] = Origin(found[2], frozenset(found[3].split()))
    except (ValueError, TypeError):
        line = [version, *lines][number - 1]
        if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            cause = "has a merge conflict. Keep the line of the branch whose translation you keep"
        elif line.startswith(VERSION[:-1]):
            cause = "is of a later release. Upgrade transformer-nmt"
        else:
            cause = "is damaged. Restore it, for without it all entries count as a person's"
        raise InputError(f"{path}, line {number} {cause}.") from None
    return record


def write(file: Path, record: Origins) -> None:
    lines = sorted(
        " ".join([json.dumps(key), origin.source, *sorted(origin.outputs)])
        for key, origin in record.items()
    )
    files.write_bytes(_beside(file), "\n".join([VERSION, *lines, ""]).encode())


def hashes(origin: Origin) -> str:
    """Return an origin as a comment spells it, for a format that can hold its own."""
    return " ".join([origin.source, *origin.outputs])


def _beside(file: Path) -> Path:
    return file.with_name(f".{file.name}.origins")


def _hash(text: str) -> str:
    """Return a short hash. How apostrophes are quoted depends on the file, so they do not count."""
    return hashlib.sha256(text.replace("'", "").encode(errors="replace")).hexdigest()[:12]
