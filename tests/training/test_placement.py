"""Replicas, XLA and half precision, run for real on the CPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests import toys
from transformer import InputError
from transformer.layers.generate_mask import generate_mask
from transformer.training.shapes import Shapes
from transformer.training.step import meters

pytestmark = pytest.mark.slow

# The last batches leave a replica with fewer rows, with none, and with only padding.
UNEVEN = [*toys.batches(2), *toys.batches(1, rows=3), *toys.batches(1, rows=1)]
UNEVEN.append((UNEVEN[0][0], UNEVEN[0][1] * 0))


@pytest.fixture(scope="module")
def two():
    return toys.two_cpus()


def fitted(folder, strategy, make=toys.model, optimizer=None, epochs=1, data=UNEVEN, **options):
    with (strategy or tf.distribute.get_strategy()).scope():
        net, optimizer = make(), optimizer or keras.optimizers.SGD(0.1, 0.9, global_clipnorm=0.5)
        trainer = toys.trainer(folder, epochs, net, optimizer, end_token=toys.END, **options)
    trainer.fit(data, data[:1])
    return trainer


def assert_alike(one, other, tolerance=1e-5):
    np.testing.assert_allclose(toys.flat(one.model), toys.flat(other.model), atol=tolerance)
    for name in ("train_loss", "gradient_norm", "valid_loss", "valid_f1"):
        assert one.history[-1][name] == pytest.approx(other.history[-1][name], abs=10 * tolerance)


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("single"), None)


def test_two_replicas_equal_one_with_clipping_on_the_callers_optimizer(tmp_path, two, single):
    assert single.history[0]["gradient_norm"] > 0.5
    assert_alike(fitted(tmp_path, two), single)


def test_muon_on_two_replicas_resumes_on_one(tmp_path, two):
    options = {"optimizer": "muon", "schedule": "constant", "average": True, "make": toys.plain}
    fitted(tmp_path / "a", two, epochs=2, **options)
    resumed = fitted(tmp_path / "a", None, epochs=3, **options)
    assert_alike(resumed, fitted(tmp_path / "b", None, epochs=3, **options), 1e-4)


@pytest.mark.parametrize("make", [toys.model, toys.plain])
def test_each_replica_draws_its_own_dropout(tmp_path, two, make):
    def loss(name, strategy, rows):
        data = [tuple(side[:1].repeat(rows, 0) for side in UNEVEN[0])]
        return fitted(tmp_path / name, strategy, lambda: make(dropout=0.5), data=data).history[0][
            "train_loss"
        ]

    # One row leaves the second replica idle. Under one mask, a second row would change nothing.
    assert loss("a", two, 1) != pytest.approx(loss("b", two, 2), abs=1e-5)


def test_an_optimizer_from_outside_the_scope_gets_advice(tmp_path, two):
    with pytest.raises(InputError, match="inside the same strategy"):
        fitted(tmp_path, two, optimizer=keras.optimizers.Adam())


def test_the_xla_path_equals_the_plain_one_and_compiles_once_a_shape(tmp_path, single):
    compiled = fitted(tmp_path, tf.distribute.OneDeviceStrategy("CPU:0"), jit_compile=True)
    assert_alike(compiled, single)
    runner, validator = compiled._step, compiled._parts.validator
    graphs = [
        runner.graph,
        runner._on_replica,
        *validator.graphs.values(),
        *compiled._predictor.graphs.values(),
    ]
    assert [graph.experimental_get_tracing_count() for graph in graphs] == [1, 1, 1, 1]
    (traced,) = runner._on_replica._list_all_concrete_functions()
    assert traced.function_def.attr["_XlaMustCompile"].b
    assert all(tensor.shape.is_fully_defined() for tensor in traced.inputs)
    source, target = UNEVEN[1]
    assert np.array_equal(
        *(t.predict(source, target[:, :2], False, 5, toys.END) for t in (compiled, single))
    )


def test_xla_takes_several_steps_a_call_on_two_replicas_with_any_model(tmp_path, two):
    data, steps = toys.batches(11) + toys.batches(1, longest=22, seed=4), []

    class Recorder(toys.Callback):
        def on_step(self, trainer):
            steps.append(trainer.step)

    options = {"make": toys.plain, "data": data, "optimizer": "sgd", "micro_batches": 2}
    compiled = fitted(tmp_path / "a", two, jit_compile=True, callbacks=[Recorder()], **options)
    assert steps == [8, 12]
    assert compiled._step.graph.experimental_get_tracing_count() == 2
    assert_alike(compiled, fitted(tmp_path / "b", None, **options))


def test_batches_of_any_size_fall_into_few_shapes():
    rng, shapes = np.random.default_rng(0), Shapes(fixed=True, multiple=8)
    sizes = zip(rng.integers(50, 65, 300), *rng.integers(2, 60, (2, 300)), strict=True)
    padded = [shapes((np.ones((b, s), int), np.ones((b, t), int))) for b, s, t in sizes]
    assert len({(source.shape, target.shape) for source, target in padded}) <= 10
    assert all(len(source) % 8 == 0 for source, _ in padded)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_follows_float32(tmp_path, single, precision):
    half = fitted(tmp_path, None, precision=precision)
    assert half.model.states(*UNEVEN[0], generate_mask(*UNEVEN[0])).dtype == precision
    assert half.history[0]["skipped_steps"] == 0
    np.testing.assert_allclose(toys.flat(half.model), toys.flat(single.model), atol=0.01)
    assert half.history[0]["valid_loss"] == pytest.approx(single.history[0]["valid_loss"], abs=0.03)


def test_the_loss_scale_shrinks_until_float16_holds_the_gradient(tmp_path, monkeypatch):
    monkeypatch.setattr(meters, "FIRST_SCALE", 2.0**15)
    heavy = {"loss_weights": {"loss": 100.0}, "data": UNEVEN[:2] * 10}
    row = fitted(tmp_path, None, precision="float16", **heavy).history[0]
    assert 5 < row["skipped_steps"] < 20
    assert np.isfinite(row["valid_loss"])


def test_running_out_of_memory_gets_advice(tmp_path):
    def exhausted(*arguments):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    trainer = toys.trainer(tmp_path, net=toys.plain())
    trainer._prepare(UNEVEN, None, None)[1].graph = exhausted
    with pytest.raises(InputError, match=r"--batch-tokens.*--micro-batches"):
        trainer.fit(UNEVEN)


def test_xla_draws_dropout_and_predicts_one_sentence(tmp_path):
    trainer = toys.trainer(
        tmp_path, net=toys.model(dropout=0.5), optimizer=keras.optimizers.SGD(0.0), jit_compile=True
    )
    losses = []
    for _ in range(2):
        trainer.train_loss.reset_state()
        trainer.train_step(*UNEVEN[0])
        losses.append(float(trainer.train_loss.result()))
    assert losses[0] != pytest.approx(losses[1], abs=1e-4)
    assert trainer.predict([[3, 4, 2]], [[1]], False, 3, 99).shape == (1, 4)


@pytest.mark.parametrize("replicas", [1, 2])
def test_with_xla_the_update_is_compiled_has_no_branch_and_skips_what_is_not_finite(
    tmp_path, two, replicas
):
    def spoil(real, pred):  # only the batch that has an id 11 first
        return tf.reduce_sum(pred) * tf.where(tf.reduce_any(real[:, 0] == 11), np.nan, 0.0)

    good = [(source, np.where(target == 11, 10, target)) for source, target in UNEVEN[:2]]
    bad = good[0][0], np.where(good[0][1] > 2, 11, good[0][1])
    options = {"optimizer": "muon", "schedule": "constant", "losses": {"spoil": spoil}}
    strategy, data = two if replicas == 2 else None, [good[0], bad, good[1]]
    compiled = fitted(tmp_path / "a", strategy, data=data, jit_compile=True, **options)
    plain = fitted(tmp_path / "b", None, data=good, **options)
    assert compiled.history[0]["skipped_steps"] == 1
    for copy in range(replicas):
        local = compiled.model.distribute_strategy.experimental_local_results
        weights = np.concatenate(
            [local(w.value)[copy].numpy().ravel() for w in compiled.model.weights]
        )
        np.testing.assert_allclose(weights, toys.flat(plain.model), atol=2e-4)
    if replicas == 1:  # with several, the update is not compiled
        (traced,) = compiled._step.graph._list_all_concrete_functions()
        functions = traced.graph.as_graph_def().library.function
        outside = [n.op for f in functions if not f.attr["_XlaMustCompile"].b for n in f.node_def]
        assert not {"If", "StatelessIf"} & {n.op for f in functions for n in f.node_def}
        assert not {"ResourceApplyAdam", "AssignSubVariableOp", "BatchMatMulV2"} & set(outside)


class Positioned(toys.Plain):
    """Its table of positions is just as long as the data."""

    def call(self, x, y, learning, own, ahead, across):
        table = tf.ones([6, toys.VOCAB])
        return super().call(x, y, learning, own, ahead, across) + table[: tf.shape(y)[1]]


def test_another_model_gets_xla_only_on_request_and_is_never_padded_past_its_data(
    tmp_path, monkeypatch
):
    fitted(tmp_path / "a", None, lambda: toys.plain(Positioned), jit_compile=True)
    monkeypatch.setattr("transformer.devices.kind", lambda _: "GPU")
    monkeypatch.setattr("transformer.devices.default_precision", lambda _: "float32")
    fixed = [
        toys.trainer(tmp_path, net=net)._parts.placement.fixed_shapes
        for net in (toys.model(), toys.plain())
    ]
    assert fixed == [True, False]


def test_compiling_is_announced_and_costs_no_budget(tmp_path, capsys, monkeypatch):
    trainer, now = toys.trainer(tmp_path, jit_compile=True, quiet=False, max_minutes=1), [0.0]
    runner = trainer._build_step(UNEVEN[0])
    trace = runner._graph_for
    runner._graph_for = lambda *batch: (now.append(600.0), trace(*batch))[1]
    monkeypatch.setattr("time.monotonic", lambda: now[-1])
    assert trainer.fit(toys.batches(10))[0]["step"] == 10
    assert (trainer.seconds, capsys.readouterr().err.count("Compiling")) == (0, 1)
