"""Every format, with translators that change nothing, that shout, and that write hostile text."""

import csv
import html
import io
import json
import random
import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import openpyxl
import polib
import pytest
from lxml import etree
from markdown_it import MarkdownIt

from tests import toys
from transformer import InputError, Result, read_pairs
from transformer.localisation.files import Summary, filled, segments_of
from transformer.localisation.formats.registry import format_to_translate
from transformer.reading.packing import Held
from transformer.reading.request import Request
from transformer.text.results import Origin
from transformer.text.segments import MARK

HOSTILE = ["<", "&", '"', "'", "-->", "=1+1", "\\", "\\n", "<b>", "]]>", "|", "*", "_", "`", "#", ",", ";", "[x](y)", "&amp;", "1.", "-", "ü", "\t"]  # fmt: skip
FROM_LOOK_ALIKES = str.maketrans({"‹": "<", "›": ">", "→": "-->"})
REVIEW = "unreviewed machine translation"
SAMPLES = {
    "a.po": r"""# Note
msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=n != 1;\n"

#: a.py:1
#| msgid "old"
msgid "red \"dog\"\n"
msgstr ""

msgid   "kept"
msgstr "blei"
  "bt"

#, c-format
msgctxt "x"
msgid "one cat"
msgid_plural "%d cats"
msgstr[0] ""
msgstr[1] ""
""",
    "a.xlf": """<?xml version='1.0'?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><!-- <source> -->
<file source-language='en'><body>
  <trans-unit id="1">
    <source>red <g id="1">dog</g> &amp; <ph id="2">&lt;br></ph></source>
    <note>n</note>
  </trans-unit>
  <trans-unit id="2"><source><![CDATA[a <cat>]]></source><target state="new"/></trans-unit>
  <trans-unit id="3"><source>kept</source><target>bleibt</target></trans-unit>
  <trans-unit id="4" translate="no"><source>code</source></trans-unit>
</body></file></xliff>
""",
    "b.xlf": """<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">
<x:file id="f"><x:unit id="1">
<x:segment><x:source>red <x:pc id="1">dog</x:pc><x:ph id="2"/></x:source></x:segment>
<x:ignorable><x:source> </x:source></x:ignorable>
</x:unit></x:file></x:xliff>
""",
    "a.csv": 'My title\n\nid;English;German;note\n1;"red; dog";;x\n2;kept;bleibt;\n3;"two\nlines"\n',
    "a.tsv": 'id\ten\n1\t"Go," dog\n2\t\n3\tcat\n',
    "a.json": '{ "key": "red dog",\n  "deep" : [{"a\\"b": "c\\u00e4t"}, 1.50, null, ""]}\n',
    "a.html": """<!DOCTYPE html>
<html lang=en><head><title>red dog</title><style>p { x: y }</style><script>a < b</script></head>
<body><P class=x>big <b>cat</b>&nbsp;&amp; <img src=a alt='a bird'> <code>rm</code>
  runs<p translate="no">Acme <i title="no">Co</i><p><input placeholder=name><!-- note -->
<ul><li>one<li><a href="?a=1&amp;b=2" title="go">two</a></ul><pre>as  is</pre></body></html>
""",
    "a.md": """---
title: front
---
# red dog #

big *cat* and `code`, a [link](http://x.example/a_b "t"),
[short] and ![a bird](b.png) <http://y.example>\\
next \\* line

- [ ] one
  > two **bold**

| a | b \\| c |
|---|--:|
| a | `x` |

```
fenced
```

<div>a block</div>

[short]: http://z.example
""",
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>red dog\nruns far</i>\n\n2\n00:00:03,000 --> 00:00:04,000\n- big cat\n- bird\n",
    "a.vtt": "WEBVTT\n\nNOTE stays\n\nid\n00:01.000 --> 00:02.000 line:0\n<v Ann>red &amp; dog\n<v Bo>big <00:01.500>cat\n",
}


def translated(name, content, change, columns=None, origin="model", encoding=None, into="de"):
    content = content.encode() if isinstance(content, str) else content
    file, request = Held(Path(name), encoding, content=content), Request("en", into, columns)
    document = format_to_translate(name).open(file, request)
    results = {
        s: Result(s.text, change(s.text), -1.0, -1.0, Origin(origin), ())
        for s in segments_of(document.gaps())
    }
    output = filled(document, results, summary := Summary(), name)
    assert summary.withheld == 0 or change("x") == ""
    return output


def without_origins(text):
    return re.sub(r"# machine translation: \w+ \w+\n", "", text)


def shout(text):
    return re.sub(r"(?<!%)[a-zä]", lambda letter: letter[0].upper(), text)


def texts_and_structure(name, content):
    """By other programs' readers."""
    text, kind = content.decode(), format_to_translate(name).name.lower()
    if kind == "po":
        entries = polib.pofile(text)
        return [e.msgstr or e.msgstr_plural[1] for e in entries], [
            (e.msgid, e.flags) for e in entries
        ]
    if kind == "xliff":
        root = etree.fromstring(content)
        return ["".join(t.itertext()) for t in root.iter("{*}target")], [
            (e.tag, e.attrib) for e in root.iter("*")
        ]
    if kind in ("csv", "tsv"):
        rows = list(
            csv.reader(
                io.StringIO(text.replace('"Go,"', "Go")), delimiter=";" if kind == "csv" else "\t"
            )
        )
        assert not [row for row in rows if row[2:] and row[2].startswith(tuple("=+-@"))]
        return [row[2] for row in rows if row[2:]], [(len(row), row[:2], row[3:]) for row in rows]
    if kind == "json":
        found = json.loads(text)
        return [found.pop("key"), found["deep"][0].pop('a"b')], found
    if kind in ("srt", "vtt"):
        spoken = [cue.partition("-->")[2].partition("\n")[2] for cue in text.split("\n\n")]
        words = re.sub(r"<[^<>]*>", "", " ".join(spoken)) if kind == "vtt" else " ".join(spoken)
        words = html.unescape(words) if kind == "vtt" else words.translate(FROM_LOOK_ALIKES)
        return [words], [
            text.count("\n\n"),
            re.findall(".*-->.*", text),
            re.findall(r"</?\w[^<>]*>", text),
        ]
    texts, tags, parser = [], [], HTMLParser()
    parser.handle_data, parser.handle_endtag = texts.append, tags.append
    parser.handle_starttag = lambda tag, pairs: tags.append(
        (tag, [p if p[0] in ("href", "src") else p[0] for p in pairs])
    )
    parser.feed(MarkdownIt().enable("table").render(text) if kind == "markdown" else text)
    return texts, tags


@pytest.mark.parametrize("name", ["a.json", "a.html", "a.md", "a.srt", "a.vtt"])
def test_a_writer_that_changes_one_word_and_then_changes_it_back_gives_the_same_bytes(name):
    text = SAMPLES[name].replace("dog", "dog cow").replace("lang=en", "")
    changed = translated(name, text, lambda text: text.replace("cow", "hen"))
    assert changed == text.replace("cow", "hen").encode() != text.encode()
    assert translated(name, changed, lambda text: text.replace("hen", "cow")) == text.encode()


@pytest.mark.parametrize("name", SAMPLES)
def test_withholding_all_leaves_the_text_and_other_line_ends_and_encodings_are_kept(name):
    text = SAMPLES[name]
    assert translated(name, text, lambda _: "") == text.encode()
    usual = translated(name, text, shout).decode()
    for encoding, mark in ("utf-8", "\ufeff"), ("utf-16-be", "\ufeff"), ("cp1252", ""):
        saved = (mark + text.replace("\n", "\r\n")).encode(encoding)
        found = translated(name, saved, shout, encoding=encoding.removesuffix("-be")).decode(
            encoding
        )
        assert found.replace("TWO\n", "TWO\r\n") == mark + usual.replace("\n", "\r\n")


@pytest.mark.parametrize("name", SAMPLES)
def test_hostile_text_leaves_a_valid_file_of_the_same_structure(name):
    rng = random.Random(0)
    _, expected = texts_and_structure(name, translated(name, SAMPLES[name], shout))
    for _ in range(60):
        junk = " ".join(rng.choices(HOSTILE, k=3)).strip() or "<"
        content = translated(name, SAMPLES[name], lambda text: f"{junk} {text} {junk}")  # noqa: B023
        texts, structure = texts_and_structure(name, content)
        assert structure == expected, content
        assert " ".join(junk.split()) in " ".join("".join(texts).split()), content


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "a.po",
            {
                "#| msgid": "#, fuzzy\n#| msgid",
                '\\n"\nmsgstr ""': '\\n"\nmsgstr "RED \\"DOG\\"\\n"',
                "#, c-": "#, fuzzy, c-",
                '[0] ""': '[0] "ONE CAT"',
                '[1] ""': '[1] "%d CATS"',
            },
        ),
        (
            "a.xlf",
            {
                "'en'>": "'en' target-language=\"de\">",
                "    <note>": '    <target MT>RED <g id="1">DOG</g> &amp; <ph id="2">&lt;br></ph></target>\n    <note>',
                '<target state="new"/>': "<target MT>A &lt;CAT&gt;</target>",
                "MT": 'state="needs-review-translation" state-qualifier="mt-suggestion"',
            },
        ),
        (
            "b.xlf",
            {
                '"en">': '"en" trgLang="de">',
                "<x:segment>": '<x:segment state="initial" subState="transformer:mt">',
                "</x:segment>": '<x:target>RED <x:pc id="1">DOG</x:pc><x:ph id="2"/></x:target></x:segment>',
            },
        ),
        (
            "a.csv",
            {
                "note": "note;review (German)",
                ";;x": f';"RED; DOG";x;{REVIEW} (German)',
                "bleibt;": "bleibt;;",
                'lines"': f'lines";"TWO\nLINES";;{REVIEW} (German)',
            },
        ),
        (
            "a.tsv",
            {
                "en\n": "en\tde\treview (de)\n",
                "dog\n2\t": f'dog\t"""GO,"" DOG"\t{REVIEW} (de)\n2\t\t\t',
                "cat": f"cat\tCAT\t{REVIEW} (de)",
            },
        ),
        ("a.json", {"red dog": "RED DOG", "c\\u00e4t": "C\\u00c4T"}),
        (
            "a.html",
            {
                "lang=en": 'lang="de"',
                **{word: word.upper() for word in ("red dog", "big", "cat", ">one", "two")},
                **{"'a bird'": '"A BIRD"', "\n  runs": " RUNS", "=name": '="NAME"', '"go"': '"GO"'},
            },
        ),
        (
            "a.md",
            {
                **{
                    word: word.upper()
                    for word in ("red dog", "big *cat* and", "a [link", "a bird", "one")
                },
                **{word: word.upper() for word in ("two **bold", "| a |", "b \\| c", "a block")},
                **{",\n[short] and": ", [SHORT][short] AND", "next \\* line": "NEXT * LINE"},
            },
        ),
        ("a.srt", {word: word.upper() for word in ("red dog", "runs far", "big cat", "bird")}),
        ("a.vtt", {word: word.upper() for word in ("red", "dog", "big", "cat")}),
    ],
)
def test_only_the_translations_differ(name, changes):
    expected = SAMPLES[name]
    for old, new in changes.items():
        expected = expected.replace(old, new)
    content = translated(name, SAMPLES[name], shout)
    assert without_origins(content.decode()) == expected
    if format_to_translate(name).bilingual:
        assert translated(name, content, lambda _: "again") == content


def test_a_sentence_runs_across_tags_and_lines_and_speakers_are_apart():
    def seen(name):
        found = []
        translated(name, SAMPLES[name], lambda text: found.append(MARK.sub("|", text)) or text)
        return found

    assert seen("a.srt") == ["red dog runs far", "big cat", "bird"]
    assert "big |cat|\u00a0& | ||| runs" in seen("a.html")


def test_a_template_gets_its_language_and_each_form_the_placeholders_that_it_needs():
    text = SAMPLES["a.po"].replace("Language: de", "Language: ").replace("UTF-8", "CHARSET")
    text = text.replace("2; plural=n != 1", "INTEGER; plural=EXPRESSION")
    catalogue = polib.pofile(translated("a.pot", text, str, origin="memory", into="ru").decode())
    assert (catalogue.metadata["Language"], catalogue.encoding) == ("ru", "UTF-8")
    assert catalogue.metadata["Plural-Forms"].startswith("nplurals=3;")
    assert (list(catalogue[-1].msgstr_plural.values()), catalogue[-1].fuzzy) == (
        ["%d cats"] * 3,
        False,
    )


@pytest.mark.parametrize("header", [["English", "German", "note"], ["English", None, "note"]])
def test_a_workbook_keeps_every_other_part_and_gets_no_formula(header):
    book = openpyxl.Workbook()
    for row in (
        header,
        ["red dog", None, "x"],
        ["kept", header[1] and "bleibt", "=1+2"],
        ["_x0041_ cat"],
    ):
        book.active.append(row)
    book.active["A2"].font = openpyxl.styles.Font(bold=True)
    book.create_sheet("other").append([1, 2])
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("xl/drawings/shape.xml", "<shape/>")
    content = translated("a.xlsx", saved.getvalue(), lambda text: f"=1+1 <{text[-3:]}>")
    sheet, column = openpyxl.load_workbook(io.BytesIO(content)).active, "B" if header[1] else "D"
    cell = sheet[f"{column}2"]
    assert (cell.value, cell.data_type, cell.font.bold) == ("=1+1 <dog>", "s", True)
    assert (sheet[f"{column}1"].value, sheet["C3"].value) == (header[1] or "de", "=1+2")
    old, new = (zipfile.ZipFile(io.BytesIO(one)) for one in (saved.getvalue(), content))
    assert [n for n in old.namelist() if old.read(n) != new.read(n)] == ["xl/worksheets/sheet1.xml"]
    assert translated("a.xlsx", content, lambda _: "again") == content


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("dog\ncat\n", None, "dog,DOG\ncat,CAT\n"),
        ("English\ndog\n", None, "English,de\ndog,DOG\n"),
        ("dog,\ncat,Katze\n", None, "dog,DOG\ncat,Katze\n"),
        ("key,en,fr\na.b,dog,chien\n", None, "key,en,fr,de\na.b,dog,chien,DOG\n"),
        (
            "sku,name,blurb\nA1,dog,big\n",
            ("blurb", "Text"),
            "sku,name,blurb,Text\nA1,dog,big,BIG\n",
        ),
    ],
)
def test_the_column_to_fill(text, columns, expected):
    assert translated("a.csv", text, shout, columns, "memory").decode() == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id,name,blurb\n1,dog,big one\n", "--columns"),
        ("a.csv", "btn_ok,A dog.\nmenu.save,A cat.\n", "--columns"),
        ("a.csv", "fr,de\nchien,\n", "no column in en"),
        ("a.csv", "en,de\nYes, dog,,\n", "line 2 has 4 cells"),
        ("a.json", "[" * 100_000, "limit of 64"),
        ("a.json", '{"a": }', "not valid JSON"),
        ("a.html", "<div>" * 1000, "limit of 512"),
        ("a.html", '<html lang="fr">', "has fr as its source"),
        ("a.xlf", "<xliff><file>", "not valid XML"),
        ("a.xlsx", "text", "cannot be read"),
        ("a.srt", "no times", "has no cue"),
        ("a.po", SAMPLES["a.po"].replace(": de", ": fr"), "has fr as its target"),
        ("a.xml", "<config/>", "not Android's strings"),
        ("a.resx", "", r"resource of \.NET"),
        ("a.yml", "jobs:\n  test: Run it\n", "not a locale file"),
        ("a.strings", '"a" = "b"', "line 1 is not of the form"),
        ("a.html", f"<p>&#{'1' * 5000};", "character reference"),
        ("a.html", "<meta charset=idna><p>a dog", "not idna text"),
        ("a.html", "<!-- a " * 100, "never closed"),
        ("a.md", "> " * 200 + "a dog\n\nA cat.", "nested deeper"),
        (
            "a.txt",
            "The dog that lives in the old house by the river has never\nseen the sea.",
            "--paragraphs",
        ),
    ],
)
def test_what_cannot_be_translated_is_refused_with_its_cause(name, text, message):
    with pytest.raises(InputError, match=message):
        translated(name, text, shout)


def test_our_own_documentation_comes_back_with_its_structure():
    for path in [toys.ROOT / "README.md", *toys.ROOT.glob("docs/*.md")]:
        content = translated(path.name, path.read_bytes(), shout)
        assert content != path.read_bytes()
        assert (
            texts_and_structure("a.md", content)[1]
            == texts_and_structure("a.md", path.read_bytes())[1]
        )


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.md", "[^1]: one a\nnote\n[^2]: two b\n", "[^1]: ONE A NOTE\n[^2]: TWO B\n"),
        (
            "a.md",
            ":::note\nmind\n:::\n\n!!! tip\n    go\n",
            ":::note\nMIND\n:::\n\n!!! tip\n    GO\n",
        ),
        (
            "a.md",
            ':::tip[a dog]\nb\n:::\n\n/// note | a cat\n\n??? tip "go"\n    c\n\n\n    d\n',
            ':::tip[A DOG]\nB\n:::\n\n/// note | A CAT\n\n??? tip "GO"\n    C\n\n\n    D\n',
        ),
        (
            "a.md",
            '=== "a tab"\n    b\n\n> [!tip] c\n> d\n\ne\n: f\n{: .g}\n',
            '=== "A TAB"\n    B\n\n> [!tip] C\n> D\n\nE\n: F\n{: .g}\n',
        ),
        (
            "a.md",
            "a\n$$\nb = c\n$$\n\nd \\(e\\) $\\{f\\}$ ![g](h){i=j} &nbsp; k",
            "A\n$$\nb = c\n$$\n\nD \\(e\\) $\\{f\\}$ ![G](h){i=j} &nbsp; K",
        ),
        (
            "a.md",
            "".join(f"{'  ' * i}- a\n" for i in range(15)) + "\nb",
            "".join(f"{'  ' * i}- A\n" for i in range(15)) + "\nB",
        ),
        ("a.md", "> <div>a dog</div>\n", "> <div>A DOG</div>\n"),
        ("a.html", '<html lang="en" xml:lang="en">a', '<html lang="de" xml:lang="de">A'),
        (
            "a.vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\n \na dog\n",
            "WEBVTT\n\n00:01.000 --> 00:02.000\n \nA DOG\n",
        ),
        ("a.md", "# a dog {#dog}\n", "# A DOG {#dog}\n"),
        ("a.json", '["#ff00aa", "img/a.png", "on/off"]', '["#ff00aa", "img/a.png", "ON/OFF"]'),
        (
            "a.html",
            "<input type=submit value=go><input value=x>",
            '<input type=submit value="GO"><input value=x>',
        ),
        ("a.md", "> [!NOTE]\n> mind\n", "> [!NOTE]\n> MIND\n"),
        ("a.md", "a | {b_c} $x_i$ http://d.example/e_f", "A \\| {b_c} $x_i$ http://d.example/e_f"),
        ("a.md", 'a <span translate="no">b</span> c', 'A <span translate="no">b</span> C'),
        (
            "a.html",
            "<p>a <%= b.c %> ${d && e} <?php f->g ?> h",
            "<p>A <%= b.c %> ${d && e} <?php f->g ?> H",
        ),
        ("a.html", """<img alt='a {{ t("x") }}'>b""", """<img alt='a {{ t("x") }}'>B"""),
    ],
)
def test_templates_and_extensions_stay_whole(name, text, expected):
    assert translated(name, text, shout).decode() == expected


def test_a_dtd_is_passed_over_and_an_empty_unit_is_no_longer_approved():
    text = SAMPLES["a.xlf"].replace("?>", "?><!DOCTYPE xliff [<!-- ]> <b> --><!ENTITY e '<i>'>]>")
    content = translated("a.xlf", text.replace('id="2"><s', 'approved="yes"><s'), shout)
    assert b'<trans-unit approved="no"><source><![CDATA[a <cat>]]></source><target state' in content


def test_links_still_reach_a_translated_heading():
    text = "# First steps\n\n## Other\n\n## First steps\n\n[a](#first-steps), [b](#first-steps-1)\n"
    lines = translated("a.md", text, lambda text: text.replace("First steps", "Anfang")).decode()
    assert lines.splitlines()[:5:2] == [
        '# <a id="first-steps"></a>Anfang',
        "## Other",
        '## <a id="first-steps-1"></a>Anfang',
    ]


@pytest.mark.parametrize(
    ("translation", "cues"),
    [
        ("Sie hat das Meer noch nie gesehen.", ["Sie hat das\nMeer noch", "nie gesehen."]),
        ("彼女は海を見たことがない。", ["彼女は\n海を", "見たことがない。"]),
    ],
)
def test_a_sentence_over_two_cues_is_translated_whole_and_spread(translation, cues):
    layout = "1\n00:00:01,000 --> 00:00:02,000\n<i>{}</i>\n\n2\n00:00:02,100 --> 00:00:03,000\n{}\n"
    text = layout.format("She has\nnever", "seen the sea.")
    found = translated("a.srt", text, {"She has never seen the sea.": translation}.__getitem__)
    assert found.decode() == layout.format(*cues)


@pytest.mark.parametrize("header", ["en,de\n", ""])
def test_machine_output_in_a_table_is_no_pair_until_its_mark_is_cleared(write, header):
    content = translated("a.csv", f"{header}a cat,eine Katze\n- a dog,\nbig bird,\n", shout)
    assert b"- a dog,- A DOG," in content
    assert list(read_pairs(write("a.csv", content))) == [("a cat", "eine Katze")]
    assert translated("a.csv", content, lambda _: "again") == content
    cleared = re.sub(rf"{REVIEW}.*".encode(), b"", content, count=1)
    assert list(read_pairs(write("a.csv", cleared)))[1:] == [("- a dog", "- A DOG")]


def test_a_workbooks_truth_values_and_merged_cells_are_left_alone():
    book = openpyxl.Workbook()
    for row in ["en", "de"], [True], ["a section"], ["a dog"]:
        book.active.append(row)
    book.active.merge_cells("A3:B3")
    book.active["XFD4"].font = openpyxl.styles.Font(bold=True)
    book.save(saved := io.BytesIO())
    sheet = openpyxl.load_workbook(io.BytesIO(translated("a.xlsx", saved.getvalue(), shout))).active
    assert [sheet[name].value for name in ("B2", "B3", "B4", "C4")] == [
        None,
        None,
        "A DOG",
        f"{REVIEW} (de)",
    ]


def test_what_a_po_file_says_of_its_entries_is_respected(write):
    head = 'msgid ""\nmsgstr "Language: de\\nContent-Type: text/plain; charset=latin1\\n"\n\n'
    locked = 'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr ""\n\nmsgid "default:LTR"\nmsgstr ""\n\n'
    fuzzy = '#= fuzzy\nmsgid "a"\nmsgstr "ä"\n\n'
    plural = 'msgid "cat"\nmsgid_plural "cats"\nmsgstr[0] "Kät" "ze"\nmsgstr[1] "{}"\n'
    text = head + locked + fuzzy + plural.format("")
    assert list(read_pairs(write("a.po", text.encode("latin1")))) == [("cat", "Kätze")]
    found = translated("a.po", text.encode("latin1"), shout).decode("latin1")
    assert without_origins(found).endswith(f"{locked}{fuzzy}#, fuzzy\n{plural.format('CATS')}")


def test_xliff_keeps_what_is_not_to_be_translated_and_an_approved_empty_target():
    kept = '<sm id="m" translate="no"/>acme<em startRef="m"/>'
    text = SAMPLES["b.xlf"].replace("red ", "red " + kept.replace("<", "<x:") + " ")
    assert f"<x:target>RED {kept.replace('<', '<x:')} ".encode() in translated("b.xlf", text, shout)
    text = SAMPLES["a.xlf"].replace('<target state="new"/>', '<target state="final"/>')
    assert b'<target state="final"/>' in translated("a.xlf", text, shout)
