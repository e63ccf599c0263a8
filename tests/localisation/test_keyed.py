"""An app's strings by key: pairing two files, writing a new one, and adding to one that exists."""

import json
import random
import re

import pytest
import yaml

from tests.localisation.test_writing import HOSTILE, shout, translated
from transformer import InputError, Result, read_pairs
from transformer.config.translation_options import FileOptions
from transformer.localisation.files import translate_files
from transformer.localisation.jobs import check_plan, plan_jobs
from transformer.text.results import Origin

ANDROID = """<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- note -->
    <string name="app" translatable="false">Acme</string>
    <string name="a">It\\'s "a  dog"\\n</string>
    <string name="same">@string/a</string>
    <string name="b">a <b>cat</b> for <xliff:g id="n">%1$s</xliff:g></string>
    <plurals name="p">
        <item quantity="one">%d bird</item>
        <item quantity="other">%d birds</item>
    </plurals>
    <string-array name="l">
        <item>red</item>
        <item>@string/a</item>
    </string-array>
</resources>
"""
# A source, a translation that lacks something, and that translation once it is updated.
UPDATES = {
    "json": (
        '{\n  "a": "dog",\n  "g": {\n    "b": "cat",\n    "c": ["red", 1]\n  },\n  "d": "hen",\n  "e": "cow"\n}\n',
        '{\n\t"old" : "alt",\n\t"e" : "",\n\t"a" : "Hund"\n}',
        '{\n\t"old" : "alt",\n\t"e" : "COW",\n\t"a" : "Hund",\n\t"g": {\n\t\t"b" : "CAT",\n\t\t"c": ["RED", 1]\n\t},\n\t"d" : "HEN"\n}',
    ),
    "arb": (
        '{\n  "@@locale": "en",\n  "a": "dog",\n  "@a": {"description": "x"},\n  "b": "cat",\n  "@b": {"description": "y"}\n}',
        '{\n  "@@locale": "de",\n  "a": "Hund",\n  "@a": {}\n}',
        '{\n  "@@locale": "de",\n  "a": "Hund",\n  "@a": {},\n  "b": "CAT"\n}',
    ),
    "yml": (
        'en:\n  first: hen\n  a: dog\n  g:\n    b: |\n      cat\n    n: 3\n  e: cow\n  date:\n    formats:\n      short: "%b %d"\n',
        "# note\nde:\n    a: 'Hund'  # why\n    e:\n",
        "# note\nde:\n    first: 'HEN'\n    a: 'Hund'  # why\n    g:\n        b: \"CAT\\n\"\n        n: 3\n    e: 'COW'\n    date:\n        formats:\n            short: \"%b %d\"\n",
    ),
    "properties": (
        "# note\na = dog\nb : it''s \\\n   {0} cät\n",
        "a=H\\u00fcnd\r\n",
        "a=H\\u00fcnd\r\nb=IT''S {0} C\\u00c4T\r\n",
    ),
    "strings": (
        '/* note */\n"a" = "dog";\nb = "a \\"c\\U00e4t\\"";\n"c" = "hen";\n',
        '"a"="Hund"; // why\n"c"="";\n',
        '"a"="Hund"; // why\nb="A \\"CÄT\\"";\n"c"="HEN";\n',
    ),
    "xml": (
        ANDROID,
        '<resources>\n  <string name="a">Hund</string>\n  <plurals name="p">\n    <item quantity="other">%d Vögel</item>\n  </plurals>\n</resources>\n',
        '<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">\n  <string name="a">Hund</string>\n'
        '  <string name="b">A <b>CAT</b> FOR <xliff:g id="n">%1$s</xliff:g></string>\n'
        '  <plurals name="p">\n    <item quantity="one">%d BIRD</item>\n    <item quantity="other">%d Vögel</item>\n  </plurals>\n'
        '  <string-array name="l">\n    <item>RED</item>\n    <item>@string/a</item>\n  </string-array>\n</resources>\n',
    ),
}


def updated(source, target, change=shout, into="de"):
    def translate(segments):
        return [Result(s.text, change(s.text), -1.0, -1.0, Origin.MODEL, ()) for s in segments]

    options = FileOptions(input=str(source), output=str(target), update=True)
    check_plan(plan := plan_jobs(options), options, [])
    translate_files(plan, options, lambda _: (("en", into), translate))
    return target.read_bytes().decode() if target.is_file() else None


@pytest.mark.parametrize("suffix", UPDATES)
def test_update_adds_what_is_missing_beside_its_neighbour_in_the_files_own_style(write, suffix):
    source, before, after = UPDATES[suffix]
    files = write(f"en.{suffix}", source), write(f"de.{suffix}", before)
    assert updated(*files, lambda _: "").startswith(before[:20])
    files[1].write_bytes(before.encode())
    assert updated(*files) == after
    assert updated(*files, lambda _: "again") == after


@pytest.mark.parametrize(
    ("suffix", "stub"),
    [("json", "{}"), ("json", ""), ("yml", "de:\n"), ("yml", "de: {}\n"), ("yml", "# note"), ("xml", "<resources/>"), ("xml", "<resources>\n</resources>"), ("properties", "# note"), ("strings", "")],
)  # fmt: skip
def test_a_file_without_entries_gets_them_all(write, tmp_path, cli, suffix, stub):
    source = write(f"en.{suffix}", UPDATES[suffix][0])
    updated(source, new := tmp_path / "new" / f"de.{suffix}")
    old = write(f"de.{suffix}", stub)
    assert stub.startswith("#") <= updated(source, old).startswith("#")
    for path in old, new:
        assert cli("translate", "--approve", "--input", source, "--output", path)[0] == 0
    assert list(read_pairs(source, old)) == list(read_pairs(source, new)) != []


@pytest.mark.parametrize(
    ("suffix", "pairs"),
    [
        ("json", [("dog", "Hund"), ("cat", "CAT"), ("red", "RED"), ("hen", "HEN"), ("cow", "COW")]),
        ("arb", [("dog", "Hund"), ("cat", "CAT")]),
        ("yml", [("hen", "HEN"), ("dog", "Hund"), ("cat\n", "CAT\n"), ("cow", "COW")]),
        ("properties", [("dog", "Hünd"), ("it's {0} cät", "IT'S {0} CÄT")]),
        ("strings", [("dog", "Hund"), ('a "cät"', 'A "CÄT"'), ("hen", "HEN")]),
        ("xml", [("It's a  dog\n", "Hund"), ("a <b>cat</b> for %1$s", "A <b>CAT</b> FOR %1$s"), ("%d bird", "%d BIRD"), ("%d birds", "%d Vögel"), ("red", "RED")]),
    ],
)  # fmt: skip
def test_two_files_are_paired_by_key_and_unescaped(write, suffix, pairs):
    source, _, target = UPDATES[suffix]
    assert list(read_pairs(write(f"en.{suffix}", source), write(f"de.{suffix}", target))) == pairs


def test_a_new_android_file_lacks_what_must_not_be_translated_and_has_every_category():
    text = translated("strings.xml", ANDROID, shout, into="pl").decode()
    assert re.findall(r'name="(\w+)"', text) == ["a", "b", "p", "l"]
    forms = [("one", "BIRD"), ("few", "BIRDS"), ("many", "BIRDS"), ("other", "BIRDS")]
    assert re.findall(r'\n {8}<item quantity="(\w+)">%d (\w+)', text) == forms
    assert '<!-- note -->\n    <string name="a">IT\\\'S A \\u0020DOG\\n</string>\n    <s' in text


@pytest.mark.parametrize(
    ("source", "language", "expected"),
    [
        ({"k_one": "a dog", "k_other": "{{count}} b"}, "ru", {f"k_{c}": "{{COUNT}} B" for c in ("one", "few", "many", "other")}),
        ({"k_zero": "z", "k_one": "a", "k_other": "b", "x": "c"}, "ja", {"k_zero": "Z", "k_other": "B", "x": "C"}),
        ({"k_ordinal_one": "a", "k_ordinal_two": "b", "k_ordinal_other": "c"}, "de", {"k_ordinal_other": "C"}),
        ({"k": "a", "k_plural": "b"}, "pl", {"k_0": "A", "k_1": "B", "k_2": "B"}),
        ({"sex_other": "a"}, "pl", {"sex_other": "A"}),
        ({"k": {"message": "a $N$ $1", "description": "b", "placeholders": {"n": {"content": "c"}}}}, "de", {"k": {"message": "A $N$ $1", "description": "b", "placeholders": {"n": {"content": "c"}}}}),
    ],
)  # fmt: skip
def test_json_gets_the_targets_plural_keys_and_keeps_its_metadata(source, language, expected):
    assert json.loads(translated("a.json", json.dumps(source), shout, into=language)) == expected


def test_rubys_symbols_stay():
    text = "en:\n  a: :day\n  order: [:day, :month, :year]\n  b: dog\n"
    assert translated("a.yml", text, shout).decode() == text.replace("en", "de").replace(
        "dog", "DOG"
    )


def test_yaml_names_its_language_and_quotes_what_would_be_no_text():
    source = "en:\n  a: &x dog\n  b: *x\n  c: [cat, 3]\n  n:\n    one: hen\n    other: hens\n"
    words = {"dog": "no", "cat": "a, b", "hen": "%{x}: y", "hens": "y"}
    found = yaml.safe_load(translated("a.yml", source, words.get, into="no"))
    assert found == {
        "no": {"a": "no", "b": "no", "c": ["a, b", 3], "n": {"one": "%{x}: y", "other": "y"}}
    }


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.json", '["{n}", "{n, number}"]', "l''{n}"),
        ("a.json", '["{n}"]', "l’{n}"),
        ("a.arb", '{"a": "{n}"}', "l'{n}"),
        ("a.properties", "a={0}", "l''{0}"),
        ("a.properties", "a=%s", "=l'%s"),
    ],
)
def test_an_apostrophe_never_quotes_a_placeholder(name, source, expected):
    assert expected in translated(name, source, "l'{}".format).decode()


@pytest.mark.parametrize("suffix", UPDATES)
def test_hostile_text_is_read_back_as_it_was_meant(write, suffix):
    rng, source = random.Random(0), write(f"en.{suffix}", UPDATES[suffix][0])
    for _ in range(40):
        junk = "".join(rng.choices([*HOSTILE[:-1], " ", "@", ":", "😀"], k=4)) + "x"
        content = translated(source.name, source.read_bytes(), lambda _: junk)  # noqa: B023
        assert next(read_pairs(source, write(f"de.{suffix}", content)))[1] == junk


def test_the_command_updates_a_folder_from_its_own_translations(cli, trained, tmp_path):
    files = {
        "en/a.json": {"x": "big cat.", "y": "red dog."},
        "en/b.json": {"z": "big cat."},
        "de/a.json": {"x": "Tiger."},
    }
    for name, strings in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(strings))
    command = (
        "translate",
        "--model",
        trained,
        "--input",
        tmp_path / "en",
        "--output",
        tmp_path / "de",
    )
    assert "Add to it with --update" in cli(*command)[2]
    status, out, _ = cli(*command, "--update", "--json")
    origins = {entry["place"][-1]: entry["origin"] for entry in map(json.loads, out.splitlines())}
    assert (status, origins) == (0, {"y": "model", "z": "memory"})
    assert list(read_pairs(tmp_path / "en", tmp_path / "de")) == [("big cat.", "Tiger.")]
    assert (
        cli("translate", "--approve", "--input", tmp_path / "en", "--output", tmp_path / "de")[0]
        == 0
    )
    pairs = [("big cat.", "Tiger."), ("red dog.", "rot Hund."), ("big cat.", "Tiger.")]
    assert list(read_pairs(tmp_path / "en", tmp_path / "de")) == pairs


def test_an_output_that_is_named_for_another_language_is_refused(write, tmp_path):
    with pytest.raises(InputError, match="has fr as its target language"):
        updated(write("en.json", '{"a": "dog"}'), tmp_path / "fr.json")
