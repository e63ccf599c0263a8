"""The README's examples run, in their order, in a copy of the project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import toys

ALREADY_DONE = "pip install", "python -m venv", "env/bin/"


def run_examples(page, folder, most=None):
    """A block after "Save this as `NAME`" is written to that file, and any other is run."""
    for name in "transformer", "examples":
        shutil.copytree(toys.ROOT / name, folder / name)
    for name in "train.py", "translate.py":
        shutil.copy(toys.ROOT / name, folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    text = (toys.ROOT / page).read_text("utf-8")
    blocks = re.findall(r"(?:Save this as `(\S+)`[^\n]*\n\n)?```(sh|python)\n(.*?)```", text, re.S)
    assert blocks
    for file, language, code in blocks[:most]:
        if file:
            (folder / file).write_text(code, "utf-8")
            continue
        lines = [line for line in shortened(code).splitlines() if not line.startswith(ALREADY_DONE)]
        program = ["bash", "-e"] if language == "sh" else [sys.executable]
        done = subprocess.run(
            [*program, "-c", "\n".join(lines)],
            cwd=folder,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


def shortened(code):
    """Only the budgets change, so that each training takes seconds."""
    # With fewer steps no output would end, and `evaluate` would search for minutes.
    code = re.sub(r"--epochs 3\b", "--max-steps 40", code)
    code = re.sub(r"--(epochs|max-minutes) \d+", "--max-steps 2", code)
    return re.sub(r"\bepochs=\d+", "epochs=None, max_steps=2", code)


@pytest.mark.slow
def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    run_examples("README.md", tmp_path)
    assert "deleteBook" in (tmp_path / "de.json").read_text("utf-8")
    assert "(terms.md)" in (tmp_path / "help.de.md").read_text("utf-8")


@pytest.mark.slow
def test_the_example_with_your_own_tokenizer_runs(tmp_path):
    run_examples("docs/trainer.md", tmp_path, most=1)
    assert (tmp_path / "runs" / "own" / "model.safetensors").exists()


@pytest.mark.parametrize(
    "page", [*toys.ROOT.glob("*.md"), *toys.ROOT.glob("docs/**/*.md")], ids=lambda path: path.name
)
def test_each_link_in_the_docs_reaches_its_page_and_heading(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for name, fragment in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if fragment:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert fragment in anchors, f"{name}#{fragment}"
