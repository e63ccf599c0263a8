"""The one list of formats: how each is known by its name, and what can be done with it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from transformer.errors import InputError
from transformer.formats.catalogues import android, apple, json, po, properties, sheets, xliff, yaml
from transformer.formats.catalogues.keyed import Catalogue
from transformer.formats.catalogues.keyed_writing import translation_of
from transformer.formats.corpora import delimited, qt, records, tmx, wmt, workbook
from transformer.formats.documents import docx, html, markdown, plain, subtitles
from transformer.formats.packing import File, suffix_of
from transformer.formats.request import Pair, Request
from transformer.formats.units import Document


@dataclass(frozen=True)
class Format:
    name: str  # as --format and messages have it
    suffixes: str
    parse: Callable[[File, Request], Document] | None = None  # into units
    keyed: Callable[[File], Catalogue] | None = None  # into strings by key
    stream: Callable[[File, Request], Iterator[Pair]] | None = None  # for a corpus of any size
    bilingual: bool = False  # it holds both languages, so it has pairs and can be filled in place
    binary: bool = False
    advice: str | None = None  # for someone who wants its pairs, if it cannot be read at all

    @property
    def is_translatable(self) -> bool:
        return bool(self.parse or self.keyed)

    @property
    def has_pairs(self) -> bool:
        return self.bilingual or self.stream is not None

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
        """Yield a file's pairs or, for a memory, its entries."""
        if self.stream:
            return self.stream(file, request)
        assert self.parse
        entries = self.parse(file, request).entries(file, request)
        return entries if request.verbatim else (entry[:2] for entry in entries)


_EXPORT, _UNPACK = "Export its text first", "Unpack it first"
TEXT = Format("text", ".txt .text", plain.parse)
TSV = Format("TSV", ".tsv .tab", sheets.parse_delimited, None, delimited.read_delimited, True)
WMT = Format("WMT XML", "", stream=wmt.read_wmt)
FORMATS = (
    TEXT,
    Format("PO", ".po .pot", po.parse, bilingual=True),
    Format("XLIFF", ".xlf .xliff .sdlxliff .mxliff .mqxliff", xliff.parse, bilingual=True),
    Format("CSV", ".csv", sheets.parse_delimited, None, delimited.read_delimited, bilingual=True),
    TSV,
    Format("xlsx", ".xlsx .xlsm", sheets.parse_workbook, None, workbook.read_workbook, True, True),
    Format("JSON", ".json", keyed=json.JsonCatalogue, stream=records.read_json),
    Format("ARB", ".arb", keyed=json.ArbCatalogue),
    Format("YAML", ".yaml .yml", keyed=yaml.YamlCatalogue),
    Format("Android", ".xml", keyed=android.AndroidCatalogue),
    Format("properties", ".properties", keyed=properties.PropertiesCatalogue),
    Format("strings", ".strings", keyed=apple.AppleCatalogue),
    Format("HTML", ".html .htm .xhtml", html.parse),
    Format("Markdown", ".md .markdown", markdown.parse),
    Format("DOCX", ".docx", docx.parse, binary=True, advice=_EXPORT),
    Format("SRT", ".srt", subtitles.parse),
    Format("VTT", ".vtt", subtitles.parse),
    # These only give pairs.
    Format("JSON Lines", ".jsonl .ndjson", stream=records.read_json),
    Format("Parquet", ".parquet .pq", stream=records.read_parquet),
    Format("TMX", ".tmx", stream=tmx.read_tmx),
    Format("MO", ".mo .gmo", stream=po.read_mo),
    Format("Qt TS", ".ts", stream=qt.read_qt),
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
    Format("markup of another kind", ".rst .tex .adoc .mdx .ipynb .json5 .jsonc .php .ass .ssa"),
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
