"""Where each translation came from: --update, --check and --approve."""

import json

import polib
import pytest

from tests.localisation.test_keyed import updated
from tests.localisation.test_writing import SAMPLES
from transformer import InputError, read_pairs
from transformer.localisation import files
from transformer.localisation.protection.faults import fault_in
from transformer.storage import files as storage


@pytest.fixture
def app(tmp_path, cli, trained):
    class App:
        source, target = tmp_path / "en.json", tmp_path / "de.json"
        record = tmp_path / ".de.json.origins"

        def english(self, **strings):
            self.source.write_text(json.dumps(strings, indent=1))

        def german(self, **changes):
            strings = json.loads(self.target.read_text()) if self.target.exists() else {}
            if changes:
                self.target.write_text(json.dumps(strings | changes, indent=1))
            return strings | changes

        def run(self, *flags, model=trained):
            return cli(
                "translate",
                "--input",
                self.source,
                "--output",
                self.target,
                "--model",
                model,
                *flags,
            )

        def pairs(self):
            return list(read_pairs(self.source, self.target))

    return App()


def test_our_output_follows_its_source_and_is_no_memory_until_it_is_approved(app):
    app.english(a="red dog.", z="red cat.")
    app.german(z="Katze.")
    assert app.run("--update")[0] == 0
    app.english(a="big cat.", b="big cat.", z="red cat.")
    assert app.run("--check")[:2] == (1, f"{app.target}:1: b: not translated\n{app.target}:2: a: machine output whose source has changed\n")  # fmt: skip
    status, _, error = app.run("--update")
    assert (status, app.german()) == (0, {"a": "groß Katze.", "b": "groß Katze.", "z": "Katze."})
    assert "0 from the memory, 2 from the model" in error
    assert app.pairs() == [("red cat.", "Katze.")]
    assert "2 translated by machine, and not yet approved" in app.run("--check")[2]
    app.german(a="Tiger.")
    assert len(app.pairs()) == 2
    assert app.run("--approve")[0] == 0 and len(app.pairs()) == 3
    assert "cat" not in app.record.read_text() and "Katze" not in app.record.read_text()


def test_a_persons_translation_is_kept_and_named_when_its_source_changes(app):
    app.english(a="Delete the file")
    app.german(a="Datei löschen")
    assert app.run("--update", model="nowhere")[0] == 0  # nothing to translate, so no model
    written = app.record.stat().st_mtime_ns, app.target.stat().st_mtime_ns
    assert app.run("--update", model="nowhere")[0] == 0
    assert written == (app.record.stat().st_mtime_ns, app.target.stat().st_mtime_ns)
    app.english(a="red dog.", b="red dog.")
    for _ in range(2):
        status, _, error = app.run("--update")
        assert (status, app.german()) == (2, {"a": "Datei löschen", "b": "rot Hund."})
        assert "de.json:2: a: its source has changed" in error
    assert [app.run(flag)[0] for flag in ("--check", "--approve", "--check")] == [1, 0, 0]


def test_what_is_faulty_copied_or_gone_is_kept_and_named(app):
    sentence = "Please save your work now."
    app.english(fine="red", copied=sentence)
    before = app.german(fine="rot", copied=sentence, gone="weg")
    status, _, error = app.run("--update")
    assert (status, "copied: the same as" in error, "gone: no longer" in error) == (0, True, True)
    assert (app.run("--check")[:2], app.pairs()) == ((0, ""), [("red", "rot")])
    app.english(fine="red {name}", copied=sentence)
    app.run("--approve")
    assert app.run("--check")[:2] == (1, f"{app.target}:2: fine: it lacks {{name}}\n")
    assert (app.run("--update")[0], app.german()) == (2, before)


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_an_interruption_never_makes_our_output_a_persons(app, monkeypatch, writes):
    app.english(a="dog")
    updated(app.source, app.target)
    app.english(a="cat", b="hen")
    rename, left = storage._rename, iter(range(writes))

    def rename_or_die(*paths):
        if next(left, None) is None:
            raise KeyboardInterrupt
        rename(*paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(storage, "_rename", rename_or_die)
        updated(app.source, app.target)
    with pytest.raises(InputError, match="no pairs"):
        app.pairs()
    assert json.loads(updated(app.source, app.target)) == {"a": "CAT", "b": "HEN"}


def test_ctrl_c_saves_a_new_file_and_its_stand_ins_are_translated_next_time(app, monkeypatch):
    def until_long(text):
        if len(text) > 3:
            raise KeyboardInterrupt
        return text.upper()

    monkeypatch.setattr(files, "GROUP", 1)
    app.english(list=["dog", "horse"], a="mouse")
    with pytest.raises(KeyboardInterrupt):
        updated(app.source, app.target, until_long)
    assert app.german() == {"list": ["DOG", "horse"], "a": "mouse"}
    assert app.run("--check")[1].count("not translated") == 2
    assert json.loads(updated(app.source, app.target)) == {"list": ["DOG", "HORSE"], "a": "MOUSE"}


def test_a_list_of_another_length_is_added_to_only_if_its_items_can_be_told(app):
    app.english(l=["dog", "book", "children"])
    app.german(l=["Hund", "Kinder"])
    status, _, error = app.run("--update")
    assert (status, app.german()) == (2, {"l": ["Hund", "Kinder"]}) and "has 2 items" in error
    app.english(l=["dog", "children"])
    app.run("--update")
    app.english(l=["dog", "children", "book"], ours=["a", "b", "c"])
    assert json.loads(updated(app.source, app.target))["l"] == ["Hund", "Kinder", "BOOK"]
    app.english(l=["dog", "children", "book"], ours=["a", "c"])
    assert json.loads(updated(app.source, app.target))["ours"] == ["A", "C"]


def test_a_translation_that_comes_by_a_merge_key_is_not_overridden(write):
    source = write(
        "en.yml", "en:\n  buttons:\n    save: Save\n  form:\n    save: Save\n    b: cat\n"
    )
    german = "de:\n  buttons: &buttons\n    save: Sichern\n  form:\n    <<: *buttons\n"
    assert updated(source, write("de.yml", german)) == german.replace(
        "    <<", "    b: CAT\n    <<"
    )


@pytest.mark.parametrize(
    ("line", "cause"), [("<<<<<<< HEAD", "merge conflict"), ("a b", "damaged")]
)
def test_a_spoilt_record_is_refused(app, line, cause):
    app.english(a="dog")
    updated(app.source, app.target)
    app.record.write_text(f"{app.record.read_text()}{line}\n")
    status, _, error = app.run("--check")
    assert (status, "line 3" in error, cause in error) == (2, True, True)


def test_ignored_keys_are_neither_translated_nor_checked(app):
    app.english(legal={"terms": "red"}, font="sans-serif-medium", a="red dog.")
    app.german(a="Hund.")
    assert "--ignore-keys" in app.run("--update", "--ignore-keys=legal.*")[2]
    assert app.german().keys() == {"a", "font"}
    assert [app.run("--check", *more)[0] for more in ([], ["--ignore-keys=legal"])] == [1, 0]


def test_one_command_goes_through_the_languages_and_names_one_without_a_model(app, tmp_path):
    app.english(a="red dog.")
    app.target = tmp_path / "{lang}.json"
    status, _, error = app.run("--update", "--target-lang=fr,de")
    assert (status, "fr is left out" in error, (tmp_path / "fr.json").exists()) == (2, True, False)
    for name in "pl.json", "package.json":
        (tmp_path / name).write_text("{}")
    assert app.run("--check")[:2] == (1, f"{tmp_path / 'pl.json'}:1: a: not translated\n")


def test_an_apps_two_files_are_the_memory_for_its_docs_in_a_folder_below(
    app, cli, trained, tmp_path
):
    app.english(a="red dog.")
    app.german(a="Fuchs.")
    for name in "docs/a.md", "docs/fr/a.md":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("red dog.\n")
    folders = "--input", tmp_path / "docs", "--output", tmp_path / "docs/de", "--overwrite"
    for _ in range(2):
        assert (
            cli(
                "translate",
                *folders,
                "--model",
                trained,
                "--memory",
                app.source,
                "--memory",
                app.target,
            )[0]
            == 0
        )
    assert [(p.name, p.read_text()) for p in (tmp_path / "docs/de").iterdir()] == [
        ("a.md", "Fuchs.\n")
    ]


def test_a_model_without_languages_writes_into_no_file_of_another(app, copy, write):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(
        json.dumps(config | {"source_lang": None, "target_lang": None})
    )
    app.english(a="red dog.")
    glossary = write("terms.csv", "de,en\nFuchs,dog\n")
    assert app.run("--update", "--glossary", glossary, model=copy)[0] == 0
    assert "Fuchs" in app.german()["a"]
    app.target = app.target.with_name("fr.json")
    status, _, error = app.run("--update", model=copy)
    assert (status, "is for fr, but the model seems to write de" in error) == (2, True)


def test_in_a_po_file_only_our_own_fuzzy_entries_are_written_anew_or_approved(cli, trained, write):
    theirs = '#, fuzzy\nmsgid "red cat."\nmsgstr "Kater."\n'
    path = write("de.po", f'{theirs}\n#: a.py\nmsgid "red dog."\nmsgstr ""\n')

    def run(*flags):
        return cli("translate", "--input", path, "--model", trained, *flags)

    assert "marked as needing review" in run("--in-place")[2]
    path.write_text(path.read_text("utf-8").replace("red dog.", "big dog."), "utf-8")  # as msgmerge
    assert [run(flag)[0] for flag in ("--check", "--in-place", "--check", "--approve")] == [
        1,
        0,
        0,
        0,
    ]
    found = [(entry.msgstr, entry.fuzzy, entry.tcomment) for entry in polib.pofile(str(path))]
    assert found == [("Kater.", True, ""), ("groß Hund.", False, "")]


@pytest.mark.parametrize("name", [name for name in SAMPLES if name.endswith((".xlf", ".csv"))])
def test_approving_clears_the_mark_of_a_file_with_both_languages(scripted, write, cli, name):
    scripted(str.swapcase).translate_file(path := write(name, SAMPLES[name]), in_place=True)
    file = "--input", path, *(["--columns=2,3"] if name == "a.csv" else [])
    assert "by machine" in cli("translate", "--check", *file)[2]
    assert cli("translate", "--approve", *file)[0] == 0
    assert "by machine" not in cli("translate", "--check", *file)[2]


@pytest.mark.parametrize(
    ("sources", "translation", "fault"),
    [
        (["%d file", "%d files"], "jeden plik", ""),
        (["one file", "%d files in %s"], "%d plik w %s", ""),
        (["%s of %d"], "%2$d z %1$s", ""),
        (["{n} files<br>"], "{n, plural, one {plik} other {# pliki}}", ""),
        (["{{n, number}} <unknown>"], "{{n}} <nieznany>", ""),
        (["%b %d, %Y"], "%d.%m.%Y", ""),
        (["%s of %d"], "%d z %s", "it lacks %1$s, %2$d and has %1$d, %2$s, which its source lacks"),
        (["<b>Hi</b> {name}"], "<b>Hej {imię}", "it lacks </b>, <b>, {name} and has {imię}, which its source lacks"),
        (["{n, plural, one {a} other {b}}"], "{n, plural, one {a} other {b}}", "its plural lacks the category few, many"),
        (["{n, plural, one {a} other {b}}"], "{n, plural, =1 {a} few {b} many {c} other {d}}", ""),
        (["{n, plural, one {a} other {b}}"], "{n, plural, one {a} other {b}", "its braces do not match, so it is not valid ICU"),
        (["{n, plural, one {a} other {b}}"], "{n, plural, one {a} inne {b}}", "its plural has no branch other, so it is not valid ICU"),
    ],
)  # fmt: skip
def test_a_check_finds_what_breaks_a_program_and_allows_what_translators_do(
    sources, translation, fault
):
    assert fault_in(sources, translation, "pl") == fault
