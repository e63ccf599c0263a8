import json

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from transformer.errors import InputError
from transformer.pipeline.corpora.reader import Reader, read_pairs

PAIRS = [("Yes, please.", "Ja, bitte."), ("A green door.", "Eine grüne Tür.")]
TSV = "Yes, please.\tJa, bitte.\nA green door.\tEine grüne Tür.\n"
CSV = '"Yes, please.","Ja, bitte."\nA green door.,Eine grüne Tür.\n'
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]


def table(header, before="", after=""):
    rows = "".join(f"{before}{line}{after}\n" for line in TSV.splitlines())
    return header.replace(",", "\t") + "\n" + rows


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", "\ufeff" + TSV.replace("\n", "\r\n\r\n").strip()),
        ("a.tsv", "My phrases\n\nEnglish\tGERMAN\n\t\n" + TSV),
        ("a.tsv", "My phrases\n" + TSV + "The end\n"),
        ("a.tsv", '"en"\t"de"\n' + "".join(f'"{a}"\t"{b}"\n' for a, b in PAIRS)),
        ("a.tsv", table("en,de") * 2 + "\n"),
        ("a.txt", table("", after="\tCC-BY 2.0 (France) Attribution: tatoeba.org #1")),
        ("a.txt", table("en,de", after="\t0.9")),
        ("a.txt", "".join(f"12\t{a}\t34\t{b}\n" for a, b in PAIRS)),
        ("a.txt", "#separator:tab\n#tags column:3\n" + table("", after="\tlesson")),
        ("a.csv", CSV),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "Phrases, second draft\nSource Text, Target Text\n,\n" + CSV),
        ("a.csv", TSV.replace("\t", ";")),
        ("a.csv", "sep=;\nEnglisch;Deutsch;\n" + TSV.replace("\t", ";")),
        ("a.csv", TSV),
        ("a.tsv", table("id,src,tgt", before="k1\t")),
        ("a.tsv", table("en,de,Checked by", after="\tthe second reader")),
        ("a.json", json.dumps(RECORDS, indent=2)),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps(PAIRS)),
        ("a.json", json.dumps({"version": 1, "data": RECORDS})),
        ("a.json", "\n".join(json.dumps({"id": "7", "translation": r}) for r in RECORDS)),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, PAIRS))),
        ("a.jsonl", json.dumps(RECORDS[0]) + '\n{"DE": "Eine grüne Tür.", "EN": "A green door."}'),
    ],
)
def test_the_way_a_table_is_saved_changes_nothing(write, name, text):
    copies = max(1, text.count("A green door."))
    assert list(read_pairs(write(name, text))) == PAIRS * copies


@pytest.mark.parametrize(
    "first",
    ["No\tNein", "Hi.\tHola.", "Go\tVe", "It\tEs", "no\tnon", "German\tDeutsch", "Text\tText"],
)
def test_a_short_first_pair_is_not_a_header(write, first):
    assert list(read_pairs(write("a.tsv", f"{first}\n{TSV}"))) == [tuple(first.split("\t")), *PAIRS]


def test_words_that_are_codes_stay_a_pair_below_other_pairs(write):
    assert list(read_pairs(write("a.tsv", TSV + "to\tzu\n"))) == [*PAIRS, ("to", "zu")]


def test_a_header_gives_the_languages_and_is_reported(write):
    reader = Reader(write("a.tsv", table("English,German")))
    list(reader)
    assert (reader.source_lang, reader.target_lang) == ("en", "de")
    assert "line 1 was taken as a header" in reader.notes[0]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("EN-us,DE", {"source_lang": "de", "target_lang": "en"}),
        ("en,de", {"target_lang": "English"}),
        ("English,Translation", {"source_lang": "de"}),
        ("en,id", {"source_lang": "id"}),
        ("en-GB,en-US", {"source_lang": "en_us"}),
        ("plain,fancy", {"source_lang": "fancy", "target_lang": "plain"}),
        ("target,source", {}),
        ("Left Side,Right Side", {"columns": "right_side, left side"}),
        ("", {"columns": [2, 1]}),
    ],
)
def test_languages_columns_and_roles_set_the_direction(write, header, options):
    pairs = read_pairs(write("a.tsv", table(header)), **options)
    assert list(pairs) == [(target, source) for source, target in PAIRS]


def test_a_corpus_label_is_never_taken_for_the_source(write):
    path = write("a.tsv", table("source,english_sentence,german_sentence", before="talks\t"))
    with pytest.raises(InputError, match=r"english_sentence.*--columns.*--source-lang"):
        list(read_pairs(path))
    assert list(read_pairs(path, source_lang="en", target_lang="de")) == PAIRS
    assert list(read_pairs(path, columns="2,german_sentence")) == PAIRS


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (table("en,de,fr", after="\tOui."), {}, "--source-lang"),
        (table("", after="\tOui."), {}, "--columns"),
        (table("en,de"), {"source_lang": "fr"}, "has en, de, but the source language is fr"),
        (table("en,de"), {"columns": "en,fr"}, "no column fr"),
        (table("en,de"), {"columns": "1,1"}, "twice"),
        (table("en,de"), {"columns": "1"}, "takes two sides"),
        ("One, two.\nThree, four.\n", {}, "--source and --target"),
    ],
)
def test_an_open_choice_names_the_flag_that_settles_it(write, text, options, message):
    with pytest.raises(InputError, match=message):
        list(read_pairs(write("a.txt", text), **options))


def test_quotes_in_tab_separated_text_are_text(write):
    pairs = [('"Wait', '"Warte'), ('here."', 'hier."'), ('"No."', '"Nein."'), ("Go", '"Geh')]
    assert list(read_pairs(write("a.tsv", "\n".join(map("\t".join, pairs))))) == pairs


def test_cells_that_a_spreadsheet_quoted_are_restored(write):
    text = '"Say ""hi"""\t"Sag\nhallo"\n"two\n\nlines"\tzwei\n' + TSV
    expected = [('Say "hi"', "Sag\nhallo"), ("two\n\nlines", "zwei"), *PAIRS]
    assert list(read_pairs(write("a.tsv", text))) == expected


def test_anki_markup_is_removed(write):
    text = "#separator:tab\n#html:true\n<b>salt</b> &amp; oil\tSalz<br>und Öl[sound:a.mp3]\n"
    assert list(read_pairs(write("a.txt", text))) == [("salt & oil", "Salz\nund Öl")]


def test_a_line_with_a_stray_tab_is_left_out_and_reported(write):
    reader = Reader(write("a.tsv", TSV * 10 + "one\ttwo\teins zwei\n"))
    assert list(reader) == PAIRS * 10
    assert "line 21" in reader.notes[-1]


@pytest.mark.parametrize("line", ["Yes, please.,Ja", '"Yes,Ja'])
def test_bad_quoting_in_csv_names_the_line(write, line):
    with pytest.raises(InputError, match=r"line 2\b.*quote"):
        list(read_pairs(write("a.csv", f"en,de\n{line}\n{CSV}")))


def test_missing_value_words_and_numbers_are_text(write):
    pairs = read_pairs(write("a.csv", 'en,de\nNA,null\n007,1.50\n"a\r\nb",c\u2028d\n'))
    assert list(pairs) == [("NA", "null"), ("007", "1.50"), ("a\nb", "c\u2028d")]


def test_a_key_missing_from_the_first_record_does_not_turn_the_direction(write):
    text = "\n".join(map(json.dumps, [{"de": "Nein."}, *RECORDS]))
    assert list(read_pairs(write("a.jsonl", text))) == [("", "Nein."), *PAIRS]


@pytest.mark.parametrize("line", ['{"en": "a",', '"a"'])
def test_a_bad_json_line_is_named(write, line):
    with pytest.raises(InputError, match="line 2 is not"):
        list(read_pairs(write("a.jsonl", f"{json.dumps(RECORDS[0])}\n{line}\n")))


@pytest.mark.parametrize("records", [RECORDS, [{"translation": record} for record in RECORDS]])
def test_parquet_is_read_flat_or_nested(tmp_path, records):
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    assert list(read_pairs(tmp_path / "a.parquet", source_lang="en")) == PAIRS


def test_a_workbook_may_have_notes_a_title_and_a_margin(tmp_path):
    rows = [["Phrases"], [], [None, "EN", "DE"], *([None, *pair] for pair in PAIRS)]
    path = workbook(
        tmp_path / "a.xlsx", notes=[["Read me"]], pairs=[*rows, [None, 12, "zwölf\n12"]]
    )
    assert list(read_pairs(path)) == [*PAIRS, ("12", "zwölf\n12")]


def test_several_sheets_of_pairs_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Food=PAIRS[:1], Home=PAIRS[1:])
    with pytest.raises(InputError, match="--sheet: 'Food', 'Home'"):
        list(read_pairs(path))
    assert list(read_pairs(path, sheet="home")) == PAIRS[1:]


def test_a_row_below_a_pair_is_never_a_header(write):
    words = [("up", "down"), ("hot", "cold"), ("back", "front"), ("in", "out"), ("wet", "dry")]
    text = "".join(f"{left}\t{right}\n" for left, right in words)
    assert list(read_pairs(write("a.tsv", text))) == words
    assert list(read_pairs(write("b.tsv", "Opposites\n" + text))) == words


@pytest.mark.parametrize(
    ("first", "is_header"),
    [
        ("msgid,msgstr", True),
        ("Original,Übersetzung", True),
        ("word,pronunciation", True),
        ("0,1", True),
        ("translation,Übersetzung", False),
        ("apple,Apfel", False),
    ],
)
def test_a_first_row_of_column_names_is_a_header_and_any_other_a_pair(write, first, is_header):
    pairs = list(read_pairs(write("a.csv", f"{first}\ndog,Hund\ncat,Katze\n")))
    assert pairs[not is_header :] == [("dog", "Hund"), ("cat", "Katze")]


def test_in_a_table_of_numbers_0_and_1_are_a_pair(write):
    assert next(read_pairs(write("a.csv", "0,1\n1,2\n2,3\n"))) == ("0", "1")
