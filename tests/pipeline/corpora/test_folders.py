import json
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from transformer import InputError, read_pairs
from transformer.pipeline.corpora.reader import Reader


def catalogue(path, language, *pairs):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = (
        f'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\nLanguage: {language}\\n"\n'
    )
    path.write_text(header + "".join(f'\nmsgid "{s}"\nmsgstr "{t}"\n' for s, t in pairs), "utf-8")
    return path


def test_a_tree_is_one_corpus_and_what_has_no_pairs_is_named(tmp_path):
    catalogue(tmp_path / "b" / "app.po", "de_DE", ("Cut", "Schneiden"))
    catalogue(tmp_path / "a" / "deep" / "app.po", "de", ("Save", "Sichern"))
    catalogue(tmp_path / "a" / "new.po", "de", ("Undo", ""))
    catalogue(tmp_path / ".git" / "old.po", "de", ("Old", "Alt"))
    (tmp_path / "c.csv").write_text("German,English\nEnde,End\n")
    (tmp_path / "package.json").write_text("{")
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    reader = Reader(tmp_path)
    assert list(reader) == [("Save", "Sichern"), ("Cut", "Schneiden"), ("End", "Ende")]
    assert (reader.source_lang, reader.target_lang) == ("en", "de")
    passed = [note.split(" is passed over")[0] for note in reader.notes if "passed over" in note]
    assert sorted(passed) == [str(tmp_path / n) for n in ("a/new.po", "logo.png", "package.json")]


@pytest.mark.parametrize(
    "codes", [("de", "fr"), ("zh_Hans", "zh_Hant"), ("pt", "pt_BR"), ("sr", "sr@latin")]
)
@pytest.mark.parametrize("declared", [True, False])
def test_two_languages_are_never_mixed(tmp_path, codes, declared):
    for code in codes:
        catalogue(
            tmp_path / code / "LC_MESSAGES" / "app.po", code if declared else "", ("Hi", code)
        )
    with pytest.raises(InputError, match=r"several languages.*--target-lang"):
        list(read_pairs(tmp_path))
    for code in codes:
        asked = code.replace("@latin", "-Latn")
        assert list(read_pairs(tmp_path, target_lang=asked)) == [("Hi", code)]
        assert list(read_pairs(tmp_path, source_lang="en", target_lang=asked)) == [("Hi", code)]
        assert list(read_pairs(tmp_path, source_lang=asked)) == [(code, "Hi")]


def test_a_list_and_an_archive_follow_the_same_rules(tmp_path):
    files = [catalogue(tmp_path / f"{code}.po", code, ("Hi", code)) for code in ("it", "nl")]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    for data in (files, tmp_path / "all.zip"):
        assert list(read_pairs(data, target_lang="nl")) == [("Hi", "nl")]
        with pytest.raises(InputError, match="several languages"):
            list(read_pairs(data))
    with pytest.raises(InputError, match="has it, but the target language is nl"):
        list(read_pairs(files[0], target_lang="nl"))


def test_a_folder_of_two_aligned_files_is_a_corpus_and_one_without_pairs_an_error(tmp_path):
    with pytest.raises(InputError, match="no file of pairs"):
        read_pairs(tmp_path)
    (tmp_path / "train.en").write_text("Yes\n")
    (tmp_path / "train.de").write_text("Ja\n")
    assert list(read_pairs(tmp_path, source_lang="en")) == [("Yes", "Ja")]


@pytest.mark.parametrize("start", ["", json.dumps([["a", "b"]] * 2000)[:-1] + ","])
def test_deep_json_is_refused_wherever_it_starts(tmp_path, start):
    (tmp_path / "deep.json").write_text(f"{start}\n" + "[" * 300_000)
    with pytest.raises(InputError, match="limit of 64 levels"):
        list(read_pairs(tmp_path / "deep.json"))


def test_a_parquet_file_that_repeats_one_long_value_is_refused_before_it_is_unpacked(tmp_path):
    column = pyarrow.DictionaryArray.from_arrays([0] * 100_000, ["word " * 150_000])
    table = pyarrow.table({"en": column, "de": column})
    pyarrow.parquet.write_table(
        table, tmp_path / "a.parquet", store_schema=False, dictionary_pagesize_limit=2**24
    )
    with pytest.raises(InputError, match="unpacks to more than 256 MiB"):
        next(read_pairs(tmp_path / "a.parquet"))
