import gzip

import pytest

from transformer.errors import InputError
from transformer.pipeline.corpora.reader import Reader, read_pairs


def tmx(*units, prologue=""):
    body = "".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'{prologue}<tmx version="1.4"><header srclang="en"/><body>{body}</body></tmx>'


def test_tmx_takes_its_direction_from_the_header_and_skips_untranslated_units(write):
    units = {"de": "rot", "EN-us": "red"}, {"en-GB": "grey", "de": ""}, {"en-US": "blue"}
    reader = Reader(write("a.tmx", tmx(*units)))
    assert list(reader) == [("red", "rot"), ("grey", "")]
    assert (reader.source_lang, reader.target_lang) == ("en", "de")
    assert reader.notes[0].endswith("units without both en and de: 1.")


def test_tmx_with_more_languages_needs_a_choice(write):
    path = write("a.tmx", tmx({"en": "bus", "pt-BR": "ônibus", "pt-PT": "autocarro", "de": "Bus"}))
    for options in ({}, {"target_lang": "pt"}, {"source_lang": "en", "target_lang": "fi"}):
        with pytest.raises(InputError, match=r"pt-BR, pt-PT.*--target-lang"):
            list(read_pairs(path, **options))
    assert list(read_pairs(path, source_lang="pt-pt", target_lang="en")) == [("autocarro", "bus")]
    assert list(read_pairs(path, target_lang="de")) == [("bus", "Bus")]


def test_formatting_goes_and_content_stays_as_the_same_placeholder(write):
    first, second = '<ph x="1">&lt;img/></ph>', '<ph x="2"/>'
    source = f'<bpt i="1">&lt;b></bpt>Drag<ept i="1">&lt;/b></ept> {first} to\n  {second}'
    target = f"Auf {second}<ph>&lt;br/></ph><hi>{first}</hi> ziehen"
    path = write("a.tmx", tmx({"en": source, "de": target}, {"en": "<ph>%s</ph>!", "de": "Ja"}))
    assert list(read_pairs(path)) == [("Drag {1} to\n  {2}", "Auf {2}\n{1} ziehen"), ("%s!", "Ja")]


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_xml_is_read_in_the_encoding_that_it_declares(write, encoding):
    text = tmx({"en": "door", "de": "Tür"}, prologue=f'<?xml version="1.0" encoding="{encoding}"?>')
    path = write("a.tmx", text.encode(encoding))
    assert list(read_pairs(path)) == list(read_pairs(path, encoding=encoding)) == [("door", "Tür")]


def test_xml_in_an_undeclared_encoding_names_the_flag(write):
    path = write("a.tmx", tmx({"en": "door", "de": "Tür"}).encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        list(read_pairs(path))
    assert list(read_pairs(path, encoding="cp1252")) == [("door", "Tür")]


def test_entities_are_not_followed(write):
    outside = write("outside.txt", "private").as_uri()
    for definition in (f'SYSTEM "{outside}"', '"private"'):
        prologue = f"<!DOCTYPE tmx [<!ENTITY e {definition}>]>"
        with pytest.raises(InputError, match="&e; is not followed"):
            list(read_pairs(write("a.tmx", tmx({"en": "&e;", "de": "x"}, prologue=prologue))))


def test_an_outside_dtd_is_not_opened(write):
    prologue = f'<!DOCTYPE tmx SYSTEM "{write("tmx14.dtd", "not a DTD").as_uri()}">'
    path = write("a.tmx", tmx({"en": "red", "de": "rot"}, prologue=prologue))
    assert list(read_pairs(path)) == [("red", "rot")]


def test_xliff_1_gives_only_translated_units(write):
    text = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
    <file source-language="en-US" target-language="de"><body><group>
      <trans-unit><source><g id="1">Hi</g> <x id="n" equiv-text="{name}"/></source>
        <target><mrk mtype="seg">Hallo <x id="n"/></mrk></target></trans-unit>
      <trans-unit><source>a</source><alt-trans><target>b</target></alt-trans></trans-unit>
      <trans-unit><source>c</source><target/></trans-unit>
      <trans-unit><source>d</source><target state="new">d</target></trans-unit>
      <trans-unit translate="no"><source>e</source><target>e</target></trans-unit>
    </group></body></file></xliff>"""
    reader = Reader(write("a.xlf", text), source_lang="de")
    assert list(reader) == [("Hallo {name}", "Hi {name}")]
    assert reader.target_lang == "en-US"
    assert reader.notes[0].endswith("untranslated entries: 3.")


def test_xliff_2_gives_a_pair_for_each_segment(write):
    text = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">
    <file><unit>
      <segment><source><pc id="1">Stop</pc>.</source><target><sc id="1"/>Halt.</target></segment>
      <ignorable><source> </source></ignorable>
      <segment><source>See <ph id="2"/></source><target>Siehe <ph id="2"/></target></segment>
      <segment><source>Later</source></segment>
    </unit></file></xliff>"""
    assert list(read_pairs(write("a.xml", text))) == [("Stop.", "Halt."), ("See {1}", "Siehe {1}")]


PO = r"""msgid ""
msgstr ""
"Language: pl_PL\n"
"Content-Type: text/plain; charset=ISO-8859-2\n"

msgctxt "menu"
msgid "Open\n"
"now"
msgstr "Otwórz teraz"

msgid "one file"
msgid_plural "%d files"
msgstr[0] "jeden plik"
msgstr[1] "%d pliki"
msgstr[2] "%d plików"

#, fuzzy
msgid "Close"
msgstr "Blisko"

msgid "Save"
msgstr ""

#~ msgid "Quit"
#~ msgstr "Zakończ"
"""


def test_po_gives_two_pairs_for_a_plural_and_counts_what_it_leaves_out(write):
    reader = Reader(write("a.po.gz", gzip.compress(PO.encode("iso-8859-2"))))
    expected = [("Open\nnow", "Otwórz teraz"), ("one file", "jeden plik"), ("%d files", "%d pliki")]
    assert list(reader) == expected
    assert reader.target_lang == "pl-PL"
    assert [note.split("left out ")[1] for note in reader.notes] == [
        "obsolete entries: 1.",
        "untranslated entries: 1.",
        "fuzzy entries and unreviewed machine output: 1.",
    ]


def test_po_is_turned_round_or_refused_by_language(write):
    path = write("a.po", PO.encode("iso-8859-2"))
    assert next(read_pairs(path, target_lang="en")) == ("Otwórz teraz", "Open\nnow")
    with pytest.raises(InputError, match="--target-lang"):
        next(read_pairs(path, source_lang="en", target_lang="de"))
