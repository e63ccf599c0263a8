import gettext
import shutil
import subprocess

import pytest

from tests import toys
from tests.localisation.test_writing import SAMPLES
from transformer import InputError, Translator, read_pairs

HEADER = SAMPLES["a.po"].partition("#:")[0]
PO = (
    HEADER
    + 'msgid "red dog."\nmsgstr ""\n\n#, fuzzy\nmsgid "big cat."\nmsgstr ""\n\n'
    + 'msgid "a"\nmsgstr "b"\n'
)
pytestmark = pytest.mark.filterwarnings("ignore:Line")


@pytest.fixture
def translate(cli, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/deep").mkdir(parents=True)
    for name, text in {"app.po": PO, "deep/page.md": "# red dog.\n", "logo.png": "x"}.items():
        (tmp_path / "in" / name).write_text(text)
    toys.write_pairs(tmp_path / "memory.tsv", [("big cat.", "Tiger.")])
    return lambda *arguments: cli("translate", "--model", trained, *arguments)


def test_in_place_fills_once_gives_an_account_and_is_not_read_back(translate, tmp_path):
    (path := tmp_path / "in/app.po").chmod(0o640)
    command = "--input=in", "--in-place", "--memory=in", "--memory=memory.tsv"
    status, out, error = translate(*command)
    assert (status, out) == (0, "")
    assert "1 from the memory, 1 from the model, 1 kept as they were, 0 withheld" in error
    assert "page.md holds only one language" in error
    assert "app.po, line 8: 'red dog.'" in error
    assert '#, fuzzy\nmsgid "red dog."\nmsgstr "rot Hund."\n\nmsgid "big' in path.read_text()
    assert list(read_pairs(path)) == [("big cat.", "Tiger."), ("a", "b")]
    before = path.stat()
    assert "3 kept" in translate(*command)[2]
    assert (path.stat().st_mtime_ns, path.stat().st_mode & 0o777) == (before.st_mtime_ns, 0o640)


@pytest.mark.parametrize("name", ["a.xlf", "b.xlf"])
def test_machine_output_in_xliff_is_read_back_only_once_it_is_reviewed(trained, tmp_path, name):
    (path := tmp_path / name).write_text(SAMPLES[name].replace("bleibt", ""))
    assert Translator.load(trained).translate_file(path, in_place=True).model > 0
    with pytest.raises(InputError, match="no pairs"):
        list(read_pairs(path))
    path.write_text(
        path.read_text().replace("needs-review-translation", "final").replace("initial", "final")
    )
    assert next(read_pairs(path))[0].startswith("red dog")


def test_a_folder_gives_a_folder_and_a_bad_file_does_not_stop_it(translate, tmp_path):
    files = {"bad.json": "{", "fr.po": PO.replace(": de", ": fr"), "a.yaml": "a: b", "app.mo": ""}
    for name, text in files.items():
        (tmp_path / "in" / name).write_text(text)
    status, _, error = translate("--input=in", "--output=out")
    assert toys.contents(tmp_path / "out").keys() == {"app.po", "deep/page.md"}
    assert (tmp_path / "out/deep/page.md").read_text() == "# rot Hund.\n"
    assert (status, error.count("Error:"), "Passed over: in/fr.po has fr" in error) == (2, 2, True)


def test_a_structured_file_goes_to_standard_output_and_withheld_text_stays(translate):
    assert translate("--input=in/deep/page.md", "--quiet") == (0, "# rot Hund.\n", "")
    assert translate("--input=in/app.po", "--min-score=0")[1] == PO
    assert translate("--input=in/app.po", "--format=text")[1].count("\n") == PO.count("\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--input=in/app.po --output=old.po", "--overwrite"),
        ("--input=in/app.po --output=in/app.po --overwrite", "is the input"),
        ("--input=in/app.po --output=new.po --in-place", "not both"),
        ("--input=in/deep/page.md --in-place", "holds only one language"),
        ("--input=in", "give --in-place, or a folder"),
        ("--input=in/app.po --json --n-best=2", "its own format"),
        ("--input=in/app.po --output=old.po --update", "Fill it with"),
        ("--input=in/app.po --format=word", "must be one of"),
        ("--input=in/app.po --output=new.mo", "not converted"),
        ("dog --output=in/deep/page.md", "Replace it with --overwrite"),
        ("dog --output=old.po", "--overwrite"),
        ("dog --memory=memory.tsv --output=memory.tsv", "one of the inputs"),
    ],
)
def test_nothing_of_a_persons_is_replaced(translate, tmp_path, flags, message):
    (tmp_path / "old.po").write_text("mine")
    before = toys.contents(tmp_path)
    status, _, error = translate(*flags.split())
    assert (status, message in error, toys.contents(tmp_path)) == (2, True, before), error


def test_a_file_that_is_edited_meanwhile_is_left_alone(scripted, tmp_path):
    (path := tmp_path / "app.po").write_text(PO)
    with pytest.raises(InputError, match="changed while"):
        scripted(lambda text: str(path.write_text("edited"))).translate_file(path, in_place=True)
    assert path.read_text() == "edited"


@pytest.mark.slow
@pytest.mark.parametrize("language", ["de", "ru", "ar", "ja", "fr"])
def test_msgfmt_accepts_a_filled_template_and_python_formats_it(scripted, tmp_path, language):
    assert shutil.which("msgfmt"), "install gettext"
    entries = [
        ("python-format", "one dog of %(who)s", "%(n)d dogs of %(who)s"),
        ("python-format", "one cat", "%d cats"),
        ("c-format", "\\n%s is 100%% big,\\t%d\\n", None),
        ("python-brace-format", "{a} and {b!r:>5} sleep", None),
    ]
    text = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=CHARSET\\n"\n'
    for flag, source, plural in entries:
        forms = f'msgid_plural "{plural}"\nmsgstr[0] ""\nmsgstr[1] ""' if plural else 'msgstr ""'
        text += f'\n#, {flag}\nmsgid "{source}"\n{forms}\n'
    (tmp_path / "a.pot").write_text(text)
    translator = scripted(lambda text: ["ü % o {", " ".join(text.split()[::-1]), "ü"], language)
    assert translator.translate_file(tmp_path / "a.pot", tmp_path / "a.po").model == 4
    subprocess.run(["msgfmt", "-c", "--use-fuzzy", "a.po", "-o", "a.mo"], cwd=tmp_path, check=True)
    with (tmp_path / "a.mo").open("rb") as file:
        catalogue = gettext.GNUTranslations(file)
    for n in (0, 1, 2, 5, 21):
        assert "Bo" in catalogue.ngettext(*entries[0][1:], n) % {"n": n, "who": "Bo"}
        assert str(n) in catalogue.ngettext(*entries[1][1:], n) % n
