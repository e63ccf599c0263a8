"""The README's examples run, in their order, in a copy of the project."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import toys

BLOCKS = re.findall(r"```(sh|python)\n(.*?)```", (toys.ROOT / "README.md").read_text("utf-8"), re.S)
ALREADY_DONE = "pip install", "python3 -m venv", "make test"


def shortened(code):
    """Only the budgets change, so that each training takes seconds."""
    code = re.sub(r"--(epochs|max-minutes) \d+", "--max-steps 2", code)
    return re.sub(r"\bepochs=\d+", "max_steps=2", code)


@pytest.mark.slow
def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    for name in "transformer", "examples":
        shutil.copytree(toys.ROOT / name, tmp_path / name)
    for name in "train.py", "translate.py":
        shutil.copy(toys.ROOT / name, tmp_path)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert {language for language, _ in BLOCKS} == {"sh", "python"}
    for language, code in BLOCKS:
        lines = [line for line in shortened(code).splitlines() if not line.startswith(ALREADY_DONE)]
        program = ["bash", "-e"] if language == "sh" else [sys.executable]
        done = subprocess.run(
            [*program, "-c", "\n".join(lines)],
            cwd=tmp_path,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"
    assert "deleteBook" in (tmp_path / "de.json").read_text("utf-8")
    assert "(terms.md)" in (tmp_path / "help.de.md").read_text("utf-8")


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
