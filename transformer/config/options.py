"""The options of training, each once. Flags, help, checks and stored settings come from here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformer.config.declaring import Options, option, with_default

# Each optimizer's name, with the rate and the decay that it gets unless the user says.
LEARNING_RATES = {
    "muon": 0.005,
    "adam": 0.003,
    "adamw": 0.003,
    "relative_adam": 0.04,
    "sgd": 0.1,
    "adadelta": 1.0,
    "adagrad": 0.05,
    "rmsprop": 0.001,
}
WEIGHT_DECAYS = {"muon": 0.1, "adamw": 0.01}
OPTIMIZERS = tuple(LEARNING_RATES)
TOKENIZERS = "bpe", "unigram", "char", "word"
SIZES = {  # layers of each stack, width, heads, feed-forward width
    "tiny": (4, 128, 4, 256),
    "small": (4, 256, 4, 1024),
    "base": (6, 512, 8, 2048),
    "big": (6, 1024, 16, 4096),
}
DEFAULT_FOLDER = "checkpoints"

COMMON, DATA, CLEANING, MODEL = "common", "data", "cleaning", "model"
STOPPING, VALIDATION, LEARNING = "stopping", "validation", "learning"
SAVING, DEVICE, SEARCH, SAMPLING = "saving and logging", "device", "search", "sampling"
GROUPS = (
    *(COMMON, SEARCH, SAMPLING, DATA, CLEANING, MODEL),
    *(STOPPING, VALIDATION, LEARNING, SAVING, DEVICE),
)


def default_rate(optimizer: str, d_model: int | None, fine_tuning: bool) -> float:
    """Return an optimizer's default rate.

    Wider models need smaller steps, and a trained model gentler ones.
    """
    narrowness = min((128 / (d_model or 128)) ** 0.5, 1)
    return round(LEARNING_RATES[optimizer] * narrowness * (0.2 if fine_tuning else 1), 6)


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
        None, "data", DATA, "source and target column, by name or number from 1; A+B,C joins two "
        "with a tab", metavar="A,B")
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
        None, "identity", VALIDATION, "the metric that picks the best weights: chrf, bleu, "
        "exact_match, rouge1, wer, cer, loss, ... (default: the task's first)", metavar="METRIC")
    text_metrics: Any = option(
        None, "local", VALIDATION, "more metrics of the decoded text: by name, or your function of "
        "outputs and references", metavar="rouge,wer,FILE.py:NAME", repeated=True)
    monitor_mode: str | None = option(
        None, "budget", VALIDATION, "whether a metric of your own is best at its min or its max",
        choices=("min", "max"))
    valid_every_epochs: int | None = option(
        None, "budget", VALIDATION, "epochs between validations (default: 1, or more where epochs "
        "are short)", least=1)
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

    max_length: int | None = option(
        None, "identity", CLEANING, "drop pairs with a side of more tokens (default: 256 for "
        "translation, 1024 for text)", least=2, below=4097)
    truncate: bool = option(
        False, "identity", CLEANING, "cut a longer source at its end, now and whenever the model "
        "is used")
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
        "rotary, or interleaved for few sentences)",
        choices=("interleaved", "halves", "halves_from_2", "relative", "rotary"))
    tokenizer: str | None = option(
        None, "identity", MODEL, "how text is cut into pieces, or a SentencePiece model; char,bpe "
        "names one for each side (default: char for short strings, else bpe)",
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


# fmt: on
