"""Each platform's own parser reads back the text that we meant to write."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.localisation.test_keyed import ANDROID
from tests.localisation.test_writing import translated

pytestmark = pytest.mark.slow
TEXTS = ['l\'eau "x" \\ <&> é😀', "@home", "?why", " a  b ", "a\nb\tc", "= x: #y", "no"]


def run(*command, cwd):
    assert shutil.which(command[0]), f"install {command[0]}"
    environment = {**os.environ, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def with_texts(name, layout, entry):
    entries = "".join(entry.format(i) for i in range(len(TEXTS)))
    return translated(name, layout.format(entries), lambda text: TEXTS[int(text[-1])])


def test_aapt2_compiles_android_strings(tmp_path):
    (values := tmp_path / "values-pl").mkdir()
    content = with_texts("a.xml", "<resources>{}</resources>", '<string name="k{0}">t{0}</string>')
    (values / "a.xml").write_bytes(content)
    (values / "b.xml").write_bytes(translated("b.xml", ANDROID, "l'{}".format, into="pl"))
    (values / ".a.xml.origins").write_text("transformer-origins 1\n")
    run("aapt2", "compile", "--dir", ".", "-o", tmp_path.with_suffix(".zip"), cwd=tmp_path)
    run("aapt2", "compile", "values-pl/a.xml", "values-pl/b.xml", "-o", ".", cwd=tmp_path)
    dump = run("aapt2", "dump", "apc", "values-pl_a.arsc.flat", cwd=tmp_path)
    for text in TEXTS:
        assert f'"{text}"' in re.sub("\n +", "\n", dump)


def test_java_loads_and_formats_properties(tmp_path):
    (tmp_path / "a.properties").write_bytes(with_texts("a.properties", "{}", "k{0}=t{0}\n"))
    (tmp_path / "b.properties").write_bytes(translated("b.properties", "m={0}", "l'{}".format))
    (tmp_path / "Read.java").write_text(
        """class Read { public static void main(String[] keys) throws Exception {
          var all = new java.util.Properties();
          all.load(new java.io.FileInputStream("a.properties"));
          all.load(new java.io.FileInputStream("b.properties"));
          for (var key : keys) System.out.print(all.getProperty(key) + "|");
          System.out.print(java.text.MessageFormat.format(all.getProperty("m"), "eau")); } }"""
    )
    keys = [f"k{i}" for i in range(len(TEXTS))]
    assert run("java", "Read.java", *keys, cwd=tmp_path).split("|") == [*TEXTS, "l'eau"]


def test_ruby_loads_yaml(tmp_path):
    (tmp_path / "de.yml").write_bytes(with_texts("a.yml", "en:\n{}", "  k{0}: t{0}\n"))
    script = "puts YAML.load_file('de.yml')['de'].values.to_json"
    assert json.loads(run("ruby", "-ryaml", "-rjson", "-e", script, cwd=tmp_path)) == TEXTS
