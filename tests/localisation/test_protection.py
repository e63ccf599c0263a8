import json
import random
import re
import xml.etree.ElementTree as ET
from collections import Counter
from pathlib import Path

import polib
import pytest

from tests import toys
from tests.pretrained import layouts
from transformer import Translator
from transformer.text.results import LAST_RESORT

pytestmark = pytest.mark.filterwarnings("ignore:Line")
ATOMS = [
    "%(n)d",
    "{name}",
    "${x}",
    "%{y}",
    "%2$s",
    "&amp;",
    "🙂",
    "me@example.org",
    "Привет",
    "<br/>",
]
ORDERED = ["%s", "%d", "%.2f"]
JUNK = [*ATOMS, *ORDERED, "<b>", "</i>", "X1", "X2", "X3", "X12", "%", "{", "}", "<", "rot", "."]


def word_for_word(text):
    return re.sub(r"\w+", lambda word: toys.WORDS.get(word[0].lower(), word[0]), text)


def coded(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 5)):
        tag, kind = rng.choice("biu"), rng.random()
        if kind < 0.15 and depth < 2:
            parts.append(f"<{tag}>{coded(rng, depth + 1)}</{tag}>")
        else:
            parts.append(rng.choice(ATOMS + ORDERED if kind < 0.55 else [*toys.WORDS, "Dog. Cat"]))
    return " ".join(parts)


def test_no_code_breaks_with_a_model_that_writes_nonsense(scripted):
    rng = random.Random(0)

    def nonsense(text):
        candidates = []
        for _ in range(8):
            words = [word for word in text.split() if rng.random() < 0.9]
            words += rng.choices(JUNK, k=rng.choice([0, 0, 1, 3]))
            candidates.append(rng.choice([" ", " ", ""]).join(rng.sample(words, len(words))))
        return candidates

    sources = [coded(rng) for _ in range(1500)]
    results = scripted(nonsense).results(sources)
    every = "|".join(map(re.escape, [*ATOMS[:-2], *ORDERED])) + r"|</?\w+/?>|[{}]|X\d"
    for result in results:
        sides = result.source, result.translation
        ours, theirs = (re.findall(every, side) for side in sides)
        assert Counter(ours) == Counter(theirs), sides
        assert [c for c in ours if c in ORDERED] == [c for c in theirs if c in ORDERED], sides
        assert "%" not in result.source or result.translation.count("%") == result.source.count("%")
        assert result.translation.count("Привет") >= result.source.count("Привет")
        assert not re.search(r"<(\w)>\s*</\1>", result.translation), sides
        ET.fromstring("<x>{}</x>".format("".join(c for c in theirs if c[0] == "<")))
    flagged = sum(LAST_RESORT in result.warnings for result in results)
    assert 20 < flagged < 1000


@pytest.mark.parametrize(
    ("source", "seen", "expected"),
    [
        ("%(n)d <b>red</b> dog?", ["25 red dog?"], "%(n)d <b>rot</b> Hund?"),
        ("red d\u00adog\u200b run\u200es.", ["red dog runs."], "rot Hund rennt."),
        ("Dog runs. 🙂 Cat runs.", ["Dog runs.", "Cat runs."], "Hund rennt. 🙂 Katze rennt."),
        (
            "<p>Dog runs. Cat runs.</p>",
            ["Dog runs.", "Cat runs."],
            "<p>Hund rennt. Katze rennt.</p>",
        ),
        ("BIG DOG SLEEPS %s.", ["Big dog sleeps X1."], "GROSS HUND SCHLÄFT %s."),
        ("1. red dog.", ["red dog."], "1. rot Hund."),
        ("  - red dog.", ["red dog."], "  - rot Hund."),
        ("• red dog.", ["red dog."], "• rot Hund."),
        ("dog: ", ["dog:"], "Hund: "),
        ("10\u00a0dog runs", ["10 dog runs"], "10\u00a0Hund rennt"),
        ("red &Dog", ["red Dog"], "rot Hun&d"),
        ("♪ bird sings ♪", ["bird sings"], "♪ Vogel singt ♪"),
        (
            "red <a>big <b>dog</b></a> runs",
            ["red big dog runs"],
            "rot <a>groß <b>Hund</b></a> rennt",
        ),
        ("<b>Dog:</b> red [cat](a.md)", ["Dog: red cat"], "<b>Hund:</b> rot [Katze](a.md)"),
        ("red <b>%s</b> dog", ["red X1 dog"], "rot <b>%s</b> Hund"),
        ("dog |||| red dog", ["dog", "red dog"], "Hund |||| rot Hund"),
        ("{0} dog|[2,*] :n cat", ["dog", ":n cat"], "{0} Hund|[2,*] :n Katze"),
        ("{n} dog|{n} cat", ["1 dog", "25 cat"], "{n} Hund|{n} Katze"),
        ("dog\tCtrl+O", ["dog"], "Hund\tCtrl+O"),
        ("red big dog\n  runs.", ["red big dog runs."], "rot groß Hund\n  rennt."),
        (
            "red big dog\nred big cat",
            ["red big dog", "red big cat"],
            "rot groß Hund\nrot groß Katze",
        ),
        ("Dog runs.  Cat runs.", ["Dog runs.", "Cat runs."], "Hund rennt.  Katze rennt."),
        ("{0,choice,0#dog|1<{0} cat}", ["dog", "25 cat"], "{0,choice,0#Hund|1<{0} Katze}"),
        ("---", [], "---"),
        ("42", [], "42"),
        ("%s: %d", [], "%s: %d"),
        ("50% red, dog < cat", ["50% red, dog < cat"], "50% rot, Hund < Katze"),
        ("dog Привет мир cat", ["dog X1 cat"], "Hund Привет мир Katze"),
        ("dog X1 %s", ["dog X1 X2"], "Hund X1 %s"),
        ('dog <a\nid="x">cat</a>\n', ["dog cat"], 'Hund <a\nid="x">Katze</a>\n'),
        (
            "Dog am 3. Oktober. Dog.",
            ["Dog am 3. Oktober.", "Dog."],
            "Hund am 3. Oktober. Hund.",
        ),
        (
            "red {n, plural, =0 {cat} other {# dog {who}}} runs",
            ["red X1 runs", "cat", "1 dog X1", "25 dog X1"],
            "rot {n, plural, =0 {Katze} one {# Hund {who}} other {# Hund {who}}} rennt",
        ),
    ],
)
def test_text_as_people_write_it(scripted, source, seen, expected):
    translator = scripted(word_for_word)
    (result,) = translator.results(source)
    assert (translator.seen, result.translation, result.warnings) == (seen, expected, ())


def test_without_protection_the_model_gets_the_text_as_it_is(scripted):
    translator = scripted(str.lower, protect=False)
    assert translator.translate(["1. DOG %S ", "42"], split=False) == ["1. dog %s", "42"]
    assert translator.seen == ["1. DOG %S", "42"]


def test_the_best_valid_draft_is_taken_and_a_number_that_is_lost_is_masked(scripted):
    candidates = ["Hund", "X2 Hund X1", "X1 Hund X2 X2", "X1 Hund X2 elf", "X1 Hund X2 1.000,5"]
    translator = scripted(lambda text: "X1 Hund X2 X3" if "X3" in text else candidates)
    assert translator.translate("%s dog %x 1,000.5") == "%s Hund %x 1.000,5"
    assert translator.translate("%s dog %x 11") == "%s Hund %x elf"
    assert translator.translate("%s dog %x 2,500.75") == "%s Hund %x 2.500,75"
    assert [h.text for h in translator.hypotheses("{a} dog {b}", n_best=3)] == [
        "{b} Hund {a}",
        "{a} Hund {b} elf",
    ]


def test_the_last_resort_translates_around_the_codes_and_says_so(scripted):
    (result,) = scripted(lambda text: word_for_word(text.replace("X", "")) + ".").results(
        "red %s, dog"
    )
    assert (result.translation, result.warnings) == ("rot %s, Hund", (LAST_RESORT,))


def test_a_choice_that_is_also_nested_and_a_sentence_that_the_model_drops(scripted):
    inner = "{n, plural, one {dog} other {dog}}"
    text = f"{inner} red {{g, select, other {{cat {inner}}}}}"
    assert scripted(word_for_word).translate(text) == word_for_word(text)
    assert scripted(lambda text: ["", word_for_word(text)]).translate("Dog. Cat.") == "Hund. Katze."


def test_a_model_learns_to_carry_masks_from_a_corpus_without_any(trained):
    pairs = [
        (s.replace("dog", "%s"), t.replace("Hund", "%s")) for s, t in toys.pairs(99) if "dog" in s
    ]
    results = Translator.load(trained).results([source for source, _ in pairs])
    right = [
        (r.translation, r.warnings) == (t, ()) for r, (_, t) in zip(results, pairs, strict=True)
    ]
    assert sum(right) > 0.7 * len(pairs)


def test_what_a_pretrained_model_has_no_piece_for_comes_through(tmp_path, monkeypatch):
    monkeypatch.setattr("transformer.pretrained.importing.LONGEST", layouts.SHORT)
    translator = Translator.from_pretrained(layouts.made(tmp_path, "marian"))
    output = translator.translate("red doëg ~ cat²")
    assert [output.count(part) for part in ("doëg", "~", "²", "⁇")] == [1, 1, 1, 0]


def test_the_command_refuses_wrapped_text_unless_it_is_told_what_to_do(cli, trained, tmp_path):
    line = "Red dog runs, big cat sleeps, small bird sings, green dog sleeps,"
    (path := tmp_path / "in.txt").write_text(f"{line}\nred cat.\n\n" * 3)
    status, out, error = cli("translate", "--model", trained, "--input", path)
    assert (status, out, "--paragraphs" in error, "--no-paragraphs" in error) == (2, "", True, True)
    assert (
        cli("translate", "--model", trained, "--input", path, "--no-paragraphs")[1].count("\n") == 9
    )
    cli(
        "translate",
        "--model",
        trained,
        "--input",
        tmp_path,
        "--output",
        f"{tmp_path}-de",
        "--paragraphs",
    )
    assert Path(f"{tmp_path}-de/in.txt").read_text().count("\n") == 6
    _, out, error = cli("translate", "--model", trained, "--input", path, "--paragraphs")
    assert (out.count("\n"), error.count("--paragraphs")) == (6, 0)


@pytest.mark.parametrize("protect", [True, False])
def test_a_typed_tag_goes_before_every_sentence_of_its_line(scripted, protect):
    translator = scripted(lambda text: word_for_word(text[6:]), protect=protect)
    (result,) = translator.results("<2de> Red dog. Big cat.")
    assert translator.seen == ["<2de> Red dog.", "<2de> Big cat."]
    expected = "Rot Hund. Groß Katze." if protect else "rot Hund. groß Katze."
    assert (result.translation, result.warnings) == (expected, ())
    translator.results([">>Next<<", ">>Red<< dog"])
    assert translator.seen[2:] == [">>Next<<", ">>Red<< dog"]


def test_a_catalogues_entry_keeps_the_line_breaks_and_spaces_at_its_ends(scripted, tmp_path):
    sources = ["\n  red dog\n  ", " \nbig cat\n", "bird\n\t\nsings", "red\nlost"]
    entries = (f'msgid {json.dumps(source)}\nmsgstr ""\n\n' for source in sources)
    (path := tmp_path / "de.po").write_text("".join(entries))
    translator = scripted(lambda text: word_for_word(text.replace("lost", "")), protect=False)
    translator.translate_file(path, in_place=True, quiet=True)
    found = [entry.msgstr for entry in polib.pofile(path)]
    assert found == ["\n  rot Hund\n  ", " \ngroß Katze\n", "Vogel\n\nsingt", "rot"]
