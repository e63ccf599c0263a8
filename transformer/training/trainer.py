"""`Trainer`: fits a model to batches of ids, and never loses a run."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from transformer import console
from transformer.config.options import TrainerOptions
from transformer.data.shapes import Batch
from transformer.engines.adapter import ModelAdapter
from transformer.errors import InputError
from transformer.storage.record import Record
from transformer.storage.run_folder import RunFolder
from transformer.storage.variables import named_weights
from transformer.training import optimizers, resuming
from transformer.training.average import Average
from transformer.training.callbacks import Callback
from transformer.training.feed import Feed, Limits, as_batch, as_ids, check_range
from transformer.training.interrupts import deferred_signals
from transformer.training.keras_callbacks import adapted
from transformer.training.keras_metrics import by_name
from transformer.training.placement import Placement, outside_any_scope
from transformer.training.prediction import Predictor
from transformer.training.probing import probe
from transformer.training.reports.plots import Curves, TensorBoard
from transformer.training.reports.progress import Progress
from transformer.training.saves import Saves
from transformer.training.schedule import LearningRate
from transformer.training.session import Session
from transformer.training.state import State
from transformer.training.step import losses as standard
from transformer.training.step.meters import Meters
from transformer.training.step.objective import Criteria, Measure
from transformer.training.step.runner import Runner
from transformer.training.stopping import Stopping, watched_column
from transformer.training.validation import Validator

LARGE_MODEL = 50_000_000  # weights
_SOFTMAX = (
    "The model ends in a softmax, so the loss is taken from the logarithm of its output. "
    "Returning logits is faster and more exact."
)


class Trainer:
    """Trains our Transformer, or any Keras model from a source and a target to the next ids.

    `optimizer` is a Keras optimizer, which keeps its own learning rate, or a name such as "muon",
    which gets our schedule. `epochs` is the total, over all calls of `fit`.

    `end_token` and `detokenize` (from a list of ids to text) let validation decode and score text.
    `losses` and `metrics` map names to functions of `(real, pred)`; the losses are added to the
    cross-entropy with their `loss_weights`. Keras's own metrics and callbacks work too. The other
    options are those of `train.py`'s flags that do not concern text: see docs/trainer.md.
    """

    def __init__(
        self,
        model: keras.Model,
        optimizer: keras.optimizers.Optimizer | str,
        epochs: int | None,
        checkpoint_folder: str | os.PathLike[str] | RunFolder,
        *,
        end_token: int | None = None,
        detokenize: Callable[[list[int]], str] | None = None,
        losses: Mapping[str, Measure] | None = None,
        loss_weights: Mapping[str, float] | None = None,
        metrics: Mapping[str, Measure] | Sequence[Any] | None = None,
        callbacks: Sequence[Callback | keras.callbacks.Callback] = (),
        **options: Any,
    ) -> None:
        settings = TrainerOptions.of({**options, "epochs": epochs})
        criteria = Criteria(
            self.loss_function if self._overrides("loss_function") else standard.cross_entropy,
            self.cal_acc if self._overrides("cal_acc") else standard.accuracy,
            settings.label_smoothing,
            losses or {},
            loss_weights or {},
            by_name(metrics),
        )
        self._adapter = adapter = ModelAdapter(model)
        _check_arguments(callbacks, end_token, detokenize)
        # `train` hands over a folder that it has prepared, and a model with its starting weights.
        bare = not isinstance(checkpoint_folder, RunFolder)
        self._folder = _own_folder(checkpoint_folder, settings)
        self._start = RunFolder(settings.init_from) if bare and settings.init_from else None
        self._overwrite = bare and settings.overwrite

        self.model, self.epochs, self._options = model, settings.epochs, settings
        self._criteria, self._decoding = criteria, (end_token, detokenize)
        self._callbacks = list(callbacks)
        self._say = console.silent if settings.quiet else console.say
        self._placement = Placement(adapter, settings)
        self._named = isinstance(optimizer, str)
        self._updater = optimizers.prepare(optimizer, adapter, settings, self._placement)
        self.optimizer = self._updater if self._named else optimizer
        self._rate = LearningRate(self._updater, settings, self._named or bool(settings.schedule))
        scale_loss = model.compute_dtype == "float16"
        self._meters = outside_any_scope(lambda: Meters(criteria, scale_loss))
        self.train_loss, self.train_accuracy = (self._meters.means[n] for n in ("loss", "accuracy"))
        large = not bare and model.count_params() > LARGE_MODEL
        self._saves = outside_any_scope(lambda: Saves(self._folder, State(), large))
        self._saves.track("meters", self._meters.variables)
        self.checkpoint = self._saves.checkpoint
        self._predictor = Predictor(adapter, self._placement)

        # These wait for the first batch, which may be what gives the model its weights.
        self._limits: Limits | None = None
        self._runner: Runner | None = None
        self._average: Average | None = None
        self._session: Session | None = None
        self._has_weights = False  # trained or restored, and so never to be replaced unasked
        if adapter.is_stock:
            self._meet_model(*[np.ones((1, 1), np.int32)] * 2)

    @property
    def checkpoint_manager(self) -> tf.train.CheckpointManager:
        return self._saves.manager

    @property
    def step(self) -> int:
        """The updates of this run so far."""
        return self._saves.state.step

    @property
    def seconds(self) -> float:
        """The time of this run so far, as `max_minutes` counts it."""
        return self._saves.state.seconds

    @property
    def history(self) -> list[dict[str, Any]]:
        """A dict for each epoch, keyed like `history.csv`."""
        return [dict(row) for row in self._saves.state.history]

    def loss_function(self, real: tf.Tensor, pred: tf.Tensor) -> tf.Tensor:
        """Cross-entropy from logits: the mean over the tokens that are not padding."""
        return standard.cross_entropy(tf.convert_to_tensor(real), tf.convert_to_tensor(pred))

    def cal_acc(self, real: tf.Tensor, pred: tf.Tensor) -> tf.Tensor:
        """The share of those tokens whose arg-max is right."""
        return standard.accuracy(tf.convert_to_tensor(real), tf.convert_to_tensor(pred))

    def train_step(self, inp: tf.Tensor, tar: tf.Tensor) -> None:
        """One update: `tar[:, :-1]` goes in, and `tar[:, 1:]` is predicted."""
        self._has_weights = True
        if tf.inside_function():  # the caller's own graph
            ones = np.ones((1, 2), tar.dtype.as_numpy_dtype)
            with tf.init_scope():
                runner = self._build((ones, ones))
            runner.step_in_graph(inp, tar)
            return
        batch = as_batch((inp, tar), (None, None))
        if len(batch[0]):
            runner = self._build(batch)
            runner.run([as_batch(batch, self._limits or (None, None))])

    def fit(
        self, data: Any, validation_data: Any = None, *, test_data: Any = None
    ) -> list[dict[str, Any]]:
        """Train on `(inp, tar)` batches, from the folder's latest save on. Returns the history."""
        with self._open_session(data, validation_data, test_data) as session:
            while not session.reason:
                for batches in session.rest_of_epoch():
                    self._update(batches, session.rates(len(batches)))
                    session.after_steps(len(batches))
                session.after_epoch()
        return self.history

    def stop(self, reason: str = "a callback asked to") -> None:
        """From a callback: end `fit` after this step, with a validation and a save."""
        if self._session:
            self._session.requested = reason

    def evaluate(self, data: Any) -> dict[str, float]:
        """Every validation figure, on all of `data`, with the weights that `predict` would use."""
        held_out = Feed(data, "data", self._meet_model).whole()
        self._restore_if_untrained()
        return self._validator.evaluate(held_out)

    def predict(
        self,
        encoder_input: Any,
        decoder_input: Any,
        is_train: bool,
        max_length: int,
        end_token: int,
    ) -> tf.Tensor:
        """Decode greedily: `decoder_input`, and then at most `max_length` ids, up to `end_token`.

        A finished row is filled with 0. A Trainer that has not trained restores the latest save.
        """
        source = as_ids(encoder_input, "encoder_input", None)
        prefix = as_ids(decoder_input, "decoder_input", None)
        source_limit, target_limit = self._meet_model(source, prefix)
        check_range(source, "encoder_input", source_limit)
        check_range(prefix, "decoder_input", target_limit)
        if len(source) != len(prefix):
            raise InputError(f"encoder_input has {len(source)} rows, decoder_input {len(prefix)}.")
        if max_length < 0:
            raise InputError(f"max_length must be at least 0, not {max_length}.")
        self._restore_if_untrained()
        self._predictor.choose_decoder()
        end = int(tf.reshape(end_token, []))
        ids = self._predictor(source, prefix, int(max_length), end, bool(is_train))
        return tf.constant(ids)

    def _update(self, batches: list[Batch], rates: list[float] | None) -> None:
        runner = self._build(batches[0])
        if not self._overrides("train_step"):
            runner.run(batches, self.step, rates)
            return
        for i, batch in enumerate(batches):
            if rates:
                self._rate.set(rates[i])
            self.train_step(*map(tf.constant, batch))

    def _meet_model(self, source: np.ndarray, target: np.ndarray, batch: Any = None) -> Limits:
        """Make, once, what needs the model's weights. Returns the vocabulary sizes."""
        if self._limits is None:
            self._adapter.note_keys(batch)
            model, placement = self.model, self._placement
            self._limits, probabilities = probe(self._adapter, placement, source, target)
            for metric in self._criteria.stateful.values():
                metric.check(self._limits[1] or 1)
            if probabilities:
                warnings.warn(_SOFTMAX, stacklevel=2)
                self._criteria = dataclasses.replace(self._criteria, probabilities=True)
            self._saves.track("model", {n: w.value for n, w in named_weights(model).items()})
            self._saves.track("seeds", {str(i): s for i, s in enumerate(resuming.seeds(model))})
            self._validator = Validator(
                self._adapter,
                self._criteria,
                self._options,
                placement,
                self._predictor,
                *self._decoding,
            )
        return self._limits

    def _build(self, batch: Batch, is_label: np.ndarray | None = None) -> Runner:
        """Make, once, what only training needs."""
        if self._runner is None:
            model, options, placement = self.model, self._options, self._placement
            self._meet_model(batch[0], batch[1][:, :-1])
            variables = optimizers.trained_variables(self._adapter, options.freeze)
            with placement.scope():
                optimizers.build(self._updater, variables, options, self._named)
                self._average = Average(model, variables) if options.average else None
            self._saves.track("optimizer", optimizers.named_state(self._updater))
            if self._average:
                self._saves.track("average", self._average.variables)
            update = variables, self._updater, self._rate, self._criteria
            self._runner = Runner(
                self._adapter, *update, options, placement, self._meters, batch[1].dtype, is_label
            )
        return self._runner

    def _new_session(self, data: Any, valid: Any, test: Any) -> Session:
        """Check the data and the options. Nothing is written."""
        options = dataclasses.replace(self._options, epochs=self.epochs)
        feed = Feed(data, "data", self._meet_model)
        if valid is not None:
            valid = Feed(valid, "validation_data", self._meet_model).whole()
        if test is not None:
            test = Feed(test, "test_data", self._meet_model).whole()
        self._build(as_batch(feed.first, feed.limits), feed.is_label())
        validated = self._validator.names if valid else []
        metric = watched_column(options, validated, self._criteria.extras)
        return Session(
            adapter=self._adapter,
            options=options,
            feed=feed,
            valid=valid,
            test=test,
            placement=self._placement,
            meters=self._meters,
            rate=self._rate,
            average=self._average,
            validator=self._validator,
            stopping=Stopping(options, self._saves.state, metric, self._criteria.losses),
            saves=self._saves,
        )

    @contextlib.contextmanager
    def _open_session(self, data: Any, valid: Any, test: Any) -> Iterator[Session]:
        """Check everything, take the folder, resume, and afterwards see the run off."""
        session = self._new_session(data, valid, test)
        folder, placement = self._folder, self._placement
        own = adapted(self._callbacks, session)
        folder.check_writable()
        self._saves.check_ours()
        if self._start and (self._overwrite or not folder.has_progress()):
            resuming.load_start(self.model, self._start)
        placement.agree(0)  # every machine has read the folder before the chief changes it
        with contextlib.ExitStack() as stack:
            if placement.chief:
                stack.enter_context(folder.training())
                resuming.claim(folder, self.model, self._overwrite, self._say)
            stack.enter_context(self._rate.fitting())
            session.take_up(resuming.resume(self._saves, self.model, placement, self._say))
            self._overwrite, self._has_weights = False, True
            if session.reason:
                warnings.warn(_nothing_left(folder, session.reason), stacklevel=4)
            else:
                reports = [Progress(session), Curves(session), TensorBoard(session)]
                callbacks = [*(reports if placement.chief else []), *own]
                self._session = session
                signals = stack.enter_context(deferred_signals())
                stack.enter_context(session.running(self, callbacks, signals))
            yield session

    def _restore_if_untrained(self) -> None:
        if not self._has_weights and not int(self._updater.iterations.numpy()):
            self._has_weights = resuming.restore_weights(
                self._saves, self.model, self._start, self._say
            )

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(Trainer, method)


def rehearse(trainer: Trainer, data: Any, valid: Any, test: Any) -> None:
    """Raise whatever `fit` would find wrong with its data and options, and write nothing."""
    adapted(trainer._callbacks, trainer._new_session(data, valid, test))


def _check_arguments(callbacks: Any, end_token: int | None, detokenize: Any) -> None:
    if detokenize and end_token is None:
        raise InputError("detokenize needs end_token too: decoding must know where to stop.")
    kinds = Callback, keras.callbacks.Callback
    if not isinstance(callbacks, Sequence) or not all(isinstance(c, kinds) for c in callbacks):
        raise InputError("callbacks must be a list of transformer.Callback, or of Keras's own.")


def _own_folder(given: str | os.PathLike[str] | RunFolder, options: TrainerOptions) -> RunFolder:
    if isinstance(given, RunFolder):
        return given
    folder = RunFolder(given)
    folder.check_path(options.init_from)
    if isinstance(folder.read_record(), Record):
        raise InputError(
            f"{folder} holds a run of train.py, with its own tokenizer. Go on with "
            "transformer.train, translate with Translator.load, or give Trainer another folder."
        )
    return folder


def _nothing_left(folder: RunFolder, reason: str) -> str:
    return (
        f"The run in {folder} is already finished: {reason}. To train longer, raise the budget "
        "(epochs, or --epochs), or the stop_at or patience that ended it. "
        "To start anew, use another folder, or overwrite=True (--overwrite)."
    )
