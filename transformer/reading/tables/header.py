"""Tell a table's header from its pairs, and what a column's name says about it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from transformer.reading.request import Request
from transformer.reading.tables import review
from transformer.text.languages import Language, language_named_by

Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells

MAX_TITLE_ROWS = 20

# The first role that a name mentions is its role: `source_id` is about the text, not the text.
_ROLES = {
    "about": "id ids idx index key guid uuid nr num number lang language locale score date url "
    "note notes comment comments context tag tags category domain split author license licence "
    "attribution status unnamed",
    "source": "source sources src in input inputs original question prompt front article document "
    "msgid incorrect wrong misspelled misspelling noisy spelling grapheme graphemes",
    "target": "target targets tgt trg out output outputs translation translations translated "
    "answer response completion back reference summary msgstr correct corrected correction clean "
    "pronunciation phoneme phonemes ipa transliteration definition meaning headline highlights",
    "text": "text texts sentence sentences sent segment phrase word term string column col label "
    "segments phrases words terms strings",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
# Column names in other languages. A row that has a word and its own translation stays a pair.
_IN_ENGLISH = {
    foreign: english
    for english, words in {
        "source": "quelle quelltext ausgangstext fuente origen fonte origem sorgente bron источник",
        "original": "originale originaltext origineel oryginał оригинал 原文",
        "target": "ziel zieltext cible destino destinazione doel",
        "translation": "übersetzung traduction traducción traduccion tradução traduzione vertaling "
        "tłumaczenie översättning перевод 译文 翻译 翻訳 訳文",
    }.items()
    for foreign in words.split()
}
_NUMBER = re.compile(r"[-+]?[\d.,]+")


@dataclass(frozen=True)
class Heading:
    """What a column's name says. It is `usual` if every word is a language or a column word."""

    role: str | None = None
    language: str | None = None
    usual: bool = False


def fold(name: str) -> str:
    """Return a name without the differences of case, spaces and underscores."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def heading(name: str, request: Request) -> Heading:
    name = name.strip()
    if not name or len(name) > 60:
        return Heading()
    if review.IS_NAME.fullmatch(name):
        return Heading("about", usual=True)
    wanted = {fold(code): code for code in (request.source_lang, request.target_lang) if code}
    if language := language_named_by(name) or wanted.get(fold(name)):
        return Heading("about" if fold(name) == "id" else None, language, usual=True)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", name).casefold()
    words = re.split(r"[\s_()\[\]:#/-]+|\.(?=\w)", spaced)
    words = [_IN_ENGLISH.get(word, word) for word in words if word]
    roles = {_ROLE_OF.get(word) for word in words}
    others = [word for word in words if word not in _ROLE_OF and not word.isdigit()]
    joined = "-".join(others)
    language = language_named_by(joined) or wanted.get(fold(joined))
    if not language and 2 <= len(others) <= 3 and name[-1] not in ".!?":
        named = [tag for word in others if len(word) > 3 and (tag := language_named_by(word))]
        if named or (len(others) == 2 and all(len(word) > 3 for word in others)):
            return Heading(language=named[-1] if named else None)  # Brazilian Portuguese
    role = next((role for role in _ROLES if role in roles), None)
    return Heading(role, language, usual=bool(language or (role and not others)))


def filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip() and not review.IS_MARK.fullmatch(cell)]


def find_header(rows: Sequence[Row], request: Request) -> int | None:
    """Return the place of the header among the first rows, none of which is empty.

    Only the first full row can be the header. Shorter ones above it are a title.
    """
    counts = Counter(len(filled(cells)) for _, cells in rows)
    usual_count = max(counts.most_common(1)[0][0] if counts else 0, 2)
    is_below_text = False
    for place, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        names = filled(cells)
        if _are_column_numbers(names, rows[place + 1 :]):
            return place
        # Short words are codes too: "It, Es" is a pair, and so is "to, zu" below other text.
        wordlike = is_below_text or all(name.istitle() for name in names)
        expected = {"en", request.source_lang, request.target_lang}
        clear = any(len(name) > 3 or name.lower() in expected for name in names)
        if (clear or not wordlike) and _is_header(names, request):
            return place
        # As in "English version, French version". A translation would name one language twice.
        named = [] if is_below_text else [heading(name, request).language for name in names]
        if clear and len(set(named)) > 1 and all(named) and any(" " in name for name in names):
            return place
        if len(names) >= usual_count:
            return _unmistakable_header(rows, place, request)
        is_below_text = is_below_text or len(names) > 1
    return None


def _unmistakable_header(rows: Sequence[Row], title: int, request: Request) -> int | None:
    """Find a header below a title that fills a row too, as one with a comma does.

    It must be no likely pair: two languages' full names, or "source" and "target".
    """
    for place in range(title + 1, min(title + 4, len(rows))):
        names = [name for name in filled(rows[place][1]) if len(name) > 3]
        said = [heading(name, request) for name in names]
        languages = {one.language for one in said if one.usual and one.language}
        starts = {fold(name)[:6] for name, one in zip(names, said, strict=True) if one.usual}
        if len(languages) >= 2 or (place == title + 1 and starts >= {"source", "target"}):
            return place
    return None


def _are_column_numbers(names: list[str], below: Sequence[Row]) -> bool:
    """Return whether a row only numbers the columns.

    pandas calls columns 0, 1 and so on. In a table of numbers, such a row is a pair.
    """
    if len(names) < 2 or names != [str(number) for number in range(len(names))]:
        return False
    numeric = sum(all(_NUMBER.fullmatch(cell) for cell in filled(cells)) for _, cells in below)
    return numeric < len(below) / 2


def _is_header(names: list[str], request: Request) -> bool:
    known, sides = {fold(name) for name in names}, [fold(side) for side in request.columns or ()]
    asked = {part for side in sides for part in ([side] if side in known else side.split("+"))}
    asked = {part for part in asked if not part.isdecimal()}
    if len(names) < 2:
        return False
    if asked and asked <= known:
        return True
    # One thing said twice, as in "German, Deutsch" or "Text, Text", is a translation.
    meanings = set()
    for name in names:
        said = heading(name, request)
        if said.usual:
            word = _IN_ENGLISH.get(fold(name), fold(name))
            meanings.add((said.language, said.role) if said.language else word)
    return len(meanings) >= 2 or (len(names) > 2 and fold(names[0]) == "id")


def find_any_header(rows: Sequence[Row], request: Request) -> int | None:
    """Find the header of a table that may lack its target column. The source's name suffices."""
    if (place := find_header(rows, request)) is not None:
        return place
    asked = request.columns and not request.columns[0].isdecimal() and fold(request.columns[0])
    for place, (_, cells) in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if asked:
            if asked in map(fold, cells):
                return place
            continue
        headings = [heading(name, request) for name in filled(cells)]
        source_lang = Language(request.source_lang or "")
        names_the_source = any(h.usual and source_lang.places_in([h.language]) for h in headings)
        is_lone_name = len(headings) == 1 and headings[0].usual and not headings[0].language
        if (place < 3 and names_the_source) or (place == 0 and is_lone_name):
            return place
    return None


def names_a_language(rows: Sequence[Row]) -> bool:
    names = (name for _, cells in rows[:3] for name in cells if len(name) > 3 or name == "en")
    return any((said := heading(name, Request())).usual and said.language for name in names)
