"""`Trainer`: fits a model to batches of ids, and never loses a run."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from transformer import console, devices
from transformer.config.declaring import takes
from transformer.config.options import TrainerOptions
from transformer.errors import InputError
from transformer.layers.basic import widen
from transformer.model import TARGET
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import named_weights
from transformer.training import checks, optimizers, resuming
from transformer.training.adapter import ModelAdapter
from transformer.training.average import Average
from transformer.training.callbacks import Callback
from transformer.training.checkpoints import Checkpoints
from transformer.training.feed import Detokenize, Feed, HeldOut, read_held_out
from transformer.training.keras_callbacks import KerasCallbacks
from transformer.training.keras_metrics import by_name
from transformer.training.loop import Data, Loop, Parts
from transformer.training.placement import Placement
from transformer.training.prediction import Predictor
from transformer.training.reports.plots import Curves, TensorBoard
from transformer.training.reports.progress import Progress
from transformer.training.schedule import LearningRate
from transformer.training.shapes import Batch
from transformer.training.state import State
from transformer.training.step.fused_loss import FusedLoss, checked_fused_loss
from transformer.training.step.losses import accuracy, token_mean
from transformer.training.step.meters import Meters
from transformer.training.step.objective import Criteria, Measure, Sums, unreduced
from transformer.training.step.train_step import TrainStep
from transformer.training.stopping import Stopping, watched_column
from transformer.training.validation import Validator

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from transformer.config.keywords import TrainerKeywords

LARGE_WEIGHT = 5_000_000  # elements


class Trainer:
    """Trains our Transformer, or any Keras model from a source and a target to the next ids.

    `optimizer` is a Keras optimizer, which keeps its own learning rate, or a name such as "muon",
    which gets our schedule. `epochs` is the total, over all calls of `fit`. `init_from` is another
    run's folder, or weights by name, to fine-tune.

    `end_token` and `detokenize` (from a list of ids to text) let validation decode and score text,
    by `text_metrics` too. The batches of `transformer.prepare` bring their own two. `losses` and
    `metrics` map names to functions of `(real, pred)`; the losses are added to the cross-entropy
    with their `loss_weights`. Keras's own metrics and callbacks work too. `save_frozen_once` leaves
    large frozen embeddings out of the checkpoints, and keeps them in one file.
    """

    @takes(TrainerOptions)
    def __init__(
        self,
        model: keras.Model,
        optimizer: keras.optimizers.Optimizer | str,
        epochs: int | None,
        checkpoint_folder: str | os.PathLike[str],
        *,
        init_from: str | os.PathLike[str] | Mapping[str, np.ndarray] | None = None,
        end_token: int | None = None,
        detokenize: Detokenize | None = None,
        losses: Mapping[str, Measure] | None = None,
        loss_weights: Mapping[str, float] | None = None,
        metrics: Mapping[str, Measure] | Sequence[Any] | None = None,
        callbacks: Sequence[Callback | keras.callbacks.Callback] = (),
        save_frozen_once: bool = False,
        **options: "Unpack[TrainerKeywords]",
    ) -> None:
        self._options = settings = TrainerOptions.of({**options, "epochs": epochs})
        self._adapter = adapter = ModelAdapter(model)
        if isinstance(self.loss_function, keras.losses.Loss):  # a subclass's attribute
            vars(self)["loss_function"] = unreduced(self.loss_function)
        self._criteria = criteria = Criteria(
            adapter,
            loss=self.loss_function,
            has_own_loss=self._overrides("loss_function"),
            accuracy=self.cal_acc if self._overrides("cal_acc") else accuracy,
            smoothing=settings.label_smoothing,
            losses=losses or {},
            weights=loss_weights or {},
            metrics=by_name(metrics),
        )
        _check_arguments(callbacks, end_token, detokenize)
        self._end_token, self._detokenize, self._callbacks = end_token, detokenize, list(callbacks)
        self._say = console.silent if settings.quiet else console.say
        folder = RunFolder(checkpoint_folder)
        self._start: resuming.Start | None = None
        if init_from:
            self._start = init_from if isinstance(init_from, Mapping) else RunFolder(init_from)
        folder.check_path(self._start if isinstance(self._start, RunFolder) else None)
        self._is_fine_tuning, self._overwrite = bool(init_from), settings.overwrite

        placement = Placement(adapter, settings)
        self._by_name = isinstance(optimizer, str)
        updater = optimizers.prepare(optimizer, adapter, settings, placement, self._is_fine_tuning)
        rate = LearningRate(updater, settings, self._by_name or bool(settings.schedule))
        scales_loss = model.compute_dtype == "float16"
        meters = devices.outside_any_scope(lambda: Meters(criteria, scales_loss))
        checkpoints = devices.outside_any_scope(lambda: Checkpoints(folder, State()))
        checkpoints.track("meters", meters.variables)
        self._predictor = Predictor(adapter, placement)
        validator = Validator(adapter, criteria, settings, placement, self._predictor)
        self._parts = Parts(adapter, placement, rate, meters, validator, checkpoints)

        self.model, self.epochs = model, settings.epochs
        self.optimizer = updater if self._by_name else optimizer
        self.train_loss, self.train_accuracy = meters.means["loss"], meters.means["accuracy"]
        self.checkpoint = checkpoints.checkpoint

        # These wait for the first batch, which may be what gives the model its weights.
        self._step: TrainStep | None = None
        self._variables: list[keras.Variable] = []  # those that are trained
        self._fused_loss: FusedLoss | None = None
        self._average: Average | None = None
        self._loop: Loop | None = None  # of the latest `fit`
        self._save_frozen_once = save_frozen_once
        self._has_weights = False  # trained or restored, and so never to be replaced unasked
        if adapter.is_built:
            self._track_model()

    def fit(
        self, data: Any, validation_data: Any = None, *, test_data: Any = None
    ) -> list[dict[str, Any]]:
        """Train on `(inp, tar)` batches, from the latest checkpoint on. Returns the history."""
        loop, step = self._prepare(data, validation_data, test_data)
        run_steps = self._run_train_step if self._overrides("train_step") else step.run
        with self._resumed_and_locked(loop):
            while not loop.stop_reason:
                for batches in loop.rest_of_epoch():
                    run_steps(batches, self.step, loop.learning_rates(len(batches)))
                    loop.after_steps(len(batches))
                loop.after_epoch()
        return self.history

    def _gradients(
        self, source: tf.Tensor, target: tf.Tensor, seed: tf.Tensor, loss_scale: tf.Tensor
    ) -> tuple[list[tf.Tensor], Sums]:
        """Return the gradients of the loss, summed over the tokens, and the figures to report.

        `TrainStep` calls this for each part of a batch, and hands the sum to the optimizer.
        `loss_scale` is 1, unless the model computes in float16.
        """
        inputs, labels = target[:, :-1], target[:, 1:]  # each position predicts the next id
        with tf.GradientTape() as tape:
            if self._fused_loss:  # a CPU's faster way to the same; `train` lets it estimate
                sums = self._fused_loss(source, inputs, labels, seed)
            else:  # the adapter calls the model
                outputs = self._adapter.outputs(source, inputs, training=True, seed=seed)
                loss = self.loss_function(labels, self._criteria.for_loss(outputs))
                sums = self._criteria.sums(loss, labels, outputs)  # with smoothing, times tokens
            objective = sums["objective"] * tf.cast(loss_scale, sums["objective"].dtype)
        variables = [variable.value for variable in self._variables]
        gradients = tape.gradient(objective, variables, unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, gradients)), sums

    def loss_function(self, real: tf.Tensor, pred: tf.Tensor) -> tf.Tensor:
        """Return the cross-entropy from logits, as a mean over the tokens that are not padding."""
        labels, logits = tf.convert_to_tensor(real), widen(tf.convert_to_tensor(pred))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)  # [batch, length]
        return token_mean(losses, labels)  # which masks the places whose label is 0

    def cal_acc(self, real: tf.Tensor, pred: tf.Tensor) -> tf.Tensor:
        """Return the share of the tokens, padding aside, whose arg-max is right."""
        return accuracy(tf.convert_to_tensor(real), tf.convert_to_tensor(pred))

    @property
    def checkpoint_manager(self) -> tf.train.CheckpointManager:
        return self._parts.checkpoints.manager

    @property
    def step(self) -> int:
        """The updates of this run so far."""
        return self._parts.checkpoints.state.step

    @property
    def seconds(self) -> float:
        """The time of this run so far, as `max_minutes` counts it."""
        return self._parts.checkpoints.state.seconds

    @property
    def history(self) -> list[dict[str, Any]]:
        """A dict for each epoch, keyed like `history.csv`."""
        return [dict(row) for row in self._parts.checkpoints.state.history]

    def train_step(self, inp: tf.Tensor, tar: tf.Tensor) -> None:
        """Make one update: `tar[:, :-1]` goes in, and `tar[:, 1:]` is predicted."""
        self._has_weights = True
        adapter = self._parts.adapter
        if tf.inside_function():  # the caller's own graph
            ones = np.ones((1, 2), tar.dtype.as_numpy_dtype)
            with tf.init_scope():
                adapter.build()
                step = self._build_step((ones, ones))
            step.run_in_graph(inp, tar)
            return
        source, target = checks.as_batch((inp, tar))
        if len(source):
            adapter.build(source.shape[1], target.shape[1] - 1)
            batch = checks.fitted_batch((source, target), adapter)
            step = self._build_step(batch)
            step.run([batch], int(self._parts.rate.optimizer.iterations.numpy()), rates=None)

    def check(self, data: Any, validation_data: Any = None, *, test_data: Any = None) -> None:
        """Raise whatever `fit` would find wrong with its data and options, and write nothing."""
        KerasCallbacks(self._callbacks, self._prepare(data, validation_data, test_data)[0])

    def stop(self, reason: str = "a callback asked to") -> None:
        """End `fit` after this step, with a validation and a checkpoint.

        Call it from a callback.
        """
        if self._loop:
            self._loop.stopping.requested = reason

    def evaluate(self, data: Any) -> dict[str, float]:
        """Return every validation figure on all of `data`, with the weights of `predict`."""
        self._recall_input_keys()
        held_out = self._held_out(data, "data")
        self._restore_if_untrained()
        return self._parts.validator.evaluate(held_out)

    def predict(
        self,
        encoder_input: Any,
        decoder_input: Any,
        is_train: bool,
        max_length: int,
        end_token: int,
    ) -> tf.Tensor:
        """Decode greedily: `decoder_input`, and then at most `max_length` ids, up to `end_token`.

        A finished row is filled with 0. A model that is neither trained nor loaded first gets the
        weights of the latest checkpoint.
        """
        adapter = self._parts.adapter
        source = checks.as_ids(encoder_input, "encoder_input")
        prefix = checks.as_ids(decoder_input, "decoder_input")
        if len(source) != len(prefix):
            raise InputError(f"encoder_input has {len(source)} rows, decoder_input {len(prefix)}.")
        if max_length < 0:
            raise InputError(f"max_length must be at least 0, not {max_length}.")
        self._recall_input_keys()
        adapter.build(source.shape[1], prefix.shape[1])
        source = checks.fitted_source(source, "encoder_input", adapter)
        checks.check_range(prefix, "decoder_input", adapter.vocab_sizes[TARGET])
        adapter.check_length(TARGET, prefix.shape[1])
        self._restore_if_untrained()
        self._predictor.choose_decoder()
        end = int(tf.reshape(end_token, []))
        return tf.constant(self._predictor(source, prefix, int(max_length), end, bool(is_train)))

    def _run_train_step(
        self, batches: Sequence[Batch], step: int, rates: Sequence[float] | None
    ) -> None:
        """Take the place of `TrainStep.run`, for a subclass that has its own `train_step`."""
        for i, batch in enumerate(batches):
            if rates:
                self._parts.rate.set(rates[i])
            self.train_step(*map(tf.constant, batch))

    def _prepare(self, data: Any, valid: Any, test: Any) -> tuple[Loop, TrainStep]:
        """Check the data, the model and the options. Nothing is written."""
        parts, options = self._parts, dataclasses.replace(self._options, epochs=self.epochs)
        splits = Data(
            Feed(data, "data", parts.adapter, parts.placement),
            None if valid is None else self._held_out(valid, "validation_data"),
            None if test is None else self._held_out(test, "test_data"),
        )
        step = self._build_step(splits.train.first, splits.train)
        validated = parts.validator.names(splits.valid) if splits.valid else []
        modes = {one.name: one.mode for one in splits.valid.metrics} if splits.valid else {}
        metric = watched_column(
            options, validated, self._criteria.extras, next(iter(modes), "loss")
        )
        stopping = Stopping(options, parts.checkpoints.state, metric, self._criteria, modes)
        self._loop = Loop(parts, splits, options, stopping, self._average)
        return self._loop, step

    def _held_out(self, data: Any, name: str) -> HeldOut:
        parts, decoding = self._parts, (self._end_token, self._detokenize)
        return read_held_out(data, name, parts.adapter, parts.placement, self._options, *decoding)

    def _build_step(self, batch: Batch, feed: Feed | None = None) -> TrainStep:
        """Make, once, what only training needs: the optimizer's state and the graph."""
        if self._step is None:
            parts, options = self._parts, self._options
            adapter, placement, optimizer = parts.adapter, parts.placement, parts.rate.optimizer
            self._track_model()
            checks.check_causality(adapter, batch)
            self._variables = variables = optimizers.trained_variables(adapter, options.freeze)
            with placement.scope():
                optimizers.build(optimizer, variables, options, self._by_name)
                self._average = Average(self.model, variables) if options.average else None
            if self._save_frozen_once:
                parts.checkpoints.save_once(_large_frozen_tables(self.model, variables))
            parts.checkpoints.track("optimizer", optimizers.named_state(optimizer))
            if self._average:
                parts.checkpoints.track("average", self._average.variables)
            is_label = feed.labels() if feed and options.softmax == "sampled" else None
            if placement.is_plain_cpu:
                self._fused_loss = checked_fused_loss(self._criteria, variables, is_label)
            # `prepare` gives each operation one core, so its batches are always shared out.
            is_shared_out = self._fused_loss or (feed and feed.is_prepared)
            streams = placement.streams if is_shared_out else 1
            if self._fused_loss:
                streams = self._fused_loss.streams or streams
            self._step = TrainStep(
                self._gradients,
                variables,
                parts,
                options,
                batch[1].dtype,
                streams,
                is_fused=bool(self._fused_loss),
            )
        return self._step

    def _track_model(self) -> None:
        """Put the model's weights into the checkpoint, once it has them."""
        adapter, checkpoints = self._parts.adapter, self._parts.checkpoints
        if checkpoints.is_tracking("model"):
            return
        adapter.build()
        for metric in self._criteria.stateful.values():
            metric.check(adapter.vocab_sizes[TARGET] or 1)
        if adapter.gives_probabilities:
            console.warn(
                "The model ends in a softmax, so the loss is taken from the logarithm of its "
                "output. Returning logits is faster and more exact."
            )
        checkpoints.track("model", {n: w.value for n, w in named_weights(self.model).items()})
        checkpoints.track("seeds", {str(i): s for i, s in enumerate(resuming.seeds(self.model))})

    @contextlib.contextmanager
    def _resumed_and_locked(self, loop: Loop) -> Iterator[None]:
        """Lock the run folder and restore its last checkpoint. On leaving, unlock it."""
        adapter, placement, rate = self._adapter, self._parts.placement, self._parts.rate
        checkpoints, description = self._parts.checkpoints, loop.data.train.description
        folder, keras_callbacks = checkpoints.folder, KerasCallbacks(self._callbacks, loop)
        resuming.check_folder(checkpoints, is_described=bool(description))
        if self._start is not None and (self._overwrite or not folder.has_progress()):
            resuming.load_start(adapter, self._start)
        placement.agree(0)  # every machine has read the folder before the chief changes it
        with contextlib.ExitStack() as stack:
            if placement.chief:
                stack.enter_context(folder.training())
                claim = description.write if description else resuming.claim
                claim(folder, adapter, self._overwrite, self._say)
            stack.enter_context(rate.fitting())
            settings = resuming.settings_of(self._options, rate.optimizer, self.model)
            restored = resuming.resume(checkpoints, adapter, placement, self._say)
            last_rate, loop.stopping.requested = rate.value, keras_callbacks.earlier_stop()
            loop.after_restore(restored)
            self._overwrite, self._has_weights, self._start = False, True, None
            if loop.stop_reason:
                resuming.check_settings(checkpoints, settings, last_rate)
                warnings.warn(_nothing_left(folder, loop.stop_reason), stacklevel=4)
            else:
                checkpoints.state.settings = settings
                reports = [Progress(loop), Curves(loop), TensorBoard(loop)]
                own = [callback for callback in self._callbacks if isinstance(callback, Callback)]
                callbacks = [*(reports if placement.chief else []), *own, keras_callbacks]
                stack.enter_context(loop.running(self, callbacks, self._is_fine_tuning))
            yield

    def _recall_input_keys(self) -> None:
        """Give a model that takes a dictionary the keys of the data that it was trained on."""
        adapter = self._parts.adapter
        if not adapter.is_built:
            for _, state in self._parts.checkpoints.states():
                adapter.input_keys = state.input_keys

    def _restore_if_untrained(self) -> None:
        parts = self._parts
        self._track_model()
        has_updates = int(parts.rate.optimizer.iterations.numpy()) > 0
        if not (self._has_weights or has_updates) and parts.adapter.has_first_weights():
            self._has_weights = resuming.restore_weights(
                parts.checkpoints, parts.adapter, self._start, self._say
            )

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Trainer, method)


def _check_arguments(callbacks: Any, end_token: int | None, detokenize: Any) -> None:
    if detokenize and end_token is None:
        raise InputError("detokenize needs end_token too: decoding must know where to stop.")
    kinds = Callback, keras.callbacks.Callback
    if not isinstance(callbacks, Sequence) or not all(isinstance(c, kinds) for c in callbacks):
        raise InputError("callbacks must be a list of transformer.Callback, or of Keras's own.")


def _nothing_left(folder: RunFolder, reason: str) -> str:
    return (
        f"The run in {folder} is already finished: {reason}. To train longer, raise the budget "
        "(epochs, or --epochs), or the stop_at or patience that ended it. "
        "To start anew, use another folder, or overwrite=True (--overwrite)."
    )


def _large_frozen_tables(model: keras.Model, trained: Sequence[keras.Variable]) -> list[str]:
    """Return the names of the embeddings that are not worth a copy in each checkpoint."""
    trained_ids = set(map(id, trained))
    return [
        name
        for name, weight in named_weights(model).items()
        if name.endswith(".table")
        and id(weight) not in trained_ids
        and np.prod(weight.shape) > LARGE_WEIGHT
    ]
