import pytest

from transformer.errors import InputError
from transformer.pipeline.corpora.reader import Reader, read_pairs


@pytest.mark.parametrize("stray", ["\r", "\u2028", "\x85", "\f", "\t"])
def test_only_a_line_feed_ends_a_line(write, stray):
    pairs = read_pairs(write("a", f"one{stray}more\ntwo\n"), write("b", "eins\r\nzwei"))
    assert list(pairs) == [(f"one{stray}more", "eins"), ("two", "zwei")]


def test_a_blank_side_stays_in_its_own_pair(write):
    pairs = read_pairs(write("a", "one\n\n\nthree\n"), write("b", "eins\nzwei\n\ndrei\n\n\n"))
    assert list(pairs) == [("one", "eins"), ("", "zwei"), ("three", "drei")]


@pytest.mark.parametrize(("left", "right"), [(5, 3), (2, 3)])
def test_different_lengths_give_both_counts(write, left, right):
    with pytest.raises(InputError, match=f"a has {left} lines, but .*b has {right}"):
        list(read_pairs(write("a", "x\n" * left), write("b", "y\n" * right)))


@pytest.mark.parametrize(
    ("source", "target", "languages"),
    [
        ("train.en", "train.de", ("en", "de")),
        ("news-src.eng.txt", "news-ref.deu.txt", ("en", "de")),
        ("c_pt-BR.txt", "c.de-fr.fr", ("pt-BR", "fr")),
        ("train.src", "train.tgt", (None, None)),
    ],
)
def test_languages_come_from_the_names(write, source, target, languages):
    reader = Reader(write(source, "x"), write(target, "y"))
    list(reader)
    assert (reader.source_lang, reader.target_lang) == languages


def test_files_whose_names_say_the_opposite_of_the_flags_are_refused(write):
    files = write("t.en", "one"), write("t.de", "eins")
    for languages in {"source_lang": "de", "target_lang": "en"}, {"target_lang": "en"}:
        with pytest.raises(InputError, match=r"give --source-lang en --target-lang de.*swap"):
            list(Reader(*files, **languages))
    reader = Reader(*files, source_lang="en", target_lang="gsw")
    assert list(reader) == [("one", "eins")]
    assert "though its name says de" in reader.warnings[0]


@pytest.mark.parametrize("suffix", ["resx", "html", "srt", "md"])
def test_files_of_markup_are_not_paired_line_by_line(write, suffix):
    files = write(f"en.{suffix}", "greeting:\tHello"), write(f"de.{suffix}", "greeting:\tHallo")
    with pytest.raises(InputError, match="such files cannot be paired"):
        Reader(*files)
    with pytest.raises(InputError, match="from which pairs cannot be read"):
        list(Reader(files[0]))


def test_lists_of_files_are_paired_in_order(write):
    sources, targets = [write("a", "1"), write("b", "2")], [write("c", "I"), write("d", "II")]
    assert list(read_pairs(sources, targets)) == [("1", "I"), ("2", "II")]
    with pytest.raises(InputError, match="--source names 2 files, but --target names 1"):
        read_pairs(sources, targets[0])


def test_a_table_is_not_a_side(write):
    with pytest.raises(InputError, match="--data"):
        read_pairs(write("a.csv", "x,y"), write("b.csv", "x,y"))


def test_carriage_returns_alone_are_not_read_as_one_long_line(write):
    with pytest.raises(InputError, match="carriage returns"):
        list(read_pairs(write("a", "1\r2\r3\r"), write("b", "I\rII\rIII\r")))


def test_a_file_that_ends_in_zh_tw_is_chinese(write):
    reader = Reader(write("t.en", "one"), write("t.zh_tw", "一"))
    assert (list(reader), reader.target_lang) == ([("one", "一")], "zh-TW")
