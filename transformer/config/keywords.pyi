# Generated from options.py by `python -m tools.keywords`. Do not edit.

from typing import Any, TypedDict

class TrainKeywords(TypedDict, total=False):
    checkpoint_folder: Any
    source: Any
    target: Any
    dataset: str | None
    source_lang: str | None
    target_lang: str | None
    columns: Any
    sheet: str | None
    encoding: str | None
    architecture: Any
    epochs: int | None
    max_minutes: float | None
    max_steps: int | None
    stop_at: float | None
    patience: int | None
    min_delta: float
    monitor: str | None
    valid_every_epochs: int
    valid_every_steps: int | None
    valid_sample: int | None
    top_k: Any
    average: bool
    learning_rate: float | None
    schedule: str | None
    warmup_steps: int | None
    decay_every: int
    decay_factor: float
    min_learning_rate: float
    optimizer_settings: Any
    weight_decay: float | None
    clip_norm: float | None
    clip_value: float | None
    label_smoothing: float
    softmax: str
    seed: int
    freeze: Any
    overwrite: bool
    save_every_steps: int | None
    save_every_minutes: float
    log_every_steps: int | None
    quiet: bool
    micro_batches: int
    precision: str | None
    jit_compile: bool | None
    valid_data: Any
    valid_source: Any
    valid_target: Any
    test_data: Any
    test_source: Any
    test_target: Any
    init_from: Any
    prefix: str | None
    task: str
    protect: bool | None
    both_directions: bool
    dry_run: bool
    max_length: int
    max_length_ratio: float | None
    keep_empty: bool
    keep_duplicates: bool
    keep_overlap: bool
    keep_misaligned: bool
    recipe: str
    size: str | None
    num_layers: int | None
    num_decoder_layers: int | None
    d_model: int | None
    num_heads: int | None
    d_ff: int | None
    norm: str
    activation: str | None
    gated: bool | None
    norm_kind: str | None
    positions: str | None
    tokenizer: Any
    vocab_size: int | None
    dropout: float | None
    word_dropout: float | None
    optimizer: str | None
    batch_tokens: int | None
    device: str

class PrepareKeywords(TypedDict, total=False):
    source: Any
    target: Any
    dataset: str | None
    source_lang: str | None
    target_lang: str | None
    columns: Any
    sheet: str | None
    encoding: str | None
    epochs: int | None
    max_minutes: float | None
    max_steps: int | None
    seed: int
    quiet: bool
    valid_data: Any
    valid_source: Any
    valid_target: Any
    test_data: Any
    test_source: Any
    test_target: Any
    task: str
    protect: bool | None
    both_directions: bool
    max_length: int
    max_length_ratio: float | None
    keep_empty: bool
    keep_duplicates: bool
    keep_overlap: bool
    keep_misaligned: bool
    tokenizer: Any
    vocab_size: int | None
    batch_tokens: int | None
    device: str

class TrainerKeywords(TypedDict, total=False):
    max_minutes: float | None
    max_steps: int | None
    stop_at: float | None
    patience: int | None
    min_delta: float
    monitor: str | None
    valid_every_epochs: int
    valid_every_steps: int | None
    valid_sample: int | None
    top_k: Any
    average: bool
    learning_rate: float | None
    schedule: str | None
    warmup_steps: int | None
    decay_every: int
    decay_factor: float
    min_learning_rate: float
    optimizer_settings: Any
    weight_decay: float | None
    clip_norm: float | None
    clip_value: float | None
    label_smoothing: float
    softmax: str
    seed: int
    freeze: Any
    overwrite: bool
    save_every_steps: int | None
    save_every_minutes: float
    log_every_steps: int | None
    quiet: bool
    micro_batches: int
    precision: str | None
    jit_compile: bool | None

class LoadKeywords(TypedDict, total=False):
    architecture: Any
    source_lang: str | None
    target_lang: str | None
    engine: str
    device: str
    memory: Any
    glossary: Any
    protect: bool | None
    min_score: float | None

class FileKeywords(TypedDict, total=False):
    beam: int
    length_penalty: float
    split: bool | None
    in_place: bool
    overwrite: bool
    format: str | None
    columns: Any
    sheet: str | None
    encoding: str | None
    quiet: bool
