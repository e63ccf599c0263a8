"""Where a run stands. Every checkpoint holds this, beside the variables."""

import dataclasses
import json
from typing import Any

import tensorflow as tf

Row = dict[str, Any]  # of the history, or of a validation


@dataclasses.dataclass(eq=False)
class State(tf.train.experimental.PythonState):
    step: int = 0
    epoch: int = 0  # whole epochs done
    index: int = 0  # batches done of the next
    fixed_shapes: bool | None = None  # how our batches of that epoch were cut
    seconds: float = 0.0  # in `fit`, over all resumes
    epoch_began: float = 0.0  # on that clock
    epoch_validating: float = 0.0  # seconds of this epoch that went to validation
    history: list[Row] = dataclasses.field(default_factory=list)
    validations: list[Row] = dataclasses.field(default_factory=list)
    # The metrics' intervals and their number of sentences, by a validation's step or "test".
    intervals: dict[str, Row] = dataclasses.field(default_factory=dict)
    best: Row | None = None  # the validation that found the best weights
    mark: list[float] | None = None  # the rank that counts as improvement once it is beaten
    stale: int = 0  # validations since then
    cooldown: list[int] | None = None  # its first and last step, in a run without a budget
    input_keys: list[str] | None = None  # of a subclassed model that takes a dictionary
    keras_callbacks: dict[str, Any] = dataclasses.field(default_factory=dict)  # their counters
    callers_rate: float | None = None  # what the caller set on the optimizer
    settings: dict[str, str] = dataclasses.field(default_factory=dict)  # of its latest training

    @property
    def best_is_now(self) -> bool:
        return self.best is not None and self.best["step"] == self.step

    @property
    def just_validated(self) -> bool:
        return bool(self.validations) and self.validations[-1]["step"] == self.step

    def serialize(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    def deserialize(self, string_value: str) -> None:
        self.__dict__.update({**dataclasses.asdict(State()), **json.loads(string_value)})
