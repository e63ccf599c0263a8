import pytest

from tests import toys
from tests.pretrained import layouts


@pytest.mark.slow
def test_the_notebook_runs_in_a_real_kernel_and_its_cells_can_run_twice(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(toys.ROOT / "notebooks" / "quickstart.ipynb", 4)
    code = {cell.id: cell for cell in notebook.cells if cell.cell_type == "code"}
    code["budget"].source = f"EPOCHS, SHAPE, RUNS, DATA = 1, {toys.SMALL}, 'runs', None"
    start = layouts.made(tmp_path / "t5", "t5")
    code["pretrained"].source = code["pretrained"].source.replace(
        '"google-t5/t5-small", 50', f"{str(start)!r}, 2"
    )
    # Somebody who has used TensorFlow already, so that its threads are set.
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import tensorflow as tf; tf.ones(1) + 1"))
    notebook.cells.append(again := nbformat.v4.new_code_cell(code["resume"].source))
    nbclient.NotebookClient(
        notebook, timeout=600, resources={"metadata": {"path": tmp_path}}
    ).execute()

    def text(cell):
        return "".join(output.get("text", "") for output in cell.outputs)

    assert "It works." in text(code["doctor"])
    assert "After fine-tuning" in text(code["pretrained"])
    assert "\r" not in text(code["train"])  # its progress is an output that is replaced
    assert "Device: CPU" in text(code["device"])
    assert "Epoch 1/1" in text(code["train"])
    assert any("image/png" in output.get("data", {}) for output in code["train"].outputs)
    assert "BLEU with the gated layer" in text(code["layer"])
    assert "Restored ckpt" in text(code["resume"])
    assert "already finished" in text(again)
