import bz2
import gzip
import lzma
import subprocess
import sys
import tracemalloc
import zipfile

import pytest

from transformer.errors import InputError
from transformer.localisation.formats.registry import format_by_name
from transformer.pipeline.corpora.reader import Reader, read_lines, read_pairs
from transformer.reading import packing
from transformer.reading.text import lines

TSV = "red door\trote Tür\nold tree\talter Baum\n"
PAIRS = [("red door", "rote Tür"), ("old tree", "alter Baum")]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_importing_loads_no_heavy_library():
    heavy = {"tensorflow", "lxml", "openpyxl", "pyarrow", "polib", "langcodes", "ijson"}
    code = f"import sys, transformer.pipeline.corpora.reader; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_missing_empty_and_folder_paths_fail_at_the_call(tmp_path, write):
    with pytest.raises(InputError, match=r"gone\.tsv does not exist"):
        read_pairs(tmp_path / "gone.tsv")
    with pytest.raises(InputError, match=r"void\.tsv is empty"):
        read_pairs(write("void.tsv", ""))
    with pytest.raises(InputError, match="is a folder"):
        read_pairs(tmp_path, tmp_path)


@pytest.mark.parametrize("name", ["a.tsv", "a.csv", "a.jsonl", "a.json", "a.po", "a.txt"])
def test_a_file_of_blank_lines_has_no_pairs(write, name):
    with pytest.raises(InputError, match=r"no pairs in .*empty"):
        list(read_pairs(write(name, "\n \n")))


@pytest.mark.parametrize("suffix", ["gz", "xz", "zip", "xlsx", "parquet", "tmx", "po", "json"])
def test_a_file_that_is_not_what_its_name_says_is_named(write, suffix):
    with pytest.raises(InputError, match=rf"odd\.{suffix}"):
        list(read_pairs(write(f"odd.{suffix}", TSV)))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compression_changes_nothing(write, suffix, module):
    assert (
        list(read_pairs(write(f"mes données.tsv.{suffix}", module.compress(TSV.encode())))) == PAIRS
    )


def test_a_cut_off_download_is_reported(write):
    with pytest.raises(InputError, match="complete"):
        list(read_pairs(write("a.tsv.gz", gzip.compress(TSV.encode())[:-12])))


def test_a_zip_is_read_without_its_notes(tmp_path):
    members = {"c/_about.txt": "x", "c/deu.txt": TSV, "README": "x", "__MACOSX/c/._deu.txt": "x"}
    assert list(read_pairs(zipped(tmp_path / "c.zip", members))) == PAIRS


def test_languages_choose_the_direction_of_aligned_files_in_a_zip(tmp_path):
    path = zipped(tmp_path / "c.zip", {"c.de-en.de": "rote Tür\n", "c.de-en.en": "red door\n"})
    assert list(read_pairs(path, source_lang="en")) == PAIRS[:1]


def test_a_zip_of_several_corpora_lists_them(tmp_path):
    with pytest.raises(InputError, match=r"train\.tsv, test\.tsv"):
        read_pairs(zipped(tmp_path / "c.zip", {"train.tsv": TSV, "test.tsv": TSV}))


def test_the_first_of_several_files_sets_the_direction(write):
    paths = [
        write("a.tsv", "en\tde\nred door\trote Tür"),
        write("b.csv", "de,en\nalter Baum,old tree"),
    ]
    assert list(read_pairs(paths)) == PAIRS


def test_a_second_pass_gives_the_same_pairs_and_no_more_notes(write):
    reader = Reader(write("a.tsv", "en\tde\n" + TSV))
    assert list(reader) == PAIRS
    notes = list(reader.notes)
    assert list(reader) == PAIRS
    assert reader.notes == notes


def test_undecodable_bytes_name_the_line_and_the_flag(write):
    path = write("a.tsv", ("a\tb\n" * 30_000 + TSV).encode("cp1252"))
    with pytest.raises(InputError, match=r"a\.tsv, line 30001.*--encoding"):
        list(read_pairs(path))
    assert list(read_pairs(path, encoding="cp1252"))[-2:] == PAIRS


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_needs_the_flag(write, encoding):
    path = write("a.txt", "red\trot\r\n".encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        list(read_pairs(path))
    assert list(read_pairs(path, encoding=encoding)) == [("red", "rot")]


def test_an_unknown_encoding_is_refused(write):
    with pytest.raises(InputError, match="--encoding ansi-ish"):
        read_pairs(write("a.tsv", TSV), encoding="ansi-ish")


def test_a_line_may_reach_the_limit_but_not_pass_it(write):
    assert len(next(lines_of(write("a.txt", "x" * 1_000_000 + "\n")))) == 1_000_000
    with pytest.raises(InputError, match=r"line 2.*1,000,000"):
        list(lines_of(write("b.txt", "a\n" + "x" * 1_000_001 + "\n")))


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, write, monkeypatch):
    monkeypatch.setattr(packing, "ALWAYS_UNPACKED", packing.MIB)
    text = TSV * 60_000
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        read_pairs(zipped(tmp_path / "c.zip", {"c.tsv": text}))
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        list(lines_of(write("c.gz", gzip.compress(text.encode()))))


@pytest.mark.parametrize(
    ("name", "line"),
    [("a.tsv", "{0}\t{0}\n"), ("a.csv", "{0},{0}\n"), ("a.jsonl", '{{"a":"{0}","b":"{0}"}}\n')],
)
def test_memory_stays_well_below_the_size_of_the_file(write, name, line):
    path = write(name, line.format("word " * 40) * 30_000)
    next(read_pairs(path))  # loads the libraries
    tracemalloc.start()
    count = sum(1 for _ in read_pairs(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 30_000
    assert peak < path.stat().st_size / 3


@pytest.mark.parametrize(
    ("name", "kind"),
    [("a.CSV", "CSV"), ("a.tmx.gz", "TMX"), ("a.po", "PO"), ("a.txt", "text"), ("a.en.xz", "text")],
)
def test_the_name_gives_the_format(name, kind):
    assert format_by_name(name).name == kind


def test_read_lines_keeps_blank_lines_and_drops_marks_and_ends(write):
    assert list(read_lines(write("a.txt", "\ufeffone\r\n\r\ntwo"), None, 9)) == [
        ["one", ""],
        ["two"],
    ]
    assert list(read_lines(write("b.txt", ""), None, 9)) == []


def lines_of(path):
    return lines(packing.File(path))
