"""TMX translation memories."""

from collections.abc import Iterator
from functools import cache
from itertools import islice

from transformer.errors import InputError
from transformer.localisation.formats.xml_codes import segment_entries
from transformer.reading.packing import File
from transformer.reading.request import SAMPLE_SIZE, OtherLanguage, Pair, Request
from transformer.reading.text import checked
from transformer.reading.xml_stream import Element, elements
from transformer.text.languages import Language

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(file: File, request: Request) -> Iterator[Pair]:
    seen, declared = _survey(file)
    if not seen:
        return
    source_lang, target_lang = _languages(file, seen, declared, request)

    @cache
    def place(wanted: str, other: str, codes: tuple[str, ...]) -> int | None:
        """Return which of a unit's variants is in the wanted language."""
        places = Language(wanted or "").places_in(codes)
        if "-" in (Language(wanted).tag or "") and any(
            Language(wanted).is_same_variant(c) for c in seen
        ):
            # Who asks for pt-BR from a file that has it does not want pt-PT as well.
            places = [
                i for i in places if codes[i] in (Language(wanted).tag, Language(wanted).base)
            ]
        places = [i for i in places if not Language(codes[i]).is_same_variant(other)]
        if len({codes[i] for i in places}) > 1:
            raise _open_choice(file, [codes[i] for i in places])
        return places[0] if places else None

    units = untranslated = 0
    for unit in elements(file, "tu"):
        units += 1
        codes, segments = _variants(unit)
        source = place(source_lang, target_lang, codes)
        target = place(target_lang, source_lang, codes)
        if source is None or target is None or source == target:
            untranslated += 1
        else:
            request.place = unit.sourceline
            sides = segments[source], segments[target]
            for entry in segment_entries(file, *sides, request.verbatim):
                yield checked(entry.source, file), checked(entry.target, file)
    if untranslated == units:
        raise OtherLanguage(
            f"{file} has no unit with both {source_lang} and {target_lang}. It has "
            f"{', '.join(seen)}: choose two with --source-lang and --target-lang."
        )
    request.left_out(file, untranslated, f"units without both {source_lang} and {target_lang}")


def _variants(unit: Element) -> tuple[tuple[str, ...], list[Element]]:
    codes, segments = [], []
    for variant in unit.iterchildren("{*}tuv"):
        code = variant.get(_XML_LANG) or variant.get("lang")  # the latter until TMX 1.2
        segment = next(variant.iterchildren("{*}seg"), None)
        if code and segment is not None:
            codes.append(Language(code).tag or code)
            segments.append(segment)
    return tuple(codes), segments


def _survey(file: File) -> tuple[list[str], str | None]:
    """Return the languages of the first units, and the source language that the header declares."""
    seen: dict[str, None] = {}
    declared = None
    start = elements(file, "header", "tu")
    # Untranslated units may fill the whole sample, so it grows until it shows two languages.
    while len(seen) < 2:
        count = 0
        for element in islice(start, SAMPLE_SIZE):
            count += 1
            declared = declared or element.get("srclang")
            seen.update(dict.fromkeys(_variants(element)[0]))
        if count < SAMPLE_SIZE:
            break
    return list(seen), declared


def _languages(
    file: File, seen: list[str], declared: str | None, request: Request
) -> tuple[str, str]:
    if not (request.source_lang and request.target_lang):
        # Units in en-US and in en-GB are all English, unless those are the two sides.
        bases = [Language(code).base for code in seen]
        merged = (c if bases.count(b) == 1 else b for c, b in zip(seen, bases, strict=True))
        choices = list(dict.fromkeys(merged)) if len(set(bases)) > 1 else list(seen)
        first = Language(declared or "").places_in(choices)
        if first:
            choices.insert(0, choices.pop(first[0]))
        only_target = (
            first
            and request.target_lang
            and Language(request.target_lang or "").places_in(choices[1:])
        )
        if len(choices) != 2 and not only_target:
            raise _open_choice(file, seen)
        request.direction(file, choices)
    assert request.source_lang and request.target_lang
    return request.source_lang, request.target_lang


def _open_choice(file: File, codes: list[str]) -> InputError:
    return InputError(
        f"{file} has text in {', '.join(codes)}. "
        "Name the two languages to use with --source-lang and --target-lang."
    )
