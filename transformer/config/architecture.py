"""A model's shape and arithmetic. Both engines build from this, and `config.json` stores it."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from transformer.errors import InputError

Positions = Literal["interleaved", "halves", "halves_from_2", "relative", "rotary"]
# The fields of `Architecture` and of `Style` that are also options of `train`.
SHAPE = "num_layers", "num_decoder_layers", "d_model", "num_heads", "d_ff", "norm"
STYLE = "activation", "gated", "norm_kind", "positions"


@dataclass(frozen=True)
class Style:
    """The choices in which families of Transformers differ. The defaults are `Transformer`'s."""

    norm_kind: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-6
    activation: Literal["relu", "swish", "gelu", "gelu_tanh"] = "relu"
    gated: bool = False  # whether a second projection multiplies the activation
    biases: bool = True
    positions: Positions = "interleaved"
    buckets: int = 32  # of relative positions
    max_distance: int = 128  # from which on they share the last bucket
    head_size: int | None = None  # None: the width over the heads
    attention_scale: float | None = None  # None: one over the root of the head size
    embedding_scale: float | None = None  # None: the root of the width
    output_scale: float = 1.0  # of the states that become logits
    tied_output: bool = True  # whether the target's embedding also gives the logits
    output_bias: bool = False

    def __post_init__(self) -> None:
        for name in ("norm_kind", "activation", "positions"):
            choices = get_args(self.__annotations__[name])
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}.")

    @property
    def adds_positions(self) -> bool:
        """Whether sinusoids are added to the embeddings. The other kinds act in attention."""
        return self.positions not in ("relative", "rotary")


@dataclass(frozen=True)
class Architecture:
    source_vocab_size: int
    target_vocab_size: int | None  # None: both sides share one embedding
    num_layers: int
    num_decoder_layers: int
    d_model: int
    num_heads: int
    d_ff: int
    norm: str
    style: Style = field(default_factory=Style)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name not in ("norm", "style") and value is not None and value < 1:
                raise InputError(f"{name} must be at least 1, not {value}.")
        if self.norm not in ("pre", "post"):
            raise InputError(f"norm must be 'pre' or 'post', not {self.norm!r}.")
        if self.style.head_size is None:
            check_heads(self.d_model, self.num_heads)
        if self.style.positions == "rotary" and self.head_size % 2:
            raise InputError(f"Rotary positions need heads of an even size, not {self.head_size}.")

    @property
    def vocab_sizes(self) -> tuple[int, int]:
        return self.source_vocab_size, self.target_vocab_size or self.source_vocab_size

    @property
    def head_size(self) -> int:
        return self.style.head_size or self.d_model // self.num_heads

    @property
    def tables(self) -> tuple[str, str, str]:
        """The names of the embeddings that serve the source, the target and the logits."""
        source, target = ("source", "target") if self.target_vocab_size else ("shared", "shared")
        output = target if self.style.tied_output else "output"
        return f"embeddings.{source}", f"embeddings.{target}", f"embeddings.{output}"

    @property
    def table_rows(self) -> dict[str, int]:
        """The number of rows of each distinct embedding, by its name."""
        source, target = self.vocab_sizes
        return dict(zip(self.tables, (source, target, target), strict=True))

    @property
    def embedding_count(self) -> int:
        """The number of weights in the embeddings."""
        return self.d_model * sum(self.table_rows.values())

    @property
    def weight_count(self) -> int:
        """The number of weights, without biases and norms."""
        attentions = (self.num_layers + 2 * self.num_decoder_layers) * 4 * self.num_heads
        networks = (self.num_layers + self.num_decoder_layers) * (2 + self.style.gated)
        in_layers = self.d_model * (attentions * self.head_size + networks * self.d_ff)
        return self.embedding_count + in_layers

    def keywords(self) -> dict[str, Any]:
        """Return what `Transformer` takes for this, besides the two sizes of the vocabulary."""
        sizes = {name: getattr(self, name) for name in SHAPE}
        shared = self.target_vocab_size is None
        return {**sizes, "style": dict(vars(self.style)), "shared_embeddings": shared}

    def differences(self, other: "Architecture") -> list[str]:
        """Describe each field whose value in `other` is not the same as here."""
        here, there = ({**vars(a), **vars(a.style), "style": None} for a in (self, other))
        return [f"{k} is {there[k]} there and {v} here" for k, v in here.items() if v != there[k]]


def check_heads(d_model: int, num_heads: int) -> None:
    if d_model % num_heads:
        raise InputError(
            f"{num_heads} heads do not divide the width of {d_model}: "
            "d_model (--d-model) must be a multiple of num_heads (--num-heads)."
        )


def position_waves(d_model: int, positions: Positions) -> tuple[np.ndarray, np.ndarray]:
    """Return the rates and the phases: position p is `sin(p * rates + phases)`.

    Sines and cosines come in turn, or each in their half of the width. fairseq's halves count
    positions from 2, and their slowest rate is exactly 1 / 10000.
    """
    channels, half = np.arange(d_model), (d_model + 1) // 2
    if positions == "interleaved":
        return 10000.0 ** (-(channels // 2 * 2) / d_model), channels % 2 * (np.pi / 2)
    span, first = (d_model / 2, 0) if positions == "halves" else (half - 1, 2)
    rates = 10000.0 ** (-(channels % half) / span)
    return rates, channels // half * (np.pi / 2) + first * rates
