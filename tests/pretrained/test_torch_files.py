"""Files that torch wrote (see write_torch_files.py), and spoilt ones."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from transformer import InputError
from transformer.pretrained.torch_files import TorchFile

FILES = Path(__file__).with_name("torch_files")
TABLE = np.arange(12).reshape(3, 4)


@pytest.mark.parametrize("layout", ["zip", "legacy"])
def test_every_kind_of_tensor_is_read(layout):
    file = TorchFile(FILES / f"{layout}.bin")
    expected = dict.fromkeys(["table", "tied", "half", "brain"], TABLE)
    expected |= {"transposed": TABLE.T, "part": TABLE[1:, 2:], "parameter": 2 * TABLE, "scalar": 7}
    assert set(file.keys()) == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(file.get_tensor(name).astype("float32"), values)


def test_any_other_name_is_refused_and_not_called(tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (path := tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps(Touching()))
    with pytest.raises(InputError, match="is no part of a tensor and was not run"):
        TorchFile(path)
    assert not (tmp_path / "touched").exists()


def test_a_tensor_that_points_outside_its_storage_is_refused(tmp_path):
    content, shape = (FILES / "legacy.bin").read_bytes(), b"K\x03K\x04\x86"  # the pickle of (3, 4)
    (path := tmp_path / "spoilt.bin").write_bytes(content.replace(shape, b"K\x04K\x04\x86", 1))
    with pytest.raises(InputError, match="points outside its storage"):
        TorchFile(path)


@pytest.mark.parametrize("layout", ["zip", "legacy"])
def test_a_file_that_is_cut_off_anywhere_is_refused(tmp_path, layout):
    content = (FILES / f"{layout}.bin").read_bytes()
    for length in range(0, len(content), 37):
        (path := tmp_path / "cut.bin").write_bytes(content[:length])
        with pytest.raises(InputError, match="is refused"):
            TorchFile(path)
