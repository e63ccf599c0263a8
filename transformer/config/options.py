"""Every option, declared once. Flags, help, checks and stored settings all come from here."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformer.config.declaring import Options, option, with_default
from transformer.config.optimizers import LEARNING_RATES
from transformer.errors import InputError

OPTIMIZERS = tuple(LEARNING_RATES)
TOKENIZERS = "bpe", "unigram", "char", "word"
SIZES = {  # layers of each stack, width, heads, feed-forward width
    "tiny": (4, 128, 4, 256),
    "small": (4, 256, 4, 1024),
    "base": (6, 512, 8, 2048),
    "big": (6, 1024, 16, 4096),
}
DEFAULT_FOLDER = "checkpoints"
DEFAULT_BEAM = 4
DEFAULT_LENGTH_PENALTY = 1.0

COMMON, DATA, CLEANING, MODEL = "common", "data", "cleaning", "model"
STOPPING, VALIDATION, LEARNING = "stopping", "validation", "learning"
SAVING, DEVICE, SAMPLING = "saving and logging", "device", "sampling"
GROUPS = COMMON, SAMPLING, DATA, CLEANING, MODEL, STOPPING, VALIDATION, LEARNING, SAVING, DEVICE


def tokenizer_kinds(name: str) -> list[str]:
    """Return each side's kind from `bpe` or `char,bpe`, or nothing if `name` is a file's."""
    kinds = [kind.strip() for kind in name.lower().split(",")]
    return [kinds[0], kinds[-1]] if len(kinds) <= 2 and {*kinds} <= {*TOKENIZERS} else []


# fmt: off


@dataclass(frozen=True, kw_only=True)
class FolderOptions(Options):
    checkpoint_folder: str = option(
        DEFAULT_FOLDER, "local", COMMON, "the run's folder", metavar="FOLDER")


@dataclass(frozen=True, kw_only=True)
class CodeOptions(Options):
    architecture: Any = option(
        None, "local", COMMON, "your own model: a function from the two vocabulary sizes to a "
        "Keras model", metavar="FILE.py:NAME", repeated=True)


@dataclass(frozen=True, kw_only=True)
class DataOptions(Options):
    """Where pairs come from, and how to read them."""

    data: Any = option(
        None, "data", COMMON, "files or folders of sentence pairs: TSV, CSV, xlsx, JSON, Parquet, "
        "TMX, XLIFF or PO, also compressed or zipped", metavar="FILE")
    source: Any = option(
        None, "data", COMMON, "source sentences, one to a line; or an app's strings, such as "
        "en.json", metavar="FILE")
    target: Any = option(
        None, "data", COMMON, "their translations, line by line or by key", metavar="FILE")
    dataset: str | None = option(
        None, "data", COMMON, "a TensorFlow dataset, such as multi30k/en-de", metavar="NAME")
    source_lang: str | None = option(
        None, "data", DATA, "the language to translate from", metavar="CODE")
    target_lang: str | None = option(
        None, "data", DATA, "the language to translate into", metavar="CODE")
    columns: tuple[str, ...] | None = option(
        None, "data", DATA, "source and target column, by name or number from 1", metavar="A,B")
    sheet: str | None = option(None, "data", DATA, "a workbook's sheet", metavar="NAME")
    encoding: str | None = option(
        None, "data", DATA, "the files' encoding, if it is not UTF-8", metavar="NAME")


@dataclass(frozen=True, kw_only=True)
class TrainerOptions(Options):
    """The keyword options of `Trainer`."""

    epochs: int | None = option(
        None, "budget", COMMON, "passes over the data, in all; with no budget, training goes on "
        "until validation stops improving", least=1)
    max_minutes: float | None = option(
        None, "budget", COMMON, "minutes of training, in all", above=0)
    max_steps: int | None = option(None, "budget", STOPPING, "updates, in all", least=1)
    stop_at: float | None = option(
        None, "budget", STOPPING, "stop when the monitored metric reaches this")
    patience: int | None = option(
        None, "budget", STOPPING, "stop after this many validations without improvement", least=1)
    min_delta: float = option(
        0.0, "budget", STOPPING, "the margin by which the metric must improve", least=0)

    monitor: str | None = option(
        None, "identity", VALIDATION, "the metric that picks the best weights: chrf (the default), "
        "bleu, wer, cer, exact_match, f1, loss, accuracy, ...", metavar="METRIC")
    monitor_mode: str | None = option(
        None, "budget", VALIDATION, "whether a metric of your own is best at its min or its max",
        choices=("min", "max"))
    valid_every_epochs: int = option(1, "budget", VALIDATION, "epochs between validations", least=1)
    valid_every_steps: int | None = option(
        None, "budget", VALIDATION, "validate within epochs too, this often", least=1)
    valid_sample: int | None = option(
        None, "identity", VALIDATION, "sentences to decode at each validation", least=1)
    top_k: tuple[int, ...] = option(
        (5,), "identity", VALIDATION, "the k of each top-k accuracy", least=1, below=2**31,
        metavar="K,K")
    average: bool = option(
        False, "identity", VALIDATION, "keep a moving average of the weights, and use it where it "
        "validates better")

    learning_rate: float | None = option(None, "identity", LEARNING, "the peak rate", above=0)
    schedule: str | None = option(
        None, "identity", LEARNING, "how the rate changes (default: linear)",
        choices=("linear", "inverse_sqrt", "step", "constant"))
    warmup_steps: int | None = option(
        None, "identity", LEARNING, "steps to the peak rate (default: 200, or a tenth of the "
        "budget if that is sooner)", least=0)
    decay_every: int = option(
        1000, "identity", LEARNING, "step schedule: steps between decays", least=1)
    decay_factor: float = option(
        0.5, "identity", LEARNING, "step schedule: the factor of each decay", above=0, below=1)
    min_learning_rate: float = option(
        0.0, "identity", LEARNING, "the floor under any decay", least=0)
    optimizer_settings: dict[str, Any] | None = option(
        None, "identity", LEARNING, "the optimizer's own settings", metavar="NAME=VALUE,...")
    weight_decay: float | None = option(
        None, "identity", LEARNING, "decay of all weights but biases and norms", least=0)
    clip_norm: float | None = option(
        None, "identity", LEARNING, "clip the gradient's global norm to this", above=0)
    clip_value: float | None = option(
        None, "identity", LEARNING, "clip each element of the gradient to this", above=0)
    label_smoothing: float = option(
        0.0, "identity", LEARNING, "probability spread over all ids", least=0, below=1)
    softmax: str = option(
        "exact", "identity", LEARNING, "on a CPU, sampled estimates the loss and its gradient from "
        "a part of the vocabulary, which is faster", choices=("exact", "sampled"))
    seed: int = option(1, "identity", LEARNING, "fixes all chance", least=0, below=2**31)
    freeze: tuple[str, ...] = option(
        (), "identity", LEARNING, "weights to leave unchanged: encoder, decoder, embeddings, or "
        "patterns such as 'decoder.0.*'", metavar="NAME,...")

    overwrite: bool = option(False, "local", COMMON, "start anew, deleting the folder's run")
    save_every_steps: int | None = option(None, "local", SAVING, "steps between saves", least=1)
    save_every_minutes: float = option(10.0, "local", SAVING, "minutes between saves", above=0)
    log_every_steps: int | None = option(
        None, "local", SAVING, "steps between progress lines (default: every 30 seconds)", least=1)
    quiet: bool = option(False, "local", SAVING, "show no progress")

    micro_batches: int = option(
        1, "local", DEVICE, "accumulate each update's gradient over this many parts of its batch, "
        "to save memory", least=1, below=2**16)
    precision: str | None = option(
        None, "local", DEVICE, "the arithmetic (default: the fastest that the device does well)",
        choices=("float32", "bfloat16", "float16"))
    jit_compile: bool | None = option(
        None, "local", DEVICE, "XLA with a few fixed shapes (default: on a GPU or TPU)")

    @property
    def budgeted(self) -> bool:
        return bool(self.epochs or self.max_steps or self.max_minutes)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(TrainerOptions, CodeOptions, DataOptions, FolderOptions):
    """The flags of `train.py` and the keywords of `train`. The plan fills in the Nones."""

    valid_data: Any = option(
        None, "data", DATA, "validation pairs (default: 5% of the data, at most 2,000 pairs)",
        metavar="FILE")
    valid_source: Any = option(None, "data", DATA, "validation sources", metavar="FILE")
    valid_target: Any = option(None, "data", DATA, "validation targets", metavar="FILE")
    test_data: Any = option(None, "data", DATA, "pairs to score once, at the end", metavar="FILE")
    test_source: Any = option(None, "data", DATA, "test sources", metavar="FILE")
    test_target: Any = option(None, "data", DATA, "test targets", metavar="FILE")
    monolingual: Any = option(
        None, "data", COMMON, "text in the target language, a sentence to a line, which is "
        "translated back and learnt from too", metavar="FILE")
    init_from: str | None = option(
        None, "data", COMMON, "fine-tune this run, or this pretrained model, such as "
        "google-t5/t5-small; auto takes OPUS-MT for the data's languages",
        metavar="FOLDER|NAME|auto")
    prefix: str | None = option(
        None, "identity", MODEL, "with --init-from, the words that tell T5 its task, such as "
        "'summarize: '", metavar="TEXT")
    task: str = option(
        "auto", "identity", COMMON, "translation, or text for any other task, whose model gets its "
        "input whole and unchanged; auto goes by the data", choices=("auto", "translation", "text"))
    protect: bool | None = option(
        None, "identity", DATA, "mask placeholders and tags, now and when translating "
        "(default: for translation, if the targets keep them)")
    both_directions: bool = option(
        False, "identity", DATA, "learn the way back too; --target-lang then chooses the way")
    dry_run: bool = option(False, "local", COMMON, "report on the data and settings, and stop")

    max_length: int = option(
        256, "identity", CLEANING, "drop pairs with a side of more tokens", least=2, below=4097)
    max_length_ratio: float | None = option(
        None, "identity", CLEANING, "drop pairs with a side this many times too long; 0 keeps all "
        "(default: 4 for translation, 0 for text)", least=0)
    filter: bool = option(
        True, "identity", CLEANING, "drop translation pairs that are clearly noise: in another "
        "language, copied, mis-encoded or unrelated")
    rejected: str | None = option(
        None, "local", CLEANING, "write each dropped pair to this table, with its place and the "
        "reason", metavar="FILE")
    keep_empty: bool = option(False, "identity", CLEANING, "keep pairs with one side empty")
    keep_duplicates: bool = option(False, "identity", CLEANING, "keep repeated pairs")
    keep_overlap: bool = option(
        False, "identity", CLEANING, "keep pairs whose source is in the validation or test data")
    keep_misaligned: bool = option(
        False, "local", CLEANING, "train even though the two sides look out of step")

    recipe: str = option(
        "auto", "identity", COMMON, "auto chooses settings by the data and the budget; paper has "
        "those of Vaswani et al., and none of our shortcuts", choices=("auto", "paper"))
    size: str | None = option(
        None, "identity", COMMON, "the model's size (default: by corpus and device)",
        choices=tuple(SIZES))
    num_layers: int | None = option(
        None, "identity", MODEL, "layers of each stack", least=1, below=512)
    num_decoder_layers: int | None = option(
        None, "identity", MODEL, "decoder layers, if not as many", least=1, below=512)
    d_model: int | None = option(None, "identity", MODEL, "the width", least=1)
    num_heads: int | None = option(None, "identity", MODEL, "attention heads", least=1)
    d_ff: int | None = option(None, "identity", MODEL, "the feed-forward width", least=1)
    norm: str = option(
        "pre", "identity", MODEL, "normalise before or after a sublayer", choices=("pre", "post"))
    activation: str | None = option(
        None, "identity", MODEL, "of the feed-forward network (default: relu)",
        choices=("relu", "swish", "gelu", "gelu_tanh"))
    gated: bool | None = option(
        None, "identity", MODEL, "multiply the activation by a second projection, as in SwiGLU")
    norm_kind: str | None = option(
        None, "identity", MODEL, "the normalisation (default: layer)", choices=("layer", "rms"))
    positions: str | None = option(
        None, "identity", MODEL, "the first three are sinusoids, in different orders (default: "
        "interleaved)", choices=("interleaved", "halves", "halves_from_2", "relative", "rotary"))
    tokenizer: str | None = option(
        None, "identity", MODEL, "how text is cut into pieces, or a SentencePiece model; char,bpe "
        "names one for each side (default: char for single words, else bpe)",
        metavar="bpe|unigram|char|word|FILE")
    vocab_size: int | None = option(
        None, "identity", MODEL, "pieces in the vocabulary, at most (default: by corpus)", least=1,
        below=2**24 + 1)
    dropout: float | None = option(
        None, "identity", MODEL, "the dropout rate (default: by budget)", least=0, below=1)
    word_dropout: float | None = option(
        None, "identity", MODEL, "the share of input tokens blanked out in training (default: by "
        "budget; 0 if --dropout is given)", least=0, below=1)

    optimizer: str | None = option(
        None, "identity", LEARNING, "the optimizer (default: muon, or relative_adam for a "
        "pretrained model)", choices=OPTIMIZERS)
    batch_tokens: int | None = option(
        None, "identity", LEARNING, "target tokens per update (default: by corpus and device)",
        least=1)
    # A bare Trainer adds nothing that its caller did not ask for; `train` uses the whole recipe.
    label_smoothing: float = with_default(TrainerOptions, "label_smoothing", 0.1)
    average: bool = with_default(TrainerOptions, "average", True)
    softmax: str = with_default(TrainerOptions, "softmax", "sampled")
    device: str = option(
        "auto", "local", DEVICE, "where to train", metavar="auto|cpu|gpu|gpu:N|tpu")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tokenizer:  # in one spelling, for a resumed run compares it
            kinds = ",".join(dict.fromkeys(tokenizer_kinds(self.tokenizer)))
            path = str(Path(self.tokenizer).expanduser().absolute())
            object.__setattr__(self, "tokenizer", kinds or path)


# The keywords of `prepare`. The budget is among them, because the size of a batch follows from it.
PREPARE_KEYWORDS = (
    *DataOptions.declared(),
    *(name for name, (_, d) in TrainOptions.declared().items() if d.group in (DATA, CLEANING)),
    "task", "tokenizer", "vocab_size", "batch_tokens", "epochs", "max_steps", "max_minutes", "seed",
    "device", "quiet",
)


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
        "an app's strings, HTML, Markdown, DOCX, SRT or VTT", metavar="FILE")
    output: str | None = option(None, "local", COMMON, "where to write", metavar="FILE")
    in_place: bool = option(False, "local", COMMON, "fill the input itself: PO, XLIFF and sheets")
    update: bool = option(
        False, "local", COMMON, "add the missing strings to an --output that exists: JSON, ARB, "
        "YAML, Android XML, .properties and .strings")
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
        choices=("folder", "ctranslate2", "savedmodel", "tflite"))
    quantize: str | None = option(
        None, "local", COMMON, "shrink a ctranslate2 export", choices=("int8",))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantize and self.format != "ctranslate2":
            raise InputError("--quantize needs --format ctranslate2.")


# fmt: on
