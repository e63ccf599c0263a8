"""Files as other programs write them."""

import json
import zipfile

import polib
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.pipeline.corpora.test_translation_files import tmx
from transformer import InputError, read_pairs

PAIRS = [("The bus is late.", "Der Bus ist spät."), ("Yes, it rains.", "Ja, es regnet.")]
(A, B), (C, D) = PAIRS


def xliff(*units):
    head = '<xliff version="1.2"><file source-language="en" target-language="de"><body>'
    return f"{head}{''.join(units)}</body></file></xliff>"


def unit(source, target, attributes="", state=""):
    return f"<trans-unit {attributes}><source>{source}</source><target {state}>{target}</target></trans-unit>"


def chat(*turns, key="messages"):
    return json.dumps({key: [{"role": role, "content": text} for role, text in turns]})


GOOD = unit(A, B) + unit(C, D)
MARKED = '<mrk mtype="seg" mid="{}">{}</mrk>'.format
FILES = {
    "control.tmx": tmx(
        {"en": A.replace(" is", "&#11;is"), "de": B}, {"en": C, "de": D.replace(" ", "\x0c")}
    ),
    "twice.tmx": tmx({"en": f"<ph>&amp;lt;i&amp;gt;</ph>{A}", "de": B}, {"en": C, "de": D}),
    "header.xlf": xliff(
        unit("Language: de", "Language: de", 'restype="x-gettext-domain-header"'), GOOD
    ),
    "codes.xlf": xliff(GOOD, unit('Go <x id="1"/>', '<x id="1"/> '), unit("<x/>", "<x/>")),
    "icu.xlf": xliff(GOOD, unit("{n, plural, other {a}}", "{n, plural, other {b}}")),
    "machine.xlf": xliff(
        GOOD, unit("a", "b", "", 'state="needs-review-translation" state-qualifier="mt-suggestion"')
    ),
    "cut.sdlxliff": xliff(
        f"<trans-unit><source>all</source><seg-source>{MARKED(1, A)}{MARKED(2, 'No.')}{MARKED(3, C)}"
        f"</seg-source><target>{MARKED(3, D)}{MARKED(1, B)}</target></trans-unit>"
    ),
    "app.ts": '<TS language="de"><context>'
    + "".join(
        f"<message><source>{s}</source><translation{kind}>{t}</translation></message>"
        for s, t, kind in [(A, B, ""), ("x", "y", ' type="unfinished"'), (C, D, "")]
    )
    + "</context></TS>",
    "loose.po": f'#note\n#,fuzzy\n#~ msgid "old"\n#~ msgstr ""\nmsgid"{A[:4]}" "{A[4:]}" msgstr "Der Bus ist '
    f'sp\\303\\244t\\x2e"\n#,c-format,fuzzy\nmsgid "x"\nmsgstr "y"\nmsgid "{C}"\n\nmsgstr\n"{D}"',
    "test.xml": f'<dataset><doc><src lang="en"><seg id="1">{A}</seg><seg id="2">{C}</seg></src><hyp lang="de">'
    f'<seg id="1">x</seg></hyp><ref lang="de"><seg id="1">{B}</seg><seg id="2">{D}</seg></ref></doc></dataset>',
    "bars.txt": f"{A} ||| {B}\n{C} ||| {D}\n",
    "tatoeba.txt": f"deu\teng\t{B}\t{A}\ndeu\teng_Latn\t{D}\t{C}\n",
    "kaggle.csv": f'German version,English version\n{B},{A}\n"{D}","{C}"\n',
    "anki.txt": f"#separator:tab\n#columns:German\tEnglish\n{B}\t{A}\n{D}\t{C}\n",
    "excel.txt": f'{A}\t{B}\r\n"{C}"\t"{D}"\r\n',
    "mac.csv": f'en,de\r"{A}",{B}\r"{C}","{D}"\r',
    "joined.tsv": f"\ufeffen\tde\n{A}\t{B}\n\ufeffen\tde\n{C}\t{D}\n",
    "chat.jsonl": chat(
        ("system", "x"), ("user", A), ("assistant", B), ("user", C), ("assistant", D)
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_gives_just_its_pairs(write, name):
    assert list(read_pairs(write(name, FILES[name]), source_lang="en", target_lang="de")) == PAIRS


def test_a_code_reads_as_what_it_stands_for_on_both_sides(write):
    rtf = r"<ph>{\field x}</ph>"
    assert list(read_pairs(write("a.tmx", tmx({"en": f"a {rtf}", "de": f"{rtf} b"})))) == [
        ("a {1}", "{1} b")
    ]
    angular = unit(
        '<x id="B" equiv-text="&lt;b>"/>a <x id="I" equiv-text="{{ n }}"/>',
        '<x id="B"/>b <x id="I"/>',
    )
    assert list(read_pairs(write("a.xlf", xliff(angular)))) == [("a {{ n }}", "b {{ n }}")]
    side = '<{0}>a <ph id="1" dataRef="d"/> <ph id="2" equiv="NAME" disp="{{x}}"/></{0}>'.format
    second = f'<xliff srcLang="en"><unit><originalData><data id="d">%s</data></originalData><segment>{side("source")}{side("target")}</segment></unit></xliff>'
    assert list(read_pairs(write("b.xlf", second))) == [("a %s {x}",) * 2]


def test_the_singular_is_the_form_for_one_and_the_plural_one_with_its_placeholder(write):
    rule = "nplurals=4; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : 3;"
    forms = "".join(f'msgstr[{i}] "{t}"\n' for i, t in enumerate(["none", "one", "two", "%d many"]))
    text = f'msgid ""\nmsgstr "Plural-Forms: {rule}"\nmsgid "a"\nmsgid_plural "%d b"\n{forms}'
    assert list(read_pairs(write("a.po", text))) == [("a", "one"), ("%d b", "%d many")]


def test_a_compiled_catalogue_is_read_unless_its_source_lies_beside_it(tmp_path):
    catalogue = polib.POFile()
    catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    catalogue.append(polib.POEntry(msgid=A, msgstr=B, msgctxt="x"))
    catalogue.save_as_mofile(tmp_path / "app.mo")
    assert list(read_pairs(tmp_path)) == PAIRS[:1]
    (tmp_path / "app.po").write_text(f'msgid "{C}"\nmsgstr "{D}"\n')
    assert list(read_pairs(tmp_path)) == PAIRS[1:]


def test_a_broken_catalogue_names_its_line(write):
    with pytest.raises(InputError, match="line 3: 'b\"' is not valid"):
        list(read_pairs(write("a.po", '\nmsgid "a"\nmsgstr "a "b"\n')))


def test_sgml_gives_its_segments_and_a_lower_case_region_is_no_language(write, tmp_path):
    sides = [
        write(f"a.{n}.sgm", f'<doc>\n<seg id="1">{t} & co &amp;\nmore</seg>\n</doc>')
        for n, t in (("en", A), ("de", B))
    ]
    assert list(read_pairs(*sides)) == [(f"{A} & co & more", f"{B} & co & more")]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("talk.en", "bus")
        archive.writestr("talk.es_mx", "camión")
    assert list(read_pairs(tmp_path / "a.zip", source_lang="es")) == [("camión", "bus")]


def test_parquet_with_binary_text_or_a_map(tmp_path):
    binary = pa.table({"en": [A.encode(), C.encode()], "de": [B.encode(), D.encode()]})
    rows = [[("en", source), ("de", target)] for source, target in PAIRS]
    mapped = pa.table({"translation": pa.array(rows, pa.map_(pa.string(), pa.string()))})
    for table in binary, mapped:
        pq.write_table(table, tmp_path / "a.parquet")
        assert list(read_pairs(tmp_path / "a.parquet")) == PAIRS
