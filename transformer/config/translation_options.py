"""The options of translating, evaluating, serving and exporting, each declared once."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformer.config.declaring import Options, option, with_default
from transformer.config.options import (
    COMMON,
    DATA,
    DEFAULT_FOLDER,
    DEVICE,
    SAMPLING,
    SEARCH,
    CodeOptions,
    DataOptions,
    FolderOptions,
    TrainOptions,
)
from transformer.errors import InputError

DEFAULT_BEAM = 4
DEFAULT_LENGTH_PENALTY = 1.0

# fmt: off


@dataclass(frozen=True, kw_only=True)
class SearchOptions(Options):
    beam: int = option(
        DEFAULT_BEAM, "local", COMMON, "hypotheses to keep; 1 is greedy", least=1, below=257)
    length_penalty: float = option(
        DEFAULT_LENGTH_PENALTY, "local", COMMON, "rank by log-probability / length ** this",
        least=0, below=10)
    split: bool | None = option(
        None, "local", COMMON, "translate sentence by sentence, or with --no-split a line at once "
        "(default: as suits the model's task)")
    min_tokens: int = option(
        0, "local", SEARCH, "an output has at least this many tokens", least=0)
    max_tokens: int | None = option(
        None, "local", SEARCH, "cut an output at this many tokens (default: by the training data)",
        least=1)
    block_repeats: int | None = option(
        None, "local", SEARCH, "no run of this many tokens comes twice in an output", least=1,
        below=257, metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_tokens > (self.max_tokens or self.min_tokens):
            raise InputError("--min-tokens must not be above --max-tokens.")

    @property
    def search_keywords(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SearchOptions.declared()}


@dataclass(frozen=True, kw_only=True)
class SamplingOptions(Options):
    """Any of the first three draws each token by chance, in place of beam search."""

    temperature: float | None = option(
        None, "local", SAMPLING, "below 1 makes likely tokens likelier (default: 1)", above=0)
    top_k: int | None = option(
        None, "local", SAMPLING, "draw only from this many likeliest tokens", least=1)
    top_p: float | None = option(
        None, "local", SAMPLING, "draw only from the likeliest tokens that together have this "
        "probability", above=0)
    seed: int | None = option(
        None, "local", SAMPLING, "the same seed and input give the same output (default: a new "
        "one each time)", least=0, below=2**31)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.top_p or 0) > 1:
            raise InputError(f"top_p (--top-p) must be at most 1, not {self.top_p}.")
        if self.seed is not None and not self.is_sampling:
            raise InputError("--seed needs --temperature, --top-k or --top-p, which sample.")

    @property
    def is_sampling(self) -> bool:
        return bool(self.temperature or self.top_k or self.top_p)


@dataclass(frozen=True, kw_only=True)
class DecodingOptions(SamplingOptions, SearchOptions):
    """The keywords of `Translator.translate`."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CodeOptions, FolderOptions):
    """Which model, and which of its directions."""

    model: str | None = option(
        None, "local", COMMON, "a run, an export or a pretrained model, in place of "
        "--checkpoint-folder; auto takes OPUS-MT for the languages", metavar="FOLDER|NAME|auto")
    source_lang: str | None = with_default(DataOptions, "source_lang", None)
    target_lang: str | None = with_default(DataOptions, "target_lang", None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.checkpoint_folder != DEFAULT_FOLDER:
            raise InputError("Give --model or --checkpoint-folder, not both.")


@dataclass(frozen=True, kw_only=True)
class TranslatorOptions(ModelOptions):
    engine: str = option(
        "auto", "local", COMMON, "what runs the model",
        choices=("auto", "tensorflow", "ctranslate2"))
    device: str = option(
        "cpu", "local", DEVICE, "where the model runs", metavar="cpu|gpu|gpu:N|auto")
    precision: str = option(
        "auto", "local", DEVICE, "the arithmetic; on a CPU, auto takes the faster int8 for a large "
        "model that it hardly changes", choices=("auto", "float32", "int8"))
    memory: Any = option(
        None, "local", COMMON, "a file or folder of pairs whose strings come back as written; give "
        "it again for more, and the later wins", metavar="FILE", repeated=True)
    glossary: Any = option(
        None, "local", COMMON, "a file of terms and their translations; give it again for more",
        metavar="FILE", repeated=True)
    protect: bool | None = option(
        None, "local", COMMON, "keep placeholders, tags and layout intact, or with --no-protect "
        "give the model the text as it is (default: as the model was trained)")
    min_score: float | None = option(
        None, "local", COMMON, "withhold translations that score less; scores are below 0")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.min_score or 0) > 0:
            raise InputError(
                f"Scores are below 0, so --min-score {self.min_score:g} would withhold every "
                f"translation. Did you mean --min-score=-{self.min_score:g}?"
            )

    @property
    def lookups(self) -> list[str]:
        """The files and folders that are named as memory and glossary."""
        paths = []
        for given in (self.memory, self.glossary):
            items = given if isinstance(given, list | tuple) else [given]
            paths += [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
        return paths


@dataclass(frozen=True, kw_only=True)
class LoadOptions(TranslatorOptions):
    prefix: str | None = option(
        None, "local", COMMON, "the words that give a pretrained T5 another task, such as "
        "'summarize: '", metavar="TEXT")


LOAD_KEYWORDS = tuple(LoadOptions.declared().keys() - {"model", "checkpoint_folder"})


@dataclass(frozen=True, kw_only=True)
class FileOptions(DecodingOptions):
    """The keywords of `translate_file`."""

    input: str | None = option(
        None, "local", COMMON, "a file or folder to translate: text, PO, XLIFF, CSV, TSV, xlsx, "
        "an app's strings, HTML, Markdown, DOCX or subtitles", metavar="FILE")
    output: str | None = option(
        None, "local", COMMON, "where to write; with {lang} in it, for each language of "
        "--target-lang de,fr, or else each that has a file", metavar="FILE")
    in_place: bool = option(False, "local", COMMON, "fill the input itself: PO, XLIFF and sheets")
    update: bool = option(
        False, "local", COMMON, "bring an --output up to date with its source: JSON, ARB, "
        "YAML, Android XML, .properties and .strings")
    check: bool = option(
        False, "local", COMMON, "list what is missing, out of date or broken; it needs no model")
    approve: bool = option(
        False, "local", COMMON, "accept the translations that are there as reviewed and current")
    ignore_keys: tuple[str, ...] = option(
        (), "local", DATA, "keys of an app's strings to leave alone", metavar="legal.*,...")
    overwrite: bool = option(False, "local", COMMON, "replace outputs that exist")
    paragraphs: bool | None = option(
        None, "local", COMMON, "join the lines of each wrapped paragraph into one, or with "
        "--no-paragraphs translate each line by itself (default: refuse wrapped text)")
    format: str | None = option(
        None, "local", DATA, "the input's format, if its name does not tell; text takes any file "
        "as lines", metavar="NAME")
    columns: tuple[str, ...] | None = option(
        None, "local", DATA, "a sheet's source and target column, by name or number from 1; a new "
        "name adds the column", metavar="A,B")
    sheet: str | None = with_default(DataOptions, "sheet", None)
    encoding: str | None = option(
        None, "local", DATA, "the input's encoding, if it is not UTF-8", metavar="NAME")
    quiet: bool = option(False, "local", COMMON, "show warnings, but no progress or summary")


@dataclass(frozen=True, kw_only=True)
class TranslateOptions(FileOptions, LoadOptions):
    json: bool = option(False, "local", COMMON, "print JSON Lines, with scores and warnings")
    n_best: int = option(1, "local", COMMON, "with --json, list this many translations", least=1)
    attention: str | None = option(
        None, "local", COMMON, "draw one sentence's cross-attention", metavar="FILE.png")
    each_head: bool = option(
        False, "local", COMMON, "with --attention, draw each layer and head, and not their mean")


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(SearchOptions, TranslatorOptions, DataOptions):
    tokenize: str | None = option(
        None, "local", COMMON, "sacrebleu's tokenizer (default: by the target's language)",
        choices=("13a", "none", "intl", "char", "zh", "ja-mecab", "ko-mecab"))
    reference: Any = option(
        None, "local", COMMON, "right translations, one to a line; give it again for more",
        metavar="FILE", repeated=True)
    hypotheses: str | None = option(
        None, "local", COMMON, "score these translations, one to a line, in place of a model's",
        metavar="FILE")
    against: Any = option(
        None, "local", COMMON, "another model, or a file of translations, to compare with; give it "
        "again for more", metavar="FOLDER|NAME|FILE", repeated=True)
    report: str | None = option(
        None, "local", COMMON, "write a page with the comparison, the learning curves and every "
        "sentence, or a table of the sentences alone", metavar="FILE.html|FILE.tsv")
    output: str | None = option(None, "local", COMMON, "save the translations", metavar="FILE")
    overwrite: bool = with_default(FileOptions, "overwrite", False)
    text_metrics: Any = with_default(TrainOptions, "text_metrics", None)
    n_best: int = option(
        1, "local", COMMON, "add exact match within this many best outputs", least=1, below=257)
    truncate: bool = option(
        False, "local", DATA, "cut a source that is longer than the model takes, at its end")
    keep_overlap: bool = option(
        False, "local", COMMON, "score even if the model was trained on most of the pairs")
    json: bool = option(False, "local", COMMON, "print one JSON object")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.report and not self.report.lower().endswith((".html", ".tsv")):
            raise InputError(f"--report must end in .html or .tsv, which {self.report} does not.")

    @property
    def against_files(self) -> list[str]:
        return [name for name in self.against or [] if Path(name).expanduser().is_file()]

    @property
    def against_models(self) -> list[str]:
        return [name for name in self.against or [] if name not in self.against_files]


@dataclass(frozen=True, kw_only=True)
class ServeOptions(SearchOptions, TranslatorOptions):
    model: Any = option(
        None, "local", COMMON, "a run, an export or a pretrained model; give it again for more "
        "directions", metavar="FOLDER|NAME", repeated=True)
    host: str = option("127.0.0.1", "local", COMMON, "the address to listen on", metavar="ADDRESS")
    port: int = option(5000, "local", COMMON, "the port; 0 takes a free one", least=0, below=2**16)
    api_key_file: str | None = option(
        None, "local", COMMON, "keys, one to a line; translating needs one", metavar="FILE")
    allow_anonymous: bool = option(
        False, "local", COMMON, "listen beyond this machine even without --api-key-file")
    allow_origin: Any = option(
        None, "local", COMMON, "a site that may use the API from its pages, or whose name leads "
        "here, such as https://example.org; give it again for more", metavar="URL", repeated=True)


@dataclass(frozen=True, kw_only=True)
class DoctorOptions(Options):
    device: str = with_default(TrainOptions, "device", "auto")
    model: str | None = option(
        None, "local", COMMON, "check this model's translations, in place of this machine",
        metavar="FOLDER|NAME|auto")
    source_lang: str | None = with_default(DataOptions, "source_lang", None)
    target_lang: str | None = with_default(DataOptions, "target_lang", None)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    output: str | None = option(None, "local", COMMON, "a new folder to write", metavar="FOLDER")
    format: str = option(
        "folder", "local", COMMON, "what to write",
        choices=("folder", "ctranslate2", "savedmodel", "tflite", "transformers"))
    quantize: str | None = option(
        None, "local", COMMON, "shrink a ctranslate2 export", choices=("int8",))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantize and self.format != "ctranslate2":
            raise InputError("--quantize needs --format ctranslate2.")


# fmt: on
