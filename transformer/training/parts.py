"""What a Trainer is made of, put together, and brought in step with the run folder."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer import console
from transformer.config import TrainerOptions
from transformer.data.batching import Batch
from transformer.errors import InputError
from transformer.model import Transformer, assign_weights, is_ours, named_weights
from transformer.run_folder import RunFolder
from transformer.training import optimizers
from transformer.training.feed import Limits
from transformer.training.meters import Meters
from transformer.training.objective import Criteria, argument_names, forward
from transformer.training.placement import Placement, explained_errors, outside_any_scope
from transformer.training.runner import Runner
from transformer.training.saves import Saves
from transformer.training.state import State
from transformer.training.validation import Validator
from transformer.training.weights import Average, swapped


class Parts:
    def __init__(
        self,
        model: keras.Model,
        optimizer: Any,
        folder: RunFolder,
        options: TrainerOptions,
        criteria: Criteria,
        end_token: int | None,
        detokenize: Callable[[list[int]], str] | None,
    ) -> None:
        if not isinstance(model, keras.Model):
            raise InputError(f"model must be a Keras model, not a {type(model).__name__}.")
        argument_names(model)
        self.model, self.folder, self.options, self.criteria = model, folder, options, criteria
        self.say = console.silent if options.quiet else console.say
        self.placement = Placement(model, options)
        self.state = State()
        scale_loss = model.compute_dtype == "float16"
        self.meters = outside_any_scope(lambda: Meters(criteria.extras, scale_loss))
        self.saves = outside_any_scope(lambda: Saves(folder, self.state))
        self.saves.track("meters", self.meters.variables)
        self.validator = Validator(model, criteria, options, self.placement, end_token, detokenize)
        self.runner: Runner | None = None
        self.average: Average | None = None
        self.limits: Limits | None = None
        self._set_optimizer(optimizer)
        if isinstance(model, Transformer):
            shape = model.architecture
            self._track_model(
                (shape.source_vocab_size, shape.target_vocab_size or shape.source_vocab_size)
            )

    def build_model(self, source: np.ndarray, target: np.ndarray) -> Limits:
        """Give another's model its weights, by calling it once. Returns the vocabulary sizes."""
        if self.limits is None:
            with self.placement.scope(), explained_errors():
                outputs = forward(
                    self.model, tf.constant(source[:1]), tf.constant(target[:1]), False
                )
            self._track_model((None, outputs["logits"].shape[-1]))
        assert self.limits
        return self.limits

    def build(self, batch: Batch, is_label: np.ndarray | None = None) -> Runner:
        """Create what only training needs."""
        if self.runner is None:
            model, options = self.model, self.options
            self.build_model(batch[0], batch[1][:, :-1])
            variables = optimizers.trained_variables(model, options.freeze)
            with self.placement.scope():
                optimizers.build(self.optimizer, variables, options, self._named_optimizer)
                self.average = Average(model, variables) if options.average else None
            self.saves.track("optimizer", optimizers.named_state(self.optimizer))
            if self.average:
                self.saves.track("average", self.average.variables)
            self.runner = Runner(
                model,
                variables,
                self.optimizer,
                self.criteria,
                options,
                self.placement,
                self.meters,
                batch[1].dtype,
                is_label,
            )
        return self.runner

    def resume(self) -> None:
        """Take up the folder's run, or begin one. The caller holds the folder's lock."""
        state, folder, placement = self.state, self.folder, self.placement
        placement.agree(0)  # the others wait for the chief to prepare the folder
        if save := self.saves.newest():
            self.saves.restore(*save)
            where = f"in epoch {state.epoch + 1}" if state.index else f"after epoch {state.epoch}"
            self.say(f"Restored {save[0].name} from {folder}: step {state.step:,}, {where}.")
        else:
            state.deserialize("{}")
            self._load_initial_weights()
        if self.average and not (save and "average" in save[1]):
            self.average.reset()
        if placement.agree(state.step * placement.chief) != [state.step]:
            raise InputError(
                f"This machine sees other saves in {folder} than the chief. Share the folder."
            )
        if self._callers_rate not in (None, state.callers_rate):  # a new rate outranks a saved one
            self.optimizer.learning_rate = state.callers_rate = self._callers_rate
        self._give_replicas_own_seeds()
        if placement.chief:
            self.saves.tidy(save[0] if save else None)
            if save:
                self.publish()

    def restore_weights(self) -> bool:
        """Load the latest save's weights alone, and write nothing. Returns whether there were any."""
        if save := self.saves.newest():
            self.saves.restore(*save, weights_only=True)
            self.say(f"Restored the weights of {save[0].name} from {self.folder}.")
        elif not self._load_initial_weights():
            warnings.warn(
                f"There is no checkpoint in {self.folder} and this Trainer has not trained, so "
                "the model is used as it was given.",
                stacklevel=4,
            )
            return False
        return True

    def publish(self) -> None:
        """Write the files that follow from the latest save."""
        state, folder = self.state, self.folder
        if self._best_in_memory():
            about = state.best or {"epoch": state.epoch + bool(state.index), "step": state.step}
            with self.best_weights():
                folder.write_weights(
                    {n: w.numpy() for n, w in named_weights(self.model).items()}, about
                )
        for path, rows in (folder.history, state.history), (folder.validations, state.validations):
            if rows:
                folder.write_table(path, rows)

    @contextlib.contextmanager
    def best_weights(self) -> Iterator[None]:
        if not self._best_in_memory():
            others = self.folder.read_weights()
        else:
            averaged = self.average and self.state.best and self.state.best.get("averaged")
            others = self.average.variables if self.average and averaged else {}
        with swapped(self.model, others):
            yield

    def _best_in_memory(self) -> bool:
        return self.state.best is None or self.state.best["step"] == self.state.step

    def _set_optimizer(self, optimizer: Any) -> None:
        options, self._named_optimizer = self.options, isinstance(optimizer, str)
        if self._named_optimizer:
            width = self.model.architecture.d_model if is_ours(self.model) else None
            with self.placement.scope():
                self.optimizer = optimizers.make_optimizer(optimizer, options, width)
        else:
            self.optimizer = optimizers.adopt_optimizer(optimizer, options, self.placement.strategy)
        plain = optimizers.has_plain_rate(self.optimizer)
        rate = float(self.optimizer.learning_rate.numpy()) if plain else None
        scheduled = self._named_optimizer or options.schedule
        self.peak_rate, self._callers_rate = (rate, None) if scheduled else (None, rate)

    def _track_model(self, limits: Limits) -> None:
        self.limits = limits
        self.saves.track("model", {n: w.value for n, w in named_weights(self.model).items()})
        self.saves.track("seeds", {str(i): seed for i, seed in enumerate(self._seeds())})

    def _load_initial_weights(self) -> bool:
        if self.options.init_from:
            origin = RunFolder(self.options.init_from)
            assign_weights(self.model, origin.read_weights(), origin.weights)
        return bool(self.options.init_from)

    def _seeds(self) -> list[tf.Variable]:
        """The state of Keras's own random layers, which is no weight."""
        return [v.value for v in self.model.variables if v.name == "seed_generator_state"]

    def _give_replicas_own_seeds(self) -> None:
        """Keras's dropout would draw the same mask on every replica."""
        strategy = self.placement.strategy
        if self.placement.replicas > 1 and self._seeds():
            numbers = strategy.experimental_distribute_values_from_function(
                lambda context: context.replica_id_in_sync_group
            )
            for seed in self._seeds():
                copies = strategy.experimental_local_results(seed)
                for copy, number in zip(
                    copies, strategy.experimental_local_results(numbers), strict=True
                ):
                    copy.assign(copy.numpy() + np.array([number, 0], copy.dtype.as_numpy_dtype))
