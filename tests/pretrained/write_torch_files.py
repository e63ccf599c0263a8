"""Write `torch_files/`, with the Python of .venv-transformers. The tests need no torch."""

from pathlib import Path

import torch

table = torch.arange(12.0).reshape(3, 4)
tensors = torch.nn.Linear(1, 1).state_dict()  # an OrderedDict that has attributes
tensors.clear()
tensors.update(
    table=table,
    tied=table,
    transposed=table.T,
    part=table[1:, 2:],
    parameter=torch.nn.Parameter(table * 2),
    half=table.half(),
    brain=table.bfloat16(),
    scalar=torch.tensor(7),
)
folder = Path(__file__).with_name("torch_files")
folder.mkdir(exist_ok=True)
torch.save(tensors, folder / "zip.bin")
torch.save(tensors, folder / "legacy.bin", _use_new_zipfile_serialization=False)
