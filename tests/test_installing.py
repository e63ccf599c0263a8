"""The light install, and commands that a user can paste."""

import re
import shlex
import sys
from types import SimpleNamespace

import pytest

from tests import toys
from transformer import console, installing
from transformer.cli.flags import parse
from transformer.config.options import TrainOptions

FOR_TRAINING = {"tensorflow", "keras", "tensorboard", "matplotlib", "pyarrow"}
FOR_DATASETS = {"tensorflow-datasets", "tensorflow-metadata", "dm-tree", "importlib_resources", "requests"}  # fmt: skip
ABSENT = "tensorflow keras tensorboard tensorflow_datasets matplotlib pyarrow".split()


def section(folder, start):
    text = (toys.ROOT / folder / "pyproject.toml").read_text("utf-8")
    return re.findall(r'"([^"]+)"', re.search(rf"(?ms)^{start} = \[(.*?)\]$", text)[1])


def test_the_light_install_has_the_same_dependencies_but_for_those_of_training():
    left_out = FOR_TRAINING | FOR_DATASETS
    whole = section(".", "dependencies")
    kept = [one for one in whole if re.match(r"[\w-]+", one)[0] not in left_out]
    assert section("light", "dependencies") == kept and len(kept) > 20
    assert section("light", "transformer") == section(".", "transformer")  # the data files


@pytest.mark.parametrize(
    "arguments",
    [
        "train",
        "translate --model {model} --engine tensorflow dog",
        "translate --model {model} --attention {folder}/a.png dog",
        "evaluate --model {model} {folder}/a.parquet",
        "evaluate --model {model} --dataset multi30k",
        "export --model {model} --format savedmodel --output {folder}/out",
    ],
)
def test_what_needs_more_than_the_light_install_names_the_command(trained, tmp_path, cli, monkeypatch, arguments):  # fmt: skip
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    find = installing.importlib.util.find_spec
    monkeypatch.setattr(
        "importlib.util.find_spec", lambda n, *a: None if n in ABSENT else find(n, *a)
    )
    status, _, error = cli(*arguments.format(model=trained, folder=tmp_path).split())
    assert status == 2 and "the light install leaves out. Add it with `pip install " in error


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": (toys.ROOT / "light").as_uri(), "dir_info": {}}, f"{toys.ROOT}[gpu]"),
        ({"url": toys.ROOT.as_uri(), "dir_info": {}}, f"{toys.ROOT}[gpu]"),
        ({"url": "https://a.example/t", "vcs_info": {"commit_id": "1f"}}, "transformer-nmt[gpu] @ git+https://a.example/t@1f"),
        ({}, ".[gpu]"),
    ],
)  # fmt: skip
def test_the_command_installs_from_where_this_copy_came(monkeypatch, origin, wanted):
    monkeypatch.setattr(installing, "_origin", lambda: origin)
    assert installing.pip_command("gpu") == console.command("pip", "install", wanted)


def test_a_hint_is_spelled_for_the_systems_shell(monkeypatch):
    words = "--input", "a;b c.po", r"C:\runs\a", "it's"
    monkeypatch.setattr(console, "sys", SimpleNamespace(platform="linux"))
    assert tuple(shlex.split(console.command(*words))) == words
    monkeypatch.setattr(console, "sys", SimpleNamespace(platform="win32"))
    assert console.command(*words) == '--input "a;b c.po" C:\\runs\\a "it\'s"'
    assert not any(map(console.fits_a_command, ["100%PATH%", "$5", 'a "b"']))


def test_a_flag_file_keeps_a_backslash(tmp_path):
    (file := tmp_path / "flags").write_text('--init-from .\\base\n--data "my data\\a.tsv" # ours\n')
    given, _ = parse(TrainOptions, [f"--flagfile={file}"], "", "")
    assert given == {"init_from": ".\\base", "data": ["my data\\a.tsv"]}


@pytest.mark.parametrize("command", ["train", "translate", "evaluate", "serve"])
def test_help_shows_a_few_flags_and_helpfull_the_rest(capsys, command):
    from transformer.cli import run

    def shown(flag):
        with pytest.raises(SystemExit):
            run([command, flag])
        return set(re.findall(r"(?m)^  (--[\w-]+)", capsys.readouterr().out))

    few, every = shown("--help"), shown("--helpfull")
    assert 5 < len(few) < 18 and "--architecture" in every - few and few < every


def test_the_changelog_starts_with_this_version():
    headings = re.findall(r"(?m)^## (\S+)", (toys.ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert headings[0] == sys.modules["transformer"].__version__
