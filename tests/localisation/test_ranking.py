"""Which candidate wins, what the model is shown, and what is never delivered."""

import json
import re
import shutil
import subprocess

import pytest

from tests.localisation.test_files import HEADER
from tests.localisation.test_protection import word_for_word
from tests.localisation.test_writing import SAMPLES
from transformer import Translator
from transformer.localisation.protection.spelling import Spelling
from transformer.text.results import Candidate, Notice, Problem

pytestmark = pytest.mark.filterwarnings("ignore:Line")
ENDLESS = Candidate("der der", -0.1, (), 9, (Notice("the output did not end", Problem.UNENDED),))


@pytest.mark.parametrize(
    "flawed", ["red dog runs", "-rot Hund", "rot rot rot rot rot", "rot Hund."]
)
def test_a_flawed_candidate_loses_to_the_next(scripted, flawed):
    assert scripted(lambda _: [flawed, "rot Hund"]).translate("red dog runs") == "rot Hund"


def test_a_label_that_is_only_copied_is_shown_as_a_sentence_and_else_flagged(scripted):
    translator = scripted(lambda text: word_for_word(text) if text.endswith(".") else text)
    assert translator.translate("red dog runs") == "rot Hund rennt"
    (result,) = scripted(lambda _: ["rot Hund", "red dog"]).results("red dog", n_best=2)
    assert [bool(hypothesis.warnings) for hypothesis in result.hypotheses] == [False, True]


def test_a_tag_follows_its_word_and_a_model_that_cannot_align_gets_masks(scripted):
    translator = scripted(lambda text: " ".join(word_for_word(text).split()[::-1]))
    assert translator.translate("<i>red</i> big <b>dog</b>") == "<b>Hund</b> groß <i>rot</i>"
    translator = scripted(word_for_word)
    translator._engine.can_align = False
    assert translator.translate("red <b>dog</b> runs") == "rot <b>Hund</b> rennt"
    assert translator.seen == ["red X1 dog X2 runs"]


def test_both_engines_align_alike(trained):
    engines = [Translator.load(trained, engine=e)._engine for e in ("tensorflow", "ctranslate2")]
    first, second = (
        engine.align([[300, 301, 302], [303]], [[304, 305], [306]]) for engine in engines
    )
    assert [weights.shape for weights in first] == [(2, 3), (1, 1)]
    assert first[0] == pytest.approx(second[0], abs=1e-3)


def test_an_icu_plural_gets_each_category_from_a_number_of_it(scripted):
    translator = scripted(
        lambda text: f"{text}-{re.sub('[0-9]', lambda d: 'abcdef'[int(d[0])], text[0])}", "pl"
    )
    found = translator.translate("{n, plural, =0 {Dog} one {# Cat} other {# Cats}}")
    assert translator.seen[1:] == ["1 Cat", "2 Cats", "5 Cats", "1.5 Cats"]
    assert found.endswith("one {# Cat-b} few {# Cats-c} many {# Cats-f} other {# Cats-b}}")


def test_output_that_does_not_end_is_retried_in_pieces_and_never_written(scripted, tmp_path):
    translator = scripted(
        lambda text: [ENDLESS] if "," in text or "cat" in text else word_for_word(text)
    )
    assert translator.translate("red dog, big bird.") == "rot Hund, groß Vogel."
    (path := tmp_path / "de.po").write_text(text := f'{HEADER}msgid "big cat"\nmsgstr ""\n')
    with pytest.warns(UserWarning, match="line 8 is left untranslated: the output did not end"):
        assert translator.translate_file(path, in_place=True).withheld == 1
    assert path.read_text() == text


def test_untranslated_text_is_named_and_ends_with_status_2(cli, trained, tmp_path):
    (path := tmp_path / "a.md").write_text("red dog.\n\n" + "dog " * 13_000)
    status, out, error = cli("translate", "--model", trained, "--input", path)
    assert (status, out[:9], "a.md, line 3: 'dog dog" in error) == (2, "rot Hund.", True)


def test_ctrl_c_keeps_the_entries_that_are_done(scripted, tmp_path, monkeypatch):
    def model(text):
        if "cat" in text:
            raise KeyboardInterrupt
        return word_for_word(text)

    monkeypatch.setattr("transformer.localisation.files.GROUP", 1)
    path = tmp_path / f"{'x' * 240}.po"
    path.write_text(f'{HEADER}msgid "dog"\nmsgstr ""\n\nmsgid "big cat"\nmsgstr ""\n')
    with pytest.raises(KeyboardInterrupt):
        scripted(model).translate_file(path, in_place=True)
    assert path.read_text().endswith('msgstr "Hund"\n\nmsgid "big cat"\nmsgstr ""\n')
    path.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        scripted(model).translate_file(path, in_place=True)


@pytest.mark.parametrize(
    ("name", "unit"), [("a.xlf", '<trans-unit id="1"'), ("b.xlf", "<x:segment")]
)
def test_xliff_gets_its_warnings_as_notes_and_is_its_own_memory(scripted, tmp_path, name, unit):
    (path := tmp_path / name).write_text(SAMPLES[name].replace(unit, f'{unit} maxwidth="3"'))
    scripted(word_for_word).translate_file(path, done := tmp_path / "done.xlf")
    assert re.search(r"note \w+=\"transformer\">Check: it has \d+ characters", done.read_text())
    done.write_text(re.sub("needs-review-translation|initial", "final", done.read_text()))
    summary = scripted(str, memory=done).translate_file(path, in_place=True)
    assert (summary.model, ">Hund</" in path.read_text()) == (0, True)


def test_french_gets_its_no_break_spaces(scripted):
    translator = scripted(lambda _: "Note: «un» à 10:30 ? X1!", "fr")
    expected = "Note_: «_un_» à 10:30_? https://a.example/?b_!".replace("_", "\u00a0")
    assert translator.translate("At 10:30 https://a.example/?b now!") == expected


def test_a_capital_that_the_model_lacks_is_restored():
    class Lacking:
        def unknown(self, letter):
            return letter in "ÄÖ"

    text = "ffnungszeiten in Üsterreich: änderungen öffnen, Übung, Éthiopien, ändern"
    expected = "Öffnungszeiten in Österreich: Änderungen öffnen, Übung, Äthiopien, ändern"
    assert Spelling(Lacking(), "de").mended(text, "") == expected


@pytest.mark.slow
def test_i18next_and_formatjs_choose_each_plural_form_that_we_wrote(scripted, tmp_path):
    assert shutil.which("npm"), "install npm"
    subprocess.run(
        ["npm", "install", "--silent", "--prefix=.", "i18next@25", "intl-messageformat@10"],
        cwd=tmp_path,
        check=True,
    )
    translator = scripted(
        lambda text: text.replace("X1", "l'X1") + " " + "abcdef"[int(text[0])], "pl"
    )
    sources = {
        "i18next": {"k_one": "{{count}} Cat", "k_other": "{{count}} Cats"},
        "icu": {"k": "{n, plural, one {# Cat {x}} other {# Cats {x}}}"},
    }
    for name, strings in sources.items():
        (tmp_path / "in.json").write_text(json.dumps(strings))
        translator.translate_file(tmp_path / "in.json", tmp_path / f"{name}.json")
    script = """const i18next = require("i18next"), { IntlMessageFormat } = require("intl-messageformat");
      i18next.init({ lng: "pl", showSupportNotice: false, resources: { pl: { translation: require("./i18next.json") } } });
      const message = new IntlMessageFormat(require("./icu.json").k, "pl");
      console.log(JSON.stringify([1, 3, 12].flatMap((n) => [i18next.t("k", { count: n }), message.format({ n, x: "eau" })])));"""
    output = subprocess.run(
        ["node", "-e", script], cwd=tmp_path, check=True, capture_output=True
    ).stdout
    assert json.loads(output) == [
        "1 Cat b",
        "1 Cat l’eau b",
        "3 Cats c",
        "3 Cats l’eau c",
        "12 Cats f",
        "12 Cats l’eau f",
    ]
