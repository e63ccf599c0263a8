"""The one list of formats: how each is known by its name, and what can be done with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from transformer.errors import InputError
from transformer.localisation.formats.catalogues import (
    android,
    apple,
    json,
    po,
    properties,
    sheets,
    xliff,
    yaml,
)
from transformer.localisation.formats.catalogues.keyed import Catalogue
from transformer.localisation.formats.catalogues.keyed_entries import translation_of
from transformer.localisation.formats.documents import docx, html, markdown, plain, subtitles
from transformer.localisation.formats.units import Document
from transformer.reading.packing import File, suffix_of
from transformer.reading.request import Request


@dataclass(frozen=True)
class Format:
    name: str  # as --format and messages have it
    suffixes: str
    parse: Callable[[File, Request], Document] | None = None  # into units
    keyed: Callable[[File], Catalogue] | None = None  # into strings by key
    bilingual: bool = False  # it holds both languages, so it has pairs and can be filled in place
    binary: bool = False
    advice: str | None = None  # for someone who wants its pairs, if it cannot be read at all

    @property
    def is_translatable(self) -> bool:
        return bool(self.parse or self.keyed)

    def open(self, file: File, request: Request) -> Document:
        """Return the document from which a file's translation is written."""
        request.to_write = True
        if self.keyed:
            return translation_of(self.keyed(file), None, request)
        assert self.parse
        document = self.parse(file, request)
        document.units = list(document.units)
        return document

    def pairs(self, file: File, request: Request) -> Iterator[tuple]:
        """Yield a catalogue's pairs or, for a memory, its entries."""
        assert self.parse
        entries = self.parse(file, request).entries(file, request)
        return entries if request.verbatim else (entry[:2] for entry in entries)


_EXPORT, _UNPACK = "Export its text first", "Unpack it first"
TEXT = Format("text", ".txt .text", plain.parse)
TSV = Format("TSV", ".tsv .tab", sheets.parse_delimited, bilingual=True)
WMT = Format("WMT XML", "")
FORMATS = (
    TEXT,
    Format("PO", ".po .pot", po.parse, bilingual=True),
    Format("XLIFF", ".xlf .xliff .sdlxliff .mxliff .mqxliff", xliff.parse, bilingual=True),
    Format("CSV", ".csv", sheets.parse_delimited, bilingual=True),
    TSV,
    Format("xlsx", ".xlsx .xlsm", sheets.parse_workbook, bilingual=True, binary=True),
    Format("JSON", ".json", keyed=json.JsonCatalogue),
    Format("ARB", ".arb", keyed=json.ArbCatalogue),
    Format("YAML", ".yaml .yml", keyed=yaml.YamlCatalogue),
    Format("Android", ".xml", keyed=android.AndroidCatalogue),
    Format("properties", ".properties", keyed=properties.PropertiesCatalogue),
    Format("strings", ".strings", keyed=apple.AppleCatalogue),
    Format("HTML", ".html .htm .xhtml", html.parse),
    Format("Markdown", ".md .markdown", markdown.parse),
    Format("MDX", ".mdx", markdown.parse_mdx),
    Format("DOCX", ".docx", docx.parse, binary=True, advice=_EXPORT),
    Format("SRT", ".srt", subtitles.parse),
    Format("VTT", ".vtt", subtitles.parse),
    # These only give pairs.
    Format("JSON Lines", ".jsonl .ndjson"),
    Format("Parquet", ".parquet .pq"),
    Format("TMX", ".tmx"),
    Format("MO", ".mo .gmo"),
    Format("Qt TS", ".ts"),
    WMT,
    # These are known only to be refused, because reading them as lines would destroy them.
    Format("a document of another kind", ".doc .odt .rtf .pages", advice=_EXPORT),
    Format("a presentation", ".pptx .ppt .odp", advice=_EXPORT),
    Format("a PDF, an e-book or a deck of cards", ".pdf .epub .apkg", advice=_EXPORT),
    Format("a spreadsheet of another kind", ".xls .ods .numbers", advice="Save it as .xlsx"),
    Format("an archive", ".zip .tar .tgz .7z .rar .zst", advice=_UNPACK),
    Format("a settings or Fluent file", ".ini .toml .ftl"),
    Format("a resource of .NET", ".resx .resw"),
    Format("a string catalogue or dictionary of Apple's", ".stringsdict .xcstrings"),
    Format("XML of another kind", ".svg .plist .dita .sgm"),
    Format("markup of another kind", ".rst .tex .adoc .ipynb .json5 .jsonc .php .ass .ssa"),
    Format("timed text", ".ttml"),
)
BY_NAME = {kind.name.lower(): kind for kind in FORMATS}
BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes.split()}
TRANSLATED_SUFFIXES = [suffix for suffix, kind in BY_SUFFIX.items() if kind.is_translatable]


def format_by_name(name: str) -> Format:
    """Return the format that a file's name tells. An unknown suffix, as in book.en, means text."""
    return BY_SUFFIX.get(suffix_of(name), TEXT)


def format_to_translate(name: str, given: str | None = None) -> Format:
    """Return the format of a file that is to be translated, or refuse it."""
    kind = BY_NAME.get(given.lower()) if given else format_by_name(name)
    if kind and kind.is_translatable:
        return kind
    names = ", ".join(name for name, kind in BY_NAME.items() if kind.is_translatable)
    if given or not kind:
        raise InputError(f"format (--format) must be one of {names}, not {given!r}.")
    raise InputError(
        f"{name} is {kind.name} ({suffix_of(name)}), which is not translated. The formats are "
        f"{names}. Give --format text to take any file as lines, markup and all."
    )
