"""The glossary, the memory, `min_score`, and their evaluation."""

import json

import pytest

from tests import toys
from transformer import InputError, Translator
from transformer.localisation.protection.glossary import uses
from transformer.text.segments import Segment

TERMS = [("dog", "Köter"), ("big dog", "Dogge"), ("Acme", "Acme"), ("犬", "Tier"), ("C++", "Cpp")]
PO = """msgid ""\nmsgstr "Language: de\\n"\n
msgctxt "month"\nmsgid "May"\nmsgstr "Mai"\n
msgctxt "verb"\nmsgid "May"\nmsgstr "Darf"\n
msgid "Two\\nlines "\nmsgstr "Zwei\\n  Zeilen "\n
msgid "Save %s"\nmsgstr "%s sichern"\n
#, fuzzy\nmsgid "red dog."\nmsgstr "falsch"\n"""


@pytest.mark.parametrize(
    ("source", "expected", "forced"),
    [
        ("a DOG runs", "a Köter runs", ["Köter"]),
        ("a Big  Dog and a dog", "a Dogge and a Köter", ["Dogge", "Köter"]),
        ("a dogma of hotdogs", "a dogma of hotdogs", []),
        ("<b>dog</b> in c++", "<b>Köter</b> in Cpp", ["Köter", "Cpp"]),
        ("red大犬です", "red大Tierです", ["Tier"]),
        ("at www.dog.example now", "at www.dog.example now", []),
        ("dog", "Köter", []),
        ("THE DOG RUNS", "THE KÖTER RUNS", ["Köter"]),
    ],
)
def test_a_term_is_forced_on_whole_words_the_longest_first(scripted, source, expected, forced):
    (result,) = scripted(str, "en", glossary=TERMS).results(source)
    assert result.translation == expected
    assert list(result.warnings) == [f"the term {term!r} was put in uninflected" for term in forced]


def test_the_models_own_inflected_term_stands_and_an_equal_one_is_never_shown_to_it(scripted):
    translator = scripted(lambda text: text.replace("the dog", "des Köters"), glossary=TERMS)
    assert translator.translate("bone of the dog at Acme") == "bone of des Köters at Acme"
    assert translator.seen == ["bone of the dog at X1"]


def test_a_term_appears_even_if_the_model_keeps_no_mask_and_without_protection(scripted):
    for protect in (True, False):
        (result,) = scripted(lambda _: "nichts", glossary=TERMS, protect=protect).results("a dog b")
        assert result.translation == "nichts Köter nichts"


def test_inflected_forms_count_and_chance_likenesses_do_not():
    forms = ("Häuser", "Haus"), ("Benutzerkonten", "Konto"), ("Startseite", "Seite")
    others = ("Hundert", "Hund"), ("Wort", "Ort"), ("Daten", "Datei"), ("seit", "Seite")
    assert [uses(*pair, "de") for pair in (*forms, *others)] == [1, 1, 1, 0, 0, 0, 0]
    assert uses("Fussballs", "Fussball", None) == 1


def test_a_term_in_capitals_matches_only_capitals(scripted):
    translator = scripted(str, "en", glossary=[("IT", "EDV")])
    assert translator.translate(["It is here", "Call IT now"]) == ["It is here", "Call EDV now"]


def test_each_sentence_is_looked_up_whatever_it_ends_with(scripted):
    translator = scripted(str.upper, memory=[("Save the file", "Datei sichern"), ("Go!", "Los!")])
    (result,) = translator.results("Save the file. Go.")
    assert (result.translation, result.origin) == ("Datei sichern. Los.", "memory")
    assert translator.translate("Save the file?") == "SAVE THE FILE?"


def test_the_teams_wording_for_similar_sources_wins(scripted):
    candidates = ["Ordner entfernen", "Verzeichnis entfernen"]
    memory = [("Open the folder", "Das Verzeichnis öffnen"), ("Close", "Ordner")]
    assert scripted(lambda _: candidates).translate("Remove folder") == candidates[0]
    (result,) = scripted(lambda _: candidates, memory=memory).results("Remove folder")
    assert (result.translation, result.origin) == (candidates[1], "model")


def test_a_known_string_comes_back_as_written_by_context_and_the_later_file_wins(trained, tmp_path):
    (po := tmp_path / "de.po").write_text(PO)
    fixes = toys.write_pairs(
        tmp_path / "fixes.tsv", [("German", "English"), ("%s speichern", "Save %s")]
    )
    translator = Translator.load(trained, memory=[po, fixes])
    asked = ["Two lines ", " Save   %s\n", "May", Segment("May", "month"), "red dog.\nSave %s"]
    assert [(r.translation, r.origin) for r in translator.results(asked)] == [
        ("Zwei\n  Zeilen ", "memory"),
        (" %s speichern\n", "memory"),
        ("Darf", "memory"),
        ("Mai", "memory"),
        ("rot Hund.\n%s speichern", "model"),
    ]
    assert translator.results([Segment("May", "name")])[0].origin == "model"
    assert (
        Translator.load(trained, memory=[fixes, tmp_path / "de.po"]).translate("Save %s")
        == "%s sichern"
    )


def test_an_entry_with_broken_placeholders_is_passed_over_with_a_warning(trained):
    translator = Translator.load(
        trained, memory=[("Hi {name}", "Hallo {name}"), ("Hi {name}", "Hi {nme}")]
    )
    with pytest.warns(UserWarning, match="'Hi {nme}' has other placeholders"):
        assert translator.translate("Hi {name}") == "Hallo {name}"


def test_an_empty_memory_is_a_warning_and_a_wrong_one_an_error(trained, tmp_path):
    (po := tmp_path / "de.po").write_text('msgid "a"\nmsgstr ""\n')
    with pytest.warns(UserWarning, match="adds nothing"):
        Translator.load(trained, memory=tmp_path)
    po.write_text(PO.replace(": de", ": fr"))
    for options in {"memory": po}, {"glossary": [3]}, {"memory": tmp_path / "absent.tsv"}:
        with pytest.raises(InputError):
            Translator.load(trained, **options)


def test_min_score_withholds_the_models_doubts_and_never_the_memory(cli, trained, tmp_path):
    memory = toys.write_pairs(tmp_path / "memory.tsv", [("big cat.", "Tiger.")])
    texts = "red dog.", "zebra quokka wombat?", "big cat."
    sure, unsure = (result.score for result in Translator.load(trained).results(texts[:2]))
    flags = f"--min-score={(sure + unsure) / 2}", "--memory", memory
    status, out, error = cli("translate", "--model", trained, *flags, *texts)
    assert (status, out, "Line 2: it is withheld" in error) == (0, "rot Hund.\n\nTiger.\n", True)


def test_evaluate_scores_what_ships_beside_its_baselines(cli, trained, tmp_path):
    pairs = [("red %s.", "rot %s."), ("big cat.", "Tiger."), ("red dog.", "red dog!")]
    data, memory = (
        toys.write_pairs(tmp_path / n, p) for n, p in (("a.tsv", pairs), ("b.tsv", pairs[1:2]))
    )
    command = "evaluate", data, "--model", trained, "--keep-overlap"
    report = json.loads(
        cli(*command, "--json", "--memory", memory, "--output", tmp_path / "out")[1]
    )
    assert (tmp_path / "out").read_text().splitlines()[1:] == ["Tiger.", "rot Hund."]
    assert (report["placeholders"], report["coded_lines"]) == (1, 1)
    assert report["baselines"]["memory"]["chrf"] > report["baselines"]["copy"]["chrf"]
    assert json.loads(cli(*command, "--json", "--no-protect")[1])["placeholders"] == 0
    assert "The model does not beat that" in cli(*command)[1]
    assert cli(*command, "--output", data)[0] == 2


def test_a_term_may_bring_a_code_and_a_longer_one_does_not_pass_for_a_shorter(scripted):
    terms = [("Acme", "Acme®"), ("file", "Datei"), ("file name", "Dateiname")]
    translator = scripted(lambda text: text.replace("file name", "Dateinamen"), glossary=terms)
    assert translator.translate("the Acme app") == "the Acme® app"
    assert translator.translate("a file and its file name") == "a Datei and its Dateiname"


def test_a_remembered_line_leaves_the_others_checked_and_translated(scripted):
    memory = [("Hello", "Hallo"), ("Copy %s to %s", "Nach %2$s: %1$s"), ("%d%% done", "%d% fertig")]
    texts = "Hello\n{n, plural, other {# files}}", "Hi %s\nCopy %s to %s", "%d%% done"
    assert [
        (r.translation, r.origin) for r in scripted(str.upper, memory=memory).results(texts)
    ] == [
        ("Hallo\n{n, plural, one {# FILES} other {# FILES}}", "model"),
        ("HI %s\nCOPY %s TO %s", "model"),
        ("%d%% DONE", "model"),
    ]


def test_each_plural_form_comes_from_the_same_form_in_the_memory(scripted, tmp_path):
    rule = "nplurals=3; plural=n%10==1 && n!=11 ? 0 : n%10>1 && n%10<5 ? 1 : 2;"
    head = f'msgid ""\nmsgstr "Plural-Forms: {rule}"\n\nmsgid "One file"\nmsgid_plural "%d files"\n'
    forms = "".join(f'msgstr[{i}] "%d form {i}"\n' for i in range(3))
    (tmp_path / "old.po").write_text(head + forms)
    (new := tmp_path / "new.po").write_text(head + 'msgstr[0] ""\n')
    scripted(str, memory=tmp_path / "old.po").translate_file(new, in_place=True)
    assert new.read_text().endswith(head.partition("\n\n")[2] + forms)


def test_a_memory_of_two_forms_fills_a_file_of_three(scripted, tmp_path):
    def catalogue(rule, forms):
        header = f'msgid ""\nmsgstr "Plural-Forms: nplurals={len(forms)}; plural={rule};\\n"\n\n'
        lines = "".join(f'msgstr[{i}] "{form}"\n' for i, form in enumerate(forms))
        return f'{header}msgid "%d file"\nmsgid_plural "%d files"\n{lines}'

    millions = "n <= 1 ? 0 : n % 1000000 == 0 ? 1 : 2"
    (memory := tmp_path / "old.po").write_text(catalogue("n > 1", ["%d fichier", "%d fichiers"]))
    (new := tmp_path / "new.po").write_text(catalogue(millions, [""] * 3))
    scripted(str, memory=memory).translate_file(new, in_place=True)
    forms = 'msgstr[0] "%d fichier"\nmsgstr[1] "%d fichiers"\nmsgstr[2] "%d fichiers"\n'
    assert new.read_text().endswith(forms)
