import nbclient
import nbformat
import pytest

from tests import toys


@pytest.mark.slow
def test_the_notebook_runs_in_a_real_kernel_and_its_cells_can_run_twice(tmp_path):
    notebook = nbformat.read(toys.ROOT / "notebooks" / "quickstart.ipynb", 4)
    code = {cell.id: cell for cell in notebook.cells if cell.cell_type == "code"}
    code["budget"].source = f"EPOCHS, SHAPE, RUNS = 1, {toys.SMALL}, 'runs'"
    # Somebody who has used TensorFlow already, so that its threads are set.
    notebook.cells.insert(0, nbformat.v4.new_code_cell("import tensorflow as tf; tf.ones(1) + 1"))
    notebook.cells.append(again := nbformat.v4.new_code_cell(code["resume"].source))
    nbclient.NotebookClient(
        notebook, timeout=600, resources={"metadata": {"path": tmp_path}}
    ).execute()

    def text(cell):
        return "".join(output.get("text", "") for output in cell.outputs)

    assert "Device: CPU" in text(code["device"])
    assert "Epoch 1/1" in text(code["train"])
    assert any("image/png" in output.get("data", {}) for output in code["train"].outputs)
    assert "Restored ckpt" in text(code["resume"])
    assert "already finished" in text(again)
