"""The way in for a file that is to be translated: its format, by its name or as it is told."""

from collections.abc import Callable
from typing import NamedTuple

from transformer.errors import InputError
from transformer.formats.document import Document
from transformer.formats.markdown import open_markdown
from transformer.formats.packing import File, plain_name
from transformer.formats.pages import open_html
from transformer.formats.po_filling import open_po
from transformer.formats.request import Request
from transformer.formats.resources import open_json, open_text
from transformer.formats.sheets import open_delimited, open_workbook
from transformer.formats.subtitles import open_subtitles
from transformer.formats.xliff import open_xliff


class Format(NamedTuple):
    suffixes: str
    open: Callable[[File, Request], Document]
    bilingual: bool = False  # it holds both languages, and so can be filled in place


FORMATS = {
    "text": Format(".txt .text", open_text),
    "po": Format(".po .pot", open_po, True),
    "xliff": Format(".xlf .xliff .sdlxliff .mxliff .mqxliff", open_xliff, True),
    "csv": Format(".csv", open_delimited, True),
    "tsv": Format(".tsv .tab", open_delimited, True),
    "xlsx": Format(".xlsx .xlsm", open_workbook, True),
    "json": Format(".json", open_json),
    "html": Format(".html .htm .xhtml", open_html),
    "markdown": Format(".md .markdown", open_markdown),
    "srt": Format(".srt", open_subtitles),
    "vtt": Format(".vtt", open_subtitles),
}
BY_SUFFIX = {suffix: name for name, kind in FORMATS.items() for suffix in kind.suffixes.split()}
# Translating these line by line would destroy them.
_OTHERS = {
    "a Word or DOCX document": ".docx .doc .odt .rtf .pages",
    "a presentation": ".pptx .ppt .odp",
    "a spreadsheet of another kind": ".xls .ods .numbers",
    "a PDF or an e-book": ".pdf .epub",
    "YAML": ".yaml .yml",
    "a properties or settings file": ".properties .ini .toml .ftl",
    "XML, such as Android's strings": ".xml .resx .resw .svg .plist .dita .sgm",
    "a resource of Apple's, Flutter's or Qt's": ".strings .stringsdict .xcstrings .arb .ts",
    "a file of pairs": ".tmx .mo .parquet .pq .jsonl .ndjson",
    "markup of another kind": ".rst .tex .adoc .mdx .ipynb .json5 .jsonc .php .ass .ssa .ttml",
    "an archive": ".zip .tar .tgz .7z",
}
_REFUSED = {suffix: name for name, suffixes in _OTHERS.items() for suffix in suffixes.split()}
STRUCTURED = {*_REFUSED, *(suffix for suffix, name in BY_SUFFIX.items() if name != "text")}


def suffix_of(name: str) -> str:
    return ".zip" if name.lower().endswith(".zip") else plain_name(name).suffix.lower()


def markup_of(name: str) -> str | None:
    """Return what a file is, if its name shows that its lines are not plain sentences."""
    suffix = suffix_of(name)
    # WMT's test sets are read from .sgm, and .ts is also the code of Tsonga.
    if suffix not in STRUCTURED or suffix in (".sgm", ".ts"):
        return None
    return _REFUSED.get(suffix) or BY_SUFFIX[suffix].upper()


def format_of(name: str, given: str | None = None) -> str:
    """An unknown suffix, as in book.en, means lines of text."""
    if given and given.lower() not in FORMATS:
        raise InputError(f"format (--format) must be one of {', '.join(FORMATS)}, not {given!r}.")
    if not given and (kind := _REFUSED.get(suffix := suffix_of(name))):
        raise InputError(
            f"{name} is {kind} ({suffix}), which is not translated. The formats are "
            f"{', '.join(FORMATS)}; --format text takes any file as lines, markup and all."
        )
    return given.lower() if given else BY_SUFFIX.get(suffix_of(name), "text")
