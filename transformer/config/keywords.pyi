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
    min_delta: float | None
    monitor: str | None
    text_metrics: Any
    monitor_mode: str | None
    valid_every_epochs: int | None
    valid_every_steps: int | None
    valid_sample: int | None
    top_k: Any
    average: bool | None
    learning_rate: float | None
    schedule: str | None
    warmup_steps: int | None
    decay_every: int | None
    decay_factor: float | None
    min_learning_rate: float | None
    optimizer_settings: Any
    weight_decay: float | None
    clip_norm: float | None
    clip_value: float | None
    label_smoothing: float | None
    softmax: str | None
    seed: int | None
    freeze: Any
    overwrite: bool | None
    save_every_steps: int | None
    save_every_minutes: float | None
    log_every_steps: int | None
    quiet: bool | None
    micro_batches: int | None
    precision: str | None
    jit_compile: bool | None
    valid_data: Any
    valid_source: Any
    valid_target: Any
    test_data: Any
    test_source: Any
    test_target: Any
    monolingual: Any
    init_from: Any
    prefix: str | None
    task: str | None
    protect: bool | None
    both_directions: bool | None
    dry_run: bool | None
    max_length: int | None
    truncate: bool | None
    max_length_ratio: float | None
    filter: bool | None
    rejected: str | None
    keep_empty: bool | None
    keep_duplicates: bool | None
    keep_overlap: bool | None
    keep_misaligned: bool | None
    recipe: str | None
    size: str | None
    num_layers: int | None
    num_decoder_layers: int | None
    d_model: int | None
    num_heads: int | None
    d_ff: int | None
    norm: str | None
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
    device: str | None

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
    seed: int | None
    quiet: bool | None
    valid_data: Any
    valid_source: Any
    valid_target: Any
    test_data: Any
    test_source: Any
    test_target: Any
    task: str | None
    protect: bool | None
    both_directions: bool | None
    max_length: int | None
    truncate: bool | None
    max_length_ratio: float | None
    filter: bool | None
    rejected: str | None
    keep_empty: bool | None
    keep_duplicates: bool | None
    keep_overlap: bool | None
    keep_misaligned: bool | None
    tokenizer: Any
    vocab_size: int | None
    batch_tokens: int | None
    device: str | None

class TrainerKeywords(TypedDict, total=False):
    max_minutes: float | None
    max_steps: int | None
    stop_at: float | None
    patience: int | None
    min_delta: float | None
    monitor: str | None
    text_metrics: Any
    monitor_mode: str | None
    valid_every_epochs: int | None
    valid_every_steps: int | None
    valid_sample: int | None
    top_k: Any
    average: bool | None
    learning_rate: float | None
    schedule: str | None
    warmup_steps: int | None
    decay_every: int | None
    decay_factor: float | None
    min_learning_rate: float | None
    optimizer_settings: Any
    weight_decay: float | None
    clip_norm: float | None
    clip_value: float | None
    label_smoothing: float | None
    softmax: str | None
    seed: int | None
    freeze: Any
    overwrite: bool | None
    save_every_steps: int | None
    save_every_minutes: float | None
    log_every_steps: int | None
    quiet: bool | None
    micro_batches: int | None
    precision: str | None
    jit_compile: bool | None

class LoadKeywords(TypedDict, total=False):
    architecture: Any
    source_lang: str | None
    target_lang: str | None
    engine: str | None
    device: str | None
    precision: str | None
    memory: Any
    glossary: Any
    protect: bool | None
    min_score: float | None
    prefix: str | None

class SearchKeywords(TypedDict, total=False):
    beam: int | None
    length_penalty: float | None
    split: bool | None
    min_tokens: int | None
    max_tokens: int | None
    block_repeats: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None

class FileKeywords(TypedDict, total=False):
    beam: int | None
    length_penalty: float | None
    split: bool | None
    min_tokens: int | None
    max_tokens: int | None
    block_repeats: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    in_place: bool | None
    update: bool | None
    check: bool | None
    approve: bool | None
    ignore_keys: Any
    overwrite: bool | None
    paragraphs: bool | None
    format: str | None
    columns: Any
    sheet: str | None
    encoding: str | None
    quiet: bool | None
