"""Translating never damages what it does not understand."""

import json
import random
import re

import numpy as np
import pytest

from tests.localisation.test_keyed import UPDATES
from tests.localisation.test_writing import SAMPLES, shout, translated
from transformer.text.results import Origin

pytestmark = pytest.mark.filterwarnings("ignore:Line")
AWKWARD = [
    *"red Dog we LOVE it's rock&roll R&D E&xit _Save std::vector a::b /month 10:30 3.5 50% $5 #1".split(),
    *". , ; : ! ? ... … - – ( ) [ ] { } \" ' « » & | / \\ * _ < > = + ~ ^ @ X1 e.g. :-) \xa0".split(" "),
    *["%s", "{name}", "<b>big</b>", "a_b", "MMMM yyyy", "{#a href=|b|}c{/a}", "  ", "\t", "\n"],
]  # fmt: skip


def test_a_model_that_only_copies_gets_every_sentence_back(scripted):
    rng = random.Random(0)
    texts = ["".join(w + rng.choice(["", " ", " "]) for w in rng.choices(AWKWARD, k=rng.randint(1, 8))) for _ in range(600)]  # fmt: skip
    results = scripted(str).results([text for text in texts if text.strip()])
    assert [(r.source, r.translation) for r in results if r.source != r.translation] == []


@pytest.mark.parametrize("name", ["a.html", "a.md", "a.srt", "a.vtt", "a.strings", "a.properties"])
def test_a_model_that_only_copies_gets_every_file_back(scripted, write, tmp_path, name):
    path = write(name, SAMPLES.get(name) or UPDATES[name[2:]][0])
    scripted(str).translate_file(path, tmp_path / f"out-{name}")
    assert (tmp_path / f"out-{name}").read_bytes().replace(
        b'lang="de"', b"lang=en"
    ) == path.read_bytes()


@pytest.mark.parametrize(
    ("language", "source", "candidates", "expected"),
    [
        ("de", "We love rock&roll.", ["Wir lieben Rock&Roll."], "Wir lieben Rock&Roll."),
        ("de", "Pure rock&roll", ["Reiner Rock und Roll"], "Reiner Rock und Roll"),
        ("de", "E&xit", ["Exit hier"], "E&xit hier"),
        ("fr", "Use a::b or c?d: now!", ["Voir X1 ou c?d: là!"], "Voir a::b ou c?d\xa0: là\xa0!"),
        ("de", "8 files are open", ["Achtung: Dateien offen", "Acht Dateien offen"], "Acht Dateien offen"),
        ("fr", "External keys only", ["5.2 Clôtures externes", "Clés externes"], "Clés externes"),
        ("de", "Wait two days", ["Warte 2 Tage"], "Warte 2 Tage"),
        ("fr", "Saved search", ["recherche enregistrée"], "Recherche enregistrée"),
        ("de", "Saved phone", ["iPhone gesichert"], "iPhone gesichert"),
    ],
)  # fmt: skip
def test_the_output_is_altered_only_on_evidence(scripted, language, source, candidates, expected):
    assert scripted(lambda _: candidates, language).translate(source) == expected


def test_the_memory_earns_no_candidate_more_words(scripted):
    translator = scripted(
        lambda _: ["APIs", "API-Anschlüsse"], memory=[("The API", "API-Schnittstellen")]
    )
    assert translator.translate("APIs") == "APIs"


@pytest.mark.parametrize("text", ["MMMM yyyy", "YYYY-MM-DD", "d/M/yy h:mm a", "EEEE 'at' HH:mm", "follow_system", "MAX_SIZE", "$(PRODUCT_NAME)", "{a + b}", "https://a.be/{{ x.id }}/b"])  # fmt: skip
def test_text_that_a_program_reads_is_copied(scripted, text):
    translator = scripted(lambda text: text.replace("red", "rot") if "red" in text else "falsch")
    alone, within = translator.results([text, f"a red {text} dog"])
    assert (alone.translation, alone.origin) == (text, Origin.COPY)
    assert within.translation == f"a rot {text} dog"


@pytest.mark.parametrize("text", ["{#link href=|https://example.org|}red{/link} dog", "a ^[%lld red](inflect: true)"])  # fmt: skip
def test_the_pairs_of_other_syntaxes_are_tags(scripted, text):
    translator = scripted(lambda text: text.replace("red", "rot"))
    assert translator.translate(text) == text.replace("red", "rot")
    assert not re.search(r"[{}\[\]]|link", " ".join(translator.seen))


def test_what_is_no_language_is_counted_and_a_word_after_a_slash_is_translated(
    scripted, write, tmp_path
):
    path = write("en.json", json.dumps({"a": "/month", "b": "/a/b.png", "c": "#fff", "d": "a_b"}))
    summary = scripted(str.upper).translate_file(path, tmp_path / "de.json")
    assert (summary.model, summary.copied) == (1, 3)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.md", "{{< highlight go >}}\nfunc a() {\n\nreturn b }\n{{< /highlight >}}"),
        ("a.md", "{% highlight ruby %}\ndef a\n\n  puts b\nend\n{% endhighlight %}"),
        ("a.md", "import Tabs from '@theme/Tabs';\nimport {a} from './b'"),
        ("a.mdx", "export const a = () => {\n\n  return <b>c d</b>\n}"),
        ("a.mdx", "<Tabs\n  values={[{label: 'a > b'}]}>\n  <TabItem value=\"a\">"),
        ("a.mdx", "{/* a note */}"),
        ("a.mdx", '<pre>\n  run(<br/>\n\n  a: <a href="b">State</a>\n  ) => void;\n</pre>'),
        ("a.md", "[the guide]: {{ site.url }}/docs/usage"),
        ("a.md", ":x:"),
    ],
)
def test_programs_in_markdown_stay(name, code):
    text = f"import your data\n\n{code}\n\nred dog\n"
    assert translated(name, text, shout).decode() == f"IMPORT YOUR DATA\n\n{code}\n\nRED DOG\n"


@pytest.mark.parametrize(
    "address",
    ["{{ site.url }}/docs/a/", "{% link a/b.md %}", '{{< ref "a b.md" >}}', 'https://a.be/{{ x.id }} "title"'],
)  # fmt: skip
def test_a_template_in_an_address_stays(address):
    text = "[{}](ADDRESS) {} https://a.be/{{{{ x.id }}}}/b.\n"
    before, after = (text.format(w, w).replace("ADDRESS", address) for w in ("red", "RED"))
    assert translated("a.md", before, shout).decode() == after


@pytest.mark.parametrize(
    "matter", ["---\nlayout: page\ntitle: a\n---\n", "---\n  a: b\n---\n", "---\r\n---\r\n"]
)
def test_a_pages_front_matter_stays(matter):
    page = translated("a.html", f"{matter}red dog\n---\n<p>a", shout).decode()
    assert page == f"{matter}RED DOG ---\n<p>A"


def test_mdx_keeps_its_tags_and_has_text_between_them():
    text = "<Tab>\n    red <Link to={a.b}>dog</Link> {1 + n}\n</Tab>\n"
    assert translated("a.mdx", text, shout).decode() == text.replace("red", "RED").replace(
        "dog", "DOG"
    )


@pytest.mark.parametrize(
    ("name", "strings", "expected"),
    [
        ("a.json", {"a": "{{name}}", "b": "{{val, number}}"}, {"a": "l'{{name}}", "b": "l'{{val, number}}"}),
        ("a.arb", {"a": "b", "@a": {"description": "not ''"}}, {"a": "l'b", "@a": {"description": "not ''"}}),
        ("messages.json", {"a": {"message": "b", "description": "c", "note": "d"}}, {"a": {"message": "l'b", "description": "c", "note": "d"}}),
        ("a.json", {"Open the door": "", "Close": ""}, {"Open the door": "l'Open the door", "Close": "l'Close"}),
    ],
)  # fmt: skip
def test_a_files_dialect_is_not_guessed_from_one_string(name, strings, expected):
    assert json.loads(translated(name, json.dumps(strings), "l'{}".format)) == expected


def test_a_branch_for_zero_stays_in_a_language_that_has_no_such_category(scripted):
    text = "{n, plural, zero{no dog} one{a dog} other{red dog}}"
    assert scripted(lambda t: t.replace("dog", "Hund")).translate(text) == text.replace(
        "dog", "Hund"
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('<html dir=ltr><p dir="ltr">a <span dir="ltr">1</span>', '<html dir="rtl"><p dir="rtl">A <span dir="ltr">1</span>'),
        ('<html lang="en"><p>a<pre dir="ltr">b', '<html dir="rtl" lang="he"><p>A<pre dir="ltr">b'),
    ],
)  # fmt: skip
def test_a_page_turns_round_for_a_language_from_right_to_left(before, after):
    assert translated("a.html", before, shout, into="he").decode() == after


@pytest.mark.parametrize("head", ["<head></head><body>", "<body>"])
def test_code_stays_left_to_right_on_a_page_that_turns_round(head):
    page = translated("a.html", f"<html>{head}a<pre>f(x);</pre>", shout, into="he").decode()
    assert re.search(r"<style>.*\bpre\b.*direction: ltr.*</style>(</head>)?<body>A<pre>", page)
    assert "<style>" not in translated("a.html", f"<html>{head}a", shout, into="he").decode()


def test_known_doubts_are_named(scripted):
    answers = {
        "The dog runs far.": "Der Hund rennt weit.",
        "This is a long sentence about a dog.": "Ja.",
    }
    translator = scripted(
        lambda t: answers.get(t, t.replace("updated", "neu").replace("Permissions", "Rechte")),
        glossary=[("permission", "Erlaubnis")],
    )
    texts = [
        "The dog runs far. We keep this one.",
        "This is a long sentence about a dog.",
        "Permissions updated",
    ]
    copied, short, forced = translator.results(texts)
    assert "may be untranslated" in copied.warnings[0] and "far shorter" in short.warnings[0]
    assert (forced.translation, "'Erlaubnis' was put in" in forced.warnings[0]) == (
        "Erlaubnis neu",
        True,
    )


@pytest.mark.parametrize(
    ("source", "expected", "shares"),
    [
        ("Click <b>Save</b>", "Klicken Sie auf <b>Speichern</b>", [0, 0.7, 0.7, 1]),
        ("Click <b>here</b>", "Klicken Sie <b>hier</b>", [0, 0.6, 0.9]),
        ("Click <b>Next</b>", "Cliquez sur <b>Suivant</b>", [0, 0.9, 0.9]),
        ("Open <b>settings</b>", "Ouvrez les <b>options</b>", [0, 0.7, 0.9]),
        ("Your <b>password</b>", "Votre <b>mot de passe</b>", [0, 0.9, 0.6, 0.7]),
        ("Your <b>password</b>", "你的<b>密码</b>", [0, 0, 0.6, 0.9]),
    ],
)
def test_an_element_takes_in_no_preposition(scripted, monkeypatch, source, expected, shares):
    translator = scripted(lambda _: re.sub("</?b>", "", expected))
    attention = np.array([[1 - share, share] for share in shares])
    monkeypatch.setattr("transformer.pipeline.translation.wrapping.align", lambda *_: [attention])
    assert translator.translate(source) == expected


def test_a_sentence_has_no_access_key(scripted):
    translator = scripted(lambda _: "Wir sind hier.")
    assert translator.translate("We are &here now.") == "Wir sind hier."
    assert translator.seen[0] == "We are &here now."
