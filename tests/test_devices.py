import json
import sys
from types import SimpleNamespace

import pytest
import tensorflow as tf

from tests import toys
from transformer import InputError, devices, get_strategy, machine


@pytest.mark.parametrize(
    ("device", "advice"),
    [("gpu:7", "TensorFlow sees .* GPU"), ("tpu", "tensorflow-tpu"), ("cuda", "auto, cpu, gpu")],
)
def test_a_device_that_is_not_there_is_an_error_with_advice(device, advice):
    with pytest.raises(InputError, match=advice):
        get_strategy(device)


def test_get_strategy_says_what_it_found_also_once_tensorflow_runs(capsys):
    tf.constant(1)
    assert get_strategy("cpu").num_replicas_in_sync == 1
    assert capsys.readouterr().err.startswith("Device: CPU (")


def install_libtpu(folder, library, with_tensorflow):
    (folder / "libtpu.py").write_text(f"def get_library_path(): return {library!r}")
    if with_tensorflow:
        (folder / "tensorflow_tpu-2.20.0.dist-info").mkdir()
        (folder / "tensorflow_tpu-2.20.0.dist-info/METADATA").write_text("Name: tensorflow-tpu")


@pytest.mark.slow
@pytest.mark.parametrize("with_tensorflow", [False, True])
def test_neither_a_broken_libtpu_nor_kerass_backend_stops_the_cpu(tmp_path, with_tensorflow):
    install_libtpu(tmp_path, "/no/libtpu.so", with_tensorflow)
    code = "import sys; sys.path.insert(0, sys.argv[1]); import transformer as t; "
    code += "t.get_strategy(); print(t.Transformer(9, num_layers=1)([[1]], [[1]]).shape)"
    process = toys.python(code, tmp_path, KERAS_BACKEND="jax")
    out, error = process.communicate(timeout=300)
    assert (out, "libtpu does not load" in error) == ("(1, 1, 9)\n", with_tensorflow), error


def test_keras_on_another_backend_gets_advice(monkeypatch):
    monkeypatch.setattr("keras.backend.backend", lambda: "jax")
    with pytest.raises(InputError, match="KERAS_BACKEND=tensorflow"):
        devices.import_tensorflow()


def test_xla_is_not_the_default_on_a_mac_or_with_determinism(monkeypatch):
    assert devices.gpu_suits_xla()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        assert not devices.gpu_suits_xla()
    config = sys.modules["tensorflow.python.framework.config"]
    monkeypatch.setattr(config, "is_op_determinism_enabled", lambda: True)
    assert not devices.gpu_suits_xla()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    assert machine.cores() == cores


def test_importing_trainer_prepares_a_tpu_before_tensorflow_loads(tmp_path):
    install_libtpu(tmp_path, "libm.so.6", with_tensorflow=True)  # any library that loads
    (tmp_path / "tensorflow.py").write_text(
        "import json, os; print(json.dumps(dict(os.environ)), flush=True); os._exit(0)"
    )
    (tmp_path / "keras.py").write_text("import tensorflow")
    code = "import sys; sys.path.insert(0, sys.argv[1]); from transformer import Trainer"
    seen = json.loads(toys.output(toys.python(code, tmp_path)))
    names = "PJRT_DEVICE", "NEXT_PLUGGABLE_DEVICE_USE_C_API", "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"
    assert [seen[name] for name in names] == ["TPU", "true", "libm.so.6"]


def test_a_tpu_picked_too_late_says_to_restart_and_an_idle_one_is_mentioned(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "has_tpu", lambda: True)
    monkeypatch.setattr(devices, "_libtpu_fault", lambda: None)
    with pytest.raises(InputError, match=r"Restart the runtime.*before you import tensorflow"):
        get_strategy("tpu")
    with pytest.warns(UserWarning, match="has a TPU that training does not use"):
        toys.trainer(tmp_path, net=toys.plain()).fit(toys.batches(1))


@pytest.mark.parametrize(
    ("capability", "expected"), [(6, "float32"), (7, "float16"), (9, "bfloat16")]
)
def test_a_gpus_precision_follows_its_tensor_cores(monkeypatch, capability, expected):
    monkeypatch.setattr(devices, "_gpu_details", lambda: {"compute_capability": (capability, 0)})
    assert devices.default_precision(tf.distribute.OneDeviceStrategy("/gpu:0")) == expected


def test_auto_says_why_a_tpu_or_a_gpu_is_not_used_and_goes_on(monkeypatch, tmp_path):
    (tmp_path / "nvidia0").touch()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [])
    for name, value in {
        "has_tpu": lambda: True,
        "_libtpu_fault": lambda: None,
        "_strategies": {},
        "NVIDIA_DEVICES": tmp_path,
    }.items():
        monkeypatch.setattr(devices, name, value)
    with pytest.warns(UserWarning) as caught:
        assert get_strategy("auto").num_replicas_in_sync == 1
    first, second = (str(warning.message) for warning in caught)
    assert ("Restart the runtime" in first, "[gpu]" in second) == (True, True)


@pytest.mark.parametrize(
    ("platform", "device", "advice"),
    [("linux", "dxg", "[gpu]"), ("win32", "none", "only inside WSL2"), ("darwin", "none", None)],
)
def test_an_idle_gpu_is_mentioned_with_what_helps_there(
    monkeypatch, tmp_path, platform, device, advice
):
    (tmp_path / device).touch()
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: [])
    monkeypatch.setattr(devices, "NVIDIA_DEVICES", tmp_path)
    monkeypatch.setattr(devices, "sys", SimpleNamespace(platform=platform, modules=sys.modules))
    monkeypatch.setattr(devices.shutil, "which", lambda _: "nvidia-smi")
    assert devices._has_unseen_gpu() == bool(advice)
    assert (advice or "on the CPU") in devices._way_to_a_gpu()
    monkeypatch.setattr(devices.shutil, "which", lambda _: None)  # another maker's GPU
    assert not devices._has_unseen_gpu()


def test_one_gpu_of_several_is_the_only_one_that_tensorflow_sees(monkeypatch):
    visible = ["first", "second"]
    monkeypatch.setattr(devices, "_strategies", {})
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: ["first", "second"])
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda *_: list(visible))
    monkeypatch.setattr(
        tf.config, "set_visible_devices", lambda one, _: visible.remove(({*visible} - {one}).pop())
    )
    (device,) = get_strategy("gpu:1", quiet=True).extended.worker_devices
    assert (visible, device[-5:]) == (["second"], "GPU:0")


@pytest.mark.slow
def test_the_doctor_passes_this_machine_and_fails_a_wrong_loss_or_device(cli, monkeypatch):
    monkeypatch.setattr("transformer.pipeline.doctor.PAIRS", 300)
    status, out, _ = cli("doctor", "--device=cpu")
    assert (status, "tokens a second" in out, out.endswith("It works.\n")) == (0, True, True), out
    monkeypatch.setattr("transformer.Translator.score", lambda *_: [-1.0])
    status, out, _ = cli("doctor", "--device=cpu")
    assert (status, "on the CPU  <- FAULT" in out) == (1, True)
    assert "is not there" in cli("doctor", "--device=gpu:7")[1]


@pytest.mark.parametrize(("weights", "streams"), [(2e6, 8), (60e6, 8), (220e6, 2), (600e6, 1)])
def test_a_large_model_trains_in_fewer_streams(monkeypatch, weights, streams):
    monkeypatch.setattr(machine, "cores", lambda: 16)
    assert machine.training_streams(int(weights)) == streams


def test_the_memory_estimate_is_near_the_peak_of_a_large_model(monkeypatch):
    """`benchmarks/large_model.py` peaks at 10.6 GB with these numbers of weights."""
    monkeypatch.setattr(machine, "cores", lambda: 2)
    weights, embeddings = 615_000_000, 262_000_000
    gigabytes = 4 * weights * machine.training_copies(weights, frozen=embeddings) / 1e9
    assert gigabytes == pytest.approx(10.6, rel=0.05)
