"""One type for a language, however people spell it in flags, headers, catalogues and file names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

Languages = tuple[str | None, str | None]  # the spellings of a source's and a target's, where known
_CODE = re.compile(r"([a-z]{2,3})(-[a-z]{4})?(-[a-z]{2}|-\d{3})?(-valencia)?")
_WITH_SCRIPT = re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")  # as NLLB names even the smallest language
_MODIFIERS = {"latin": "latn", "cyrillic": "cyrl"}  # as in sr@latin
# What models call some languages. The standard has no "pob", and counts the others as dialects.
_ALIASES = {"pob": "pt-br", "pbt": "ps", "quy": "qu", "fuv": "ff"}
_ALIKE = {"no": "nb"}  # a model of either serves the other


@dataclass(frozen=True)
class Language:
    """A language as the user spelled it. A name that no standard knows is compared as typed."""

    spelling: str

    @property
    def tag(self) -> str | None:
        """The standard tag, if there is one, such as `pt-BR` for pt_br, pt-rBR and b+pt+BR."""
        return _standard_tag(self.spelling)

    @property
    def base(self) -> str:
        """The language without script or region: `zh` for zh-Hans, and `ja` for jpn."""
        tag = self.tag or _standard_tag(re.split("[-_@]", self.spelling)[0])
        return tag.partition("-")[0] if tag else self.spelling.strip().lower()

    @property
    def written_form(self) -> tuple[str | None, ...]:
        """Language, script and region, with the likeliest for those left out: de is de_DE."""
        return _written_form(self.tag) if self.tag else (self.spelling.lower(), None, None)

    @property
    def is_right_to_left(self) -> bool:
        return self.written_form[1] in ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo", "Adlm", "Rohg")

    @property
    def english_name(self) -> str:
        import langcodes

        return langcodes.get(self.tag).display_name() if self.tag else self.spelling

    @property
    def for_gettext(self) -> str:
        """What a PO file's header gets: the user's own code, or else the standard one."""
        if re.fullmatch(r"[a-z]{2,3}([-_](?!r[A-Z]{2})[A-Z0-9]\w+)*(@\w+)?", self.spelling):
            return self.spelling.replace("-", "_")
        return (self.tag or self.spelling).replace("-", "_")

    @property
    def for_clients(self) -> str:
        """The code that Weblate and other clients ask for: de, pt-BR, sr-Latn, zh-Hant."""
        if not self.tag:
            return self.spelling
        base, script, region = self.written_form
        _, usual_script, _ = Language(self.base).written_form
        if base == "zh":
            return f"zh-{script}"
        parts = ["tl" if re.match("tg?l", self.spelling) else self.base]
        parts += [script] if script and script != usual_script else []
        usual_region = Language("-".join(parts)).written_form[2]
        is_stated = region in self.tag.split("-")
        return "-".join(
            [*parts, region] if region and is_stated and region != usual_region else parts
        )

    def is_same_language(self, other: str) -> bool:
        """Return whether `other` means this language, whatever its script or region."""
        return self.base == Language(other).base

    def is_same_variant(self, other: str) -> bool:
        """Return whether `other` agrees in script and region too, as pt_br does with pt-BR."""
        first, second = (one.tag or one.spelling.strip().lower() for one in (self, Language(other)))
        return first == second

    def places_in(self, codes: Sequence[str | None]) -> list[int]:
        """Return the places of this variant or, if it is not there, of any of this language."""
        for is_same in (self.is_same_variant, self.is_same_language):
            if self.spelling and (found := [i for i, c in enumerate(codes) if c and is_same(c)]):
                return found
        return []

    def closest(self, offered: Iterable[str], to_read: bool = False) -> str | None:
        """Return the one of a model's languages that serves this one, in its script.

        A model that is only `to_read` a language, and states no script for it, gets any script.
        """
        offered = list(offered)
        if self.spelling in offered:
            return self.spelling
        _, script, region = self.written_form
        ranked = []
        for place, other in enumerate(map(Language, offered)):
            if _ALIKE.get(self.base, self.base) != _ALIKE.get(other.base, other.base):
                continue
            _, other_script, other_region = other.written_form
            stated = (other.tag or "").split("-")[1:]
            reads_any = to_read and not any(len(part) == 4 for part in stated)
            if other_script == script or reads_any or not (script and other_script):
                is_elsewhere = other_region != region
                is_made_for_elsewhere = is_elsewhere and other_region in stated
                faults = other.base != self.base, is_made_for_elsewhere, is_elsewhere
                ranked.append((not self.is_same_variant(other.spelling), *faults, place))
        return offered[min(ranked)[-1]] if ranked else None


def language_named_by(word: str) -> str | None:
    """Return the tag of a header's word or of a part of a file's name, if that is a language.

    Until 1989 "in" was the code of Indonesian, and Android still uses it. Here it means "input".
    """
    return None if word.strip().lower() == "in" else _standard_tag(word)


def is_spoken_there(code: str) -> bool:
    """Return whether a code such as `pt_br` is a language and its region, and not two languages."""
    import langcodes

    if not (tag := _standard_tag(code)):
        return False
    language = langcodes.get(tag)
    # English has speakers everywhere, and Chinese has so many that Taiwan's share is small.
    regions = {"en": "US GB AU CA IE IN NZ ZA", "zh": "CN TW HK MO SG"}.get(language.language or "")
    if regions and not language.script:
        return language.territory in regions.split()
    everywhere = langcodes.get(language.language or "").speaking_population()
    return bool(language.script) or language.speaking_population() > everywhere / 30


@lru_cache(maxsize=4096)
def _standard_tag(spelling: str) -> str | None:
    """Read a code or a name: `EN_us`, `deu`, `Español`.

    Thousands of three-letter codes and small languages' names are also everyday words, so only
    languages with a two-letter code or a known number of speakers count.
    """
    import langcodes

    text = _as_plain_code(spelling)
    if text == "src":  # registered for Sardinian, and always meant as "source"
        return None
    try:
        if _CODE.fullmatch(text):
            language = langcodes.Language.get(text)
        elif len(text) < 40 and re.fullmatch(r"[^\s\d.,!?-]+( \(.+\))?", text):
            language = langcodes.find(text.partition(" ")[0])
        else:
            return None
    except (LookupError, ValueError):
        return None
    language = language.prefer_macrolanguage()
    if not language.language or not language.is_valid():
        return None
    is_common = (
        len(language.language) == 2 or langcodes.get(language.language).speaking_population()
    )
    return language.to_tag() if is_common or _WITH_SCRIPT.fullmatch(spelling) else None


def _as_plain_code(spelling: str) -> str:
    """Undo the spellings of gettext, Android and WordPress. The result is in lower case."""
    text = spelling.strip().lower().replace("_", "-")
    if text.startswith("b+"):
        text = text[2:].replace("+", "-")
    text, _, modifier = text.partition("@")
    text = re.sub(r"(\.utf-?8|-(in)?formal)$", "", text)
    first, *rest = re.sub(r"^([a-z]{2,3})-r([a-z]{2})$", r"\1-\2", text).split("-")
    if modifier in _MODIFIERS:
        rest.insert(0, _MODIFIERS[modifier])
    elif modifier == "valencia":
        rest.append(modifier)
    return "-".join([_ALIASES.get(first, first), *rest])


@lru_cache(maxsize=4096)
def _written_form(tag: str) -> tuple[str | None, ...]:
    import langcodes

    language = langcodes.get(tag)
    if language.language == "pt" and not language.territory:  # as catalogues and models mean it
        language = language.update_dict({"territory": "PT"})
    full = language.maximize()
    script = "Kore" if full.script == "Hang" else full.script  # Hangul, with a rare Han character
    return tag.partition("-")[0], script, full.territory
