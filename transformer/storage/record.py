"""What `config.json` says of a model and its run, as one frozen, typed record."""

from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from transformer.config.architecture import Architecture
from transformer.text.ids import SpecialIds

ANY_LANGUAGE = "*"
Task = Literal["translation", "text"]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Sides(Generic[Item]):
    source: Item
    target: Item

    def both(self) -> tuple[Item, Item]:
        return self.source, self.target


@dataclass(frozen=True)
class TokenizerFile:
    file: Literal["tokenizer.model", "source.model", "target.model"]
    sha256: str
    ids: SpecialIds


@dataclass(frozen=True)
class Tags:
    """The ids that go before each side, to tell a model its language or its task."""

    source: tuple[int, ...] = ()
    target: tuple[int, ...] = ()

    def __add__(self, other: "Tags") -> "Tags":
        return Tags(self.source + other.source, self.target + other.target)


@dataclass(frozen=True)
class Directions:
    """From any of some languages into any of some others. Each adds its own tags."""

    sources: dict[str, Tags]
    targets: dict[str, Tags]

    def __str__(self) -> str:
        sides = (", ".join(side).replace(ANY_LANGUAGE, "any") for side in vars(self).values())
        return " to ".join(sides)


@dataclass(frozen=True)
class Pretrained:
    """The pretrained model from which the weights descend."""

    name: str
    family: str
    commit: str | None = None
    licence: str | None = None

    @property
    def is_non_commercial(self) -> bool:
        return "nc" in (self.licence or "").lower().split("-")

    def __str__(self) -> str:
        commit = f", commit {self.commit[:10]}" if self.commit else ""
        licence = f"licence {self.licence}" if self.licence else "no licence stated"
        if self.is_non_commercial:
            licence += ": for non-commercial use only, and so is what is tuned from it"
        return f"{self.name} ({self.family}{commit}; {licence})"


@dataclass(frozen=True)
class Data:
    starter: bool = False
    pairs: int | None = None
    content: dict[str, str] = field(default_factory=dict)  # hashes of the files that it read


@dataclass(frozen=True)
class Run:
    """What going on with a run takes. An export leaves this out."""

    settings: dict[str, Any]  # the keywords of `TrainOptions`, which types and checks them
    given: tuple[str, ...]  # those that the user chose
    cache: str  # names the ids of just this data, by just these tokenizers
    held_out_by: Literal["hash", "seed"] = "hash"
    cleaning_edition: Literal[1, 2] = 2  # of the rules by which the cache can be made again
    fitted_shapes: bool = True  # whether XLA's batches are padded to the corpus's own lengths
    sampled_softmax: bool = True  # whether such a softmax may pass over most ids that are no label
    tokens_per_second: float | None = None  # as measured, if a budget in minutes chose the settings
    is_finished: bool = False  # whether `train` last ran to its end


@dataclass(frozen=True)
class CustomModel:
    """Of a model that the user's code builds. No code is stored, and `name` is never imported."""

    name: str  # for messages, and to choose among several functions that the user names
    settings: dict[str, Any] = field(default_factory=dict)  # the function's keywords
    max_lengths: Sides[int | None] = Sides(None, None)  # ids, if it has a table of positions


@dataclass(frozen=True, kw_only=True)
class Record:
    source_lang: str | None
    target_lang: str | None
    tags: Tags | None = Tags()  # of that direction; None until one of `directions` is chosen
    directions: tuple[Directions, ...] = ()  # none, if the model has only the one above
    architecture: Architecture | None  # None, unless the model is a Transformer
    custom: CustomModel | None = None
    tokenizers: Sides[TokenizerFile]
    longest: Sides[int]  # tokens in a sentence of the training data
    task: Task = "translation"
    protect: bool  # whether translating masks placeholders and tags, unless it is told otherwise
    split: bool = True  # whether it goes sentence by sentence, unless it is told otherwise
    verbatim: bool = False  # whether its text is as written, and not normalised to one line
    targets: Literal["sentences", "words", "symbols"] | None = None  # which choose its metrics
    columns: tuple[str, ...] | None = None  # of its table, as --columns names them
    truncate_at: int | None = None  # tokens, if longer sources are cut
    origin: Pretrained | None = None
    data: Data = Data()
    run: Run | None = None

    @property
    def has_choice_of_direction(self) -> bool:
        """A tuned model is for the direction that it was tuned in, and any other for all it has."""
        return bool(self.directions) and (self.tags is None or not self.origin)

    @property
    def chosen_tags(self) -> Tags:
        if self.tags is None:
            raise RuntimeError("A direction must be chosen first, with `toward`.")
        return self.tags


@dataclass(frozen=True)
class BareRecord:
    """Of a bare Trainer's folder, which knows ids and no text."""

    architecture: Architecture | None = None  # if the model is ours
    tokenizers: None = None
